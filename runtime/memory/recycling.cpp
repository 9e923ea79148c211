#include "runtime/memory/recycling.h"

#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>

namespace relight {
namespace {

struct FreeBlock {
  FreeBlock* next;
};

/// Blocks of exactly one size, so that it does not matter whose `new` they came from.
struct Bin {
  size_t size = 0;
  FreeBlock* latest = nullptr;
};

}  // namespace

struct Recycling::Bins {
  /// A bin is never given up. Gives null if others have taken all the places for this one.
  Bin* find(size_t size) {
    constexpr size_t places = 16;
    for (size_t place = 0; place < places; ++place) {
      Bin& bin = all[(size + place) % all.size()];
      if (bin.size == 0) bin.size = size;
      if (bin.size == size) return &bin;
    }
    return nullptr;
  }

  std::array<Bin, 509> all{};
  size_t room = size_t{32} << 20;
};

namespace {

using Bins = Recycling::Bins;

constinit thread_local Bins* active = nullptr;
/// The destructors of a host's statics may call after the thread's own variables are gone.
constinit thread_local bool thread_is_ending = false;

struct ThreadBins {
  ~ThreadBins() {
    thread_is_ending = true;
    for (Bin& bin : bins->all) {
      while (bin.latest != nullptr) operator delete(std::exchange(bin.latest, bin.latest->next));
    }
  }

  std::unique_ptr<Bins> bins = std::make_unique<Bins>();
};

Bins* bins_of_thread() {
  if (thread_is_ending) return nullptr;
  thread_local const ThreadBins own;
  return own.bins.get();
}

}  // namespace

Recycling::Recycling(bool is_wanted) : outer_(active) {
  active = is_wanted ? bins_of_thread() : nullptr;
}

Recycling::~Recycling() { active = outer_; }

void* Recycling::take(size_t size) {
  Bin* bin = active != nullptr ? active->find(size) : nullptr;
  if (bin == nullptr || bin->latest == nullptr) return nullptr;
  active->room += size;
  return std::exchange(bin->latest, bin->latest->next);
}

bool Recycling::keep(void* block, size_t size) {
  Bin* bin = active != nullptr && size <= active->room ? active->find(size) : nullptr;
  if (bin == nullptr || block == nullptr) return false;
  active->room -= size;
  bin->latest = new (block) FreeBlock{bin->latest};
  return true;
}

}  // namespace relight
