#pragma once

// Optimized code may need more memory than the interpreter, as it keeps buffers for later and
// gathers operands for one kernel. A memory limit that lies between the two must fail no call.

#include <optional>
#include <span>

#include "interpreter/bytecode/frame_state.h"
#include "runtime/memory/memory_limit.h"

namespace relight {

/// The way out for one run of optimized code under a limit. Until its first effect, the interpreter
/// can make the run again. After that it must be finished, and may pass the limit by what its own
/// temporaries hold.
class Retreat {
 public:
  explicit Retreat(std::span<const Value> arguments)
      : arguments_(arguments.begin(), arguments.end()) {}

  bool is_open() const { return !overdraft_; }
  /// The run's arguments, which are kept while the retreat is open.
  std::span<Value> arguments() { return {arguments_.data(), arguments_.size()}; }

  /// Must be called before the first effect. No buffer may be made between the end of the frame and
  /// that of this object.
  void close(const FrameState& frame);
  bool has_overdrawn() const { return overdraft_ && overdraft_->was_used(); }

 private:
  LocalVector<Value, 16> arguments_;
  std::optional<MemoryLimit::Overdraft> overdraft_;
};

}  // namespace relight
