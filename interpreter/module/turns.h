#pragma once

// Keeps the threads that share a module's state from meeting in it.

#include <atomic>
#include <cstdint>

#include "runtime/support/fork_safety.h"
#include "runtime/support/wakeup.h"

namespace relight {

/// What a method may do to the state.
enum class StateAccess : uint8_t { none, reads, writes };

/// A queue, in the order of arrival. A writer is alone, and readers go together. Where nobody has
/// to wait, a turn is two atomic steps, and needs no lock and no memory.
class Turns {
 private:
  friend class Turn;

  /// These may wrap around.
  struct alignas(uint64_t) Counts {
    uint32_t reads;
    uint32_t writes;
  };

  void begin(StateAccess access);
  void end(StateAccess access);
  void forget_threads();

  std::atomic<Counts> asked_ = Counts{0, 0};
  std::atomic<uint32_t> reads_ended_ = 0;
  std::atomic<uint32_t> writes_ended_ = 0;
  Wakeup wakeup_;
  std::atomic<bool> is_being_written_ = false;
  /// The process was forked from one in which another thread was writing.
  bool is_torn_ = false;
  const ForkRepair repair_{[this] { forget_threads(); }};
};

/// While it lives, this thread has that access. Turns nest, so a custom operator may use the module
/// that runs it. Fails on state that a fork has left half written.
class Turn {
 public:
  Turn(Turns& turns, StateAccess access) : turns_(turns) {
    if (access != StateAccess::none) take(access);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (access_ != StateAccess::none) give_back();
  }

  /// Whether the state must not even be destroyed.
  static bool is_torn(const Turns& turns) { return turns.is_torn_; }

 private:
  friend class Turns;

  /// The access that this thread's turns give it.
  static StateAccess held(const Turns& turns);

  void take(StateAccess access);
  void give_back();

  static inline constinit thread_local const Turn* innermost = nullptr;

  Turns& turns_;
  /// What it adds to the turns around it, and what those had.
  StateAccess access_ = StateAccess::none;
  StateAccess outer_access_ = StateAccess::none;
  const Turn* outer_ = nullptr;
};

}  // namespace relight
