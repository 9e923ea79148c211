#include "runtime/support/fork_safety.h"

#include <array>
#include <chrono>
#include <memory>
#include <thread>
#include <utility>

#include <pthread.h>

#include "runtime/memory/allocator.h"

namespace relight {
namespace {

/// Counts the delays of one length. It has nothing to sleep on, which a child would have to repair.
class Gate {
 public:
  void enter() {
    for (++inside_; is_closed_; ++inside_) {
      --inside_;
      while (is_closed_) nap();
    }
  }
  void leave() { --inside_; }

  void close() {
    is_closed_ = true;
    while (inside_ > 0) nap();
  }
  void open() { is_closed_ = false; }
  /// A thread may have been about to turn back.
  void forget_threads() { inside_ = 0; }

 private:
  static void nap() { std::this_thread::sleep_for(std::chrono::microseconds(100)); }

  std::atomic<int> inside_ = 0;
  std::atomic<bool> is_closed_ = false;
};

/// There is one gate for each `ForkDelay::Length`.
constinit std::array<Gate, 2> gates;
constinit thread_local Gate* own_gate = nullptr;

constinit std::mutex repairs_mutex;
constinit ForkRepair* newest_repair = nullptr;
constinit std::mutex forking;

}  // namespace

class ForkHandlers {
 public:
  ForkHandlers() { pthread_atfork(before, after, in_child); }

 private:
  static void before() {
    if (own_gate != nullptr) own_gate->leave();
    forking.lock();
    for (Gate& gate : gates) gate.close();
    // A thread that a delay is waiting for may need memory, so the allocator has no delay.
    CachingAllocator::shared().mutex().lock();
  }

  static void after() {
    CachingAllocator::shared().mutex().unlock();
    for (Gate& gate : gates) gate.open();
    if (own_gate != nullptr) own_gate->enter();
    forking.unlock();
  }

  static void in_child() {
    for (Gate& gate : gates) gate.forget_threads();
    after();
    ++ForkRepair::forks;
    for (const ForkRepair* each = newest_repair; each != nullptr; each = each->older_)
      each->repair_();
  }
};

namespace {

const ForkHandlers handlers;

}  // namespace

ForkDelay::ForkDelay(Length length) : is_outermost_(own_gate == nullptr) {
  if (!is_outermost_) return;
  own_gate = &gates[static_cast<size_t>(length)];
  own_gate->enter();
}

ForkDelay::~ForkDelay() {
  if (is_outermost_) std::exchange(own_gate, nullptr)->leave();
}

ForkRepair::ForkRepair(std::function<void()> repair) : repair_(std::move(repair)) {
  const ForkDelay delay;
  const std::lock_guard lock(repairs_mutex);
  if (newest_repair != nullptr) newest_repair->newer_ = this;
  older_ = std::exchange(newest_repair, this);
}

ForkRepair::~ForkRepair() {
  const ForkDelay delay;
  const std::lock_guard lock(repairs_mutex);
  if (older_ != nullptr) older_->newer_ = newer_;
  (newer_ != nullptr ? newer_->older_ : newest_repair) = older_;
}

bool reclaim(std::mutex& mutex) {
  if (mutex.try_lock()) {
    mutex.unlock();
    return false;
  }
  std::construct_at(&mutex);
  return true;
}

}  // namespace relight
