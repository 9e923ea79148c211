#pragma once

// The register bytecode that both tiers run.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "interpreter/bytecode/compiled_group.h"
#include "interpreter/bytecode/guard_check.h"
#include "interpreter/bytecode/instruction.h"

namespace relight {

/// Refers to the nodes of its graph, which must outlive it.
struct Bytecode {
  std::vector<Instruction> instructions;
  /// What the instructions' spans point into. The arguments arrive in the first registers.
  std::unique_ptr<Operand[]> operands;
  std::vector<Value> constants;

  // What the instructions' immediates select.
  std::vector<GuardCheck> checks;
  std::vector<SizeFormula> sizes;
  std::vector<LayoutFormula> layouts;
  std::vector<CompiledGroup> groups;

  uint32_t register_count = 0;
  uint32_t symbol_count = 0;
  uint32_t buffer_count = 0;

  size_t exit_count() const { return checks.size(); }
};

/// For a graph that was never optimized. Without `profiling`, profiles and hot loops are left out.
Bytecode compile_baseline(const Graph& graph, bool profiling);
/// Moves the tensors that folding made to the device.
Bytecode compile_optimized(const Graph& graph, const Backend& backend);

std::string print_bytecode(const Bytecode& bytecode);

}  // namespace relight
