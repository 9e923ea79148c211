#pragma once

#include "interpreter/native/loop_writer.h"

namespace relight {

/// The addresses and the numbers that a `launch` instruction's kernels get, as expressions of a
/// region.
class LaunchOperands {
 public:
  LaunchOperands(LoopWriter& writer, uint32_t index);

  /// The instruction's operand for one of the group's inputs or outputs that is not in the arena.
  Operand input_operand(uint32_t number) const { return inputs_[number]; }
  Operand output_operand(uint32_t number) const { return outputs_[number]; }

  /// It knows nothing of strips or faults.
  Expr slot(const SlotSource& source);
  /// Whether the footprints share no byte where the plan says so.
  Expr are_disjoint();

 private:
  Expr start_of(const Footprint& footprint);
  Expr end_of(const Footprint& footprint);
  Expr moved(Expr address, const SymInt& elements, DType dtype);
  Expr buffer(uint32_t number);
  Expr input(uint32_t number);
  Expr output(uint32_t number);

  LoopWriter& writer_;
  const CompiledGroup& compiled_;
  const PlannedGroup& group_;
  const GroupPlan& plan_;
  const std::vector<Operand> inputs_;
  const std::vector<Operand> outputs_;
};

}  // namespace relight
