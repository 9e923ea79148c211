#pragma once

// The register bytecode that both tiers run.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "interpreter/bytecode/compiled_group.h"
#include "interpreter/bytecode/guard_check.h"
#include "interpreter/bytecode/instruction.h"
#include "interpreter/native/native_loop.h"

namespace relight {

class Stretch;
struct GpuLoop;

/// Where an instruction came from.
struct Origin {
  LocationPtr location;
  /// The interpreter only passes this on, to those who keep the graph: an observer, a stress test
  /// or the policy that looks into a failed guard.
  const Node* node;
  /// Whether it writes only what nobody can see if the call fails. Only code for a GPU knows that.
  bool is_private = false;
};

/// It runs without the graph that it was made from, unless that has the assertions of
/// `check_facts`.
struct Bytecode {
  std::vector<Instruction> instructions;
  /// One for each instruction.
  std::vector<Origin> origins;
  /// What the instructions' spans point into. The arguments arrive in the first registers.
  std::unique_ptr<Operand[]> operands;
  std::vector<Value> constants;

  // What the instructions' immediates select.
  std::vector<TypePtr> types;
  std::vector<GuardCheck> checks;
  std::vector<SizeFormula> sizes;
  std::vector<LayoutFormula> layouts;
  std::vector<CompiledGroup> groups;
  std::vector<NativeLoop> native_loops;
  std::vector<std::shared_ptr<GpuLoop>> gpu_loops;
  std::vector<std::shared_ptr<Stretch>> stretches;

  /// What the checks and the formulas refer to.
  std::shared_ptr<const SymbolTable> symbols;
  /// One for each register. In optimized code, a register that has a dtype holds only such numbers.
  std::vector<std::optional<DType>> register_dtypes;
  uint32_t symbol_count = 0;
  uint32_t buffer_count = 0;
  /// Whether its operators go through the call's tape, if there is one.
  bool is_recorded = true;

  size_t exit_count() const { return checks.size(); }
  const Origin& origin(const Instruction& instruction) const {
    return origins[&instruction - instructions.data()];
  }
};

/// The instructions of a range, without the code that follows a guard or a launch in case that
/// fails.
std::vector<uint32_t> usual_instructions(const Bytecode& code, uint32_t begin, uint32_t end);

/// Assembles a graph that was never optimized. Without `profiling`, profiles and hot loops are left
/// out.
Bytecode compile_baseline(const Graph& graph, bool profiling);
/// Compiles the kernels of an optimized graph, and moves the tensors that folding made to the
/// device.
Bytecode compile_optimized(const Graph& graph, const Backend& backend);

/// The graph must still be there.
std::string print_bytecode(const Bytecode& bytecode);

}  // namespace relight
