#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>

#include "compiler/llvm/action_order.h"
#include "compiler/llvm/cursor.h"
#include "compiler/llvm/emitter.h"

namespace relight {

/// Emits the actions of an `ActionOrder`, with the loops of its passes. The axes are the caller's
/// job.
class ActionEmitter {
 public:
  /// Makes room for the buffers in which steps are saved.
  ActionEmitter(Emitter& emitter, const Kernel& kernel, std::span<const Placement> placements,
                const ActionOrder& order);

  /// Emits all that runs inside the first `depth` axes and before the next.
  void emit_depth(size_t depth, Cursor& at);

 private:
  class PassEmitter;

  /// Emits any action but `accumulate`.
  void emit(const Action& action, Cursor& at);

  Emitter& emitter_;
  const Kernel& kernel_;
  std::span<const Placement> placements_;
  const ActionOrder& order_;
  std::map<uint32_t, llvm::Value*> buffers_;
};

}  // namespace relight
