#include "runtime/memory/thread_cache.h"

#include <array>
#include <bit>
#include <utility>

#include "runtime/memory/allocator.h"
#include "runtime/ref.h"

namespace relight {
namespace {

// A block that was kept would hide a use after its release from the sanitizer.
#if defined(__has_feature)
constexpr bool keeps_blocks = !__has_feature(address_sanitizer);
#else
constexpr bool keeps_blocks = true;
#endif

/// Sizes go in steps of 32 bytes up to 512, and from there in eight steps to each doubling.
class SizeClass {
 public:
  static constexpr SizeClass of(size_t bytes) {
    const size_t last = bytes == 0 ? 0 : bytes - 1;
    const size_t doublings = std::bit_width(last | 511) - 9;
    return {doublings, last >> (doublings + 5)};
  }

  constexpr size_t index() const { return 8 * doublings_ + step_; }
  constexpr size_t size() const { return (step_ + 1) << (doublings_ + 5); }

 private:
  constexpr SizeClass(size_t doublings, size_t step) : doublings_(doublings), step_(step) {}

  size_t doublings_;
  size_t step_;
};

struct FreeBlock {
  FreeBlock* next;
  size_t size;
};

/// Has no destructor, so that using it needs no check and stays safe while the thread ends.
struct Cache {
  std::array<FreeBlock*, SizeClass::of(thread_cache_capacity).index() + 1> latest{};
  /// The capacity is 0 before the first block is kept, and again once the thread is ending.
  size_t capacity = 0;
  size_t bytes = 0;
  bool has_opened = false;

  bool has_room_for(SizeClass size) const { return bytes + size.size() <= capacity; }

  void keep(void* block, SizeClass size) {
    FreeBlock*& first = latest[size.index()];
    first = new (block) FreeBlock{first, size.size()};
    bytes += size.size();
  }

  void hand_over() {
    for (FreeBlock*& first : latest) {
      while (FreeBlock* block = first) {
        first = block->next;
        CachingAllocator::shared().deallocate(block, block->size);
      }
    }
    bytes = 0;
  }
};

constinit thread_local Cache cache;

struct OpenCache {
  OpenCache() {
    cache.has_opened = true;
    cache.capacity = thread_cache_capacity;
  }
  ~OpenCache() {
    cache.capacity = 0;
    cache.hand_over();
  }
};

/// A full cache may hold sizes that are no longer asked for. Those in use come back at once.
[[gnu::noinline]] void make_room_and_free(void* block, SizeClass size) {
  if (!cache.has_opened) {
    thread_local const OpenCache until_the_thread_ends;
  }
  if (cache.bytes > 0) cache.hand_over();
  if (cache.has_room_for(size)) {
    cache.keep(block, size);
  } else {
    CachingAllocator::shared().deallocate(block, size.size());
  }
}

bool may_be_kept(size_t bytes) { return keeps_blocks && bytes <= thread_cache_capacity; }

}  // namespace

void* allocate_block(size_t bytes) {
  if (!may_be_kept(bytes)) return CachingAllocator::shared().allocate(bytes);
  const SizeClass size = SizeClass::of(bytes);
  FreeBlock*& first = cache.latest[size.index()];
  if (first == nullptr) return CachingAllocator::shared().allocate(size.size());
  cache.bytes -= size.size();
  return std::exchange(first, first->next);
}

void free_block(void* block, size_t bytes) noexcept {
  if (!may_be_kept(bytes)) return CachingAllocator::shared().deallocate(block, bytes);
  const SizeClass size = SizeClass::of(bytes);
  if (cache.has_room_for(size)) {
    cache.keep(block, size);
  } else {
    make_room_and_free(block, size);
  }
}

void empty_thread_cache() { cache.hand_over(); }

size_t thread_cache_bytes() { return cache.bytes; }

void* RefCounted::operator new(size_t bytes) { return allocate_block(bytes); }

void RefCounted::operator delete(void* object, size_t bytes) { free_block(object, bytes); }

}  // namespace relight
