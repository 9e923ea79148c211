#pragma once

// The register bytecode that both tiers run. An instruction reads its inputs, writes its outputs,
// and then clears the registers whose last use it was. The node that it came from supplies the
// operator, the attribute and the source location.

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"
#include "interpreter/launch.h"

namespace relight {

enum class Opcode : uint8_t {
  /// Runs the node's operator.
  call,
  /// Likewise, and counts as an interpreted operator.
  call_tensor_op,
  /// Likewise, and counts as a kernel.
  call_product,
  /// Copies all inputs to the outputs at once. It clears registers before it writes.
  assign,
  /// Only clears registers.
  drop,
  /// Goes to `immediate`.
  jump,
  /// `(condition)`.
  jump_unless,
  /// `(counter, limit, condition)`: goes to `immediate` unless another iteration is due.
  loop_test,
  /// `(counter)`: increments it and goes to `immediate`.
  loop_next,
  make_tuple,
  make_list,
  make_dict,
  make_object,
  /// Of a tuple or a list.
  unpack,
  /// `immediate` is the slot.
  get_attribute,
  set_attribute,
  is_instance,
  /// `(result)`.
  finish,

  /// `(value)`: records it at the node's site.
  profile,
  /// `(live values...)`: leaves for the node's resume point if the loop is hot.
  loop_header,

  /// Goes to `immediate` if the node's check holds. The code that follows ends in `bail_out`.
  guard,
  /// `(live values...)`: leaves for the node's resume point. `immediate` numbers the exit.
  bail_out,
  evaluate,
  view,
  /// Runs the fusion group with the number `immediate`. If its inputs may overlap, code follows
  /// that runs its nodes one by one, and is skipped unless they do.
  launch,
};

/// A register, or for a negative operand the constant `~operand`.
using Operand = int32_t;

struct Instruction {
  Opcode opcode;
  uint32_t immediate = 0;
  const Node* node = nullptr;
  std::span<const Operand> inputs;
  std::span<const Operand> outputs;
  std::span<const Operand> drops;
};

/// Refers to the nodes of its graph, which must outlive it.
struct Bytecode {
  std::vector<Instruction> instructions;
  /// What the instructions' spans point into. The arguments arrive in the first registers.
  std::unique_ptr<Operand[]> operands;
  std::vector<Value> constants;
  std::vector<CompiledGroup> groups;
  /// The flags that each guard of the kind `Unchanged` reads, by the number of its exit.
  std::vector<std::vector<const Constancy*>> watched;
  uint32_t register_count = 0;
  uint32_t symbol_count = 0;

  size_t exit_count() const { return watched.size(); }
};

using KernelCompiler = std::function<KernelFunction(const Kernel&)>;

/// For a graph that was never optimized. Without `profiling`, profiles and hot loops are left out.
Bytecode compile_baseline(const Graph& graph, bool profiling);
Bytecode compile_optimized(const Graph& graph, const KernelCompiler& compile_kernel);

std::string print_bytecode(const Bytecode& bytecode);

}  // namespace relight
