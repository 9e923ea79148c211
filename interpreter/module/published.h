#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <thread>

#include "runtime/support/fork_safety.h"

namespace relight {

/// A value that one thread replaces while others read it. A reader never waits, and never is the
/// one to destroy an old value, so it may be a real-time thread.
template <class T>
class Published {
 public:
  explicit Published(std::unique_ptr<const T> initial) : current_(initial.release()) {}
  ~Published() { delete current_; }

  class Reader {
   public:
    explicit Reader(const Published& source) {
      if (source.current_ == nullptr) return;
      count_ = &source.readers_[source.side_];
      ++*count_;
      value_ = source.current_;
    }
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader() {
      if (count_ != nullptr && generation_ == ForkRepair::generation()) --*count_;
    }

    /// The value, or null if none has been published yet.
    const T* get() const { return value_; }

   private:
    std::atomic<int64_t>* count_ = nullptr;
    const T* value_ = nullptr;
    const uint32_t generation_ = ForkRepair::generation();
  };

  /// Waits for the readers of the old value. New ones count on the other side, so that ends.
  void replace(std::unique_ptr<const T> value) {
    const std::unique_ptr<const T> old(current_.exchange(value.release()));
    for (size_t turn = 0; turn < readers_.size(); ++turn) {
      const std::atomic<int64_t>& draining = readers_[side_.fetch_xor(1)];
      while (draining != 0) std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }

 private:
  std::atomic<const T*> current_;
  std::atomic<size_t> side_ = 0;
  mutable std::array<std::atomic<int64_t>, 2> readers_ = {};
  const ForkRepair repair_{[this] {
    for (std::atomic<int64_t>& count : readers_) count = 0;
  }};
};

}  // namespace relight
