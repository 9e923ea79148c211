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
  /// Whether it is, or was, part of the model, or else is read-only.
  bool has_begun() const { return state_.load(std::memory_order_relaxed) != State::never; }
  /// For machine code: `holds` is true while the byte at `flag` equals `holding`.
  const void* flag() const { return &state_; }
  static constexpr uint8_t holding = 1;

  void begin() { state_.store(State::holds, std::memory_order_relaxed); }
  /// Must be called before each write. Fails with an `Error` if the memory is read-only.
  void end() {
    const State state = state_.load(std::memory_order_relaxed);
    if (state == State::read_only) refuse_write();
    if (state == State::holds) state_.store(State::ended, std::memory_order_relaxed);
  }

  /// Marks memory that the host lends to be read. That is no constant, as the host may write it.
  void make_read_only() { state_.store(State::read_only, std::memory_order_relaxed); }
  bool is_read_only() const { return state_.load(std::memory_order_relaxed) == State::read_only; }

 private:
  enum class State : uint8_t { never = 0, holds = holding, ended = 2, read_only = 3 };

  [[noreturn]] static void refuse_write();

  std::atomic<State> state_ = State::never;
};

}  // namespace relight
