#pragma once

#include <atomic>
#include <cstdint>

namespace relight {

/// Whether a storage, a list or an attribute is still as the model's file had it. The optimizer
/// may then treat it as a constant, behind a guard that reads this flag. The first write ends it
/// for good.
class Constancy {
 public:
  bool holds() const { return state_.load(std::memory_order_relaxed) == State::holds; }
  /// Whether it is, or was, part of the model.
  bool has_begun() const { return state_.load(std::memory_order_relaxed) != State::never; }
  void begin() { state_.store(State::holds, std::memory_order_relaxed); }
  void end() {
    if (holds()) state_.store(State::ended, std::memory_order_relaxed);
  }

 private:
  enum class State : uint8_t { never, holds, ended };

  std::atomic<State> state_ = State::never;
};

}  // namespace relight
