#pragma once

#include <cstdint>
#include <vector>

#include "interpreter/bytecode/bytecode.h"

namespace relight {

/// A loop of optimized bytecode whose graph is still there, and which of its instructions can
/// become machine code.
struct LoopSource {
  const Bytecode& code;
  const MemoryPlan& memory;
  /// The range of the body, whose last instruction is the `loop_next`.
  uint32_t begin;
  uint32_t end;

  std::vector<uint32_t> usual_instructions() const {
    return relight::usual_instructions(code, begin, end);
  }
  /// Whether the instruction usually needs no errand.
  bool has_machine_code(uint32_t index) const;

  const Node* node(uint32_t index) const { return code.origins[index].node; }
  const PlannedGroup& group(uint32_t launch) const { return memory.groups.at(node(launch)); }
  /// The dtype of an operand that is certain to be a number.
  std::optional<DType> number_dtype(Operand operand) const;
};

/// Whether a group's output with this layout can stay unboxed.
bool fits_in_room(const SymLayout& layout);

}  // namespace relight
