#pragma once

// An instruction reads its inputs, writes its outputs, and then clears the registers whose last use
// it was.

#include <cstdint>
#include <span>

namespace relight {

struct Operator;

enum class Opcode : uint8_t {
  /// Runs `op`. `immediate` has a bit for each operand of a formula that it drops.
  call,
  /// A `call` that counts as an interpreted operator.
  call_tensor_op,
  /// A `call` that counts as a kernel.
  call_product,
  /// Runs the `run_on_numbers` of `op`.
  compute,
  /// Gives each output its input, and no register is both. Its drops are its last inputs, which so
  /// move without a change to their counts.
  assign,
  /// Only clears registers.
  drop,
  /// Goes to `target`.
  jump,
  /// `(condition)`.
  jump_unless,
  /// `(counter, limit, condition)`: goes to `target` unless an iteration is due. If the loop has
  /// machine code or a GPU's kernel, `immediate` is 1 more than its number, and that runs the
  /// iterations.
  loop_test,
  /// `(counter, limit, condition)`: counts, and goes to `target` if another iteration is due.
  /// `immediate` is that of the `loop_test`.
  loop_next,
  make_tuple,
  make_list,
  make_dict,
  /// Gives an instance of the class `immediate`.
  make_object,
  /// Gives the items of a tuple or a list.
  unpack,
  /// `(object)`: reads the slot `immediate`.
  get_attribute,
  /// `(object, value)`: writes the slot `immediate`.
  set_attribute,
  /// `(value)`: tells whether it has the type `immediate`.
  is_instance,
  /// `(result)`.
  finish,

  /// `(value)`: records it at the site `immediate`.
  profile,
  /// `(live values...)`: leaves for the resume point `immediate` if the loop is hot.
  loop_header,

  /// Goes to `target` if the check `immediate` holds. The code that follows ends in `bail_out`.
  guard,
  /// `(live values...)`: leaves for the resume point of the check `immediate`.
  bail_out,
  /// Gives the size `immediate`.
  evaluate,
  /// `(tensor)`: gives its view with the layout `immediate`.
  view,
  /// `(tensor, offset)`: gives the element that lies so far past the tensor's first.
  element,
  /// Runs the group `immediate` and goes to `target`. If its inputs may overlap, code follows that
  /// runs its nodes one by one, and is skipped unless they do.
  launch,
  /// Begins the stretch `immediate` on a GPU. Goes to `target`, behind its end, if a recording has
  /// done its work.
  replay,
  /// Ends that stretch, and keeps the recording if one is under way.
  record,
};

/// A register, or for a negative operand the constant `~operand`.
using Operand = int32_t;

struct Instruction {
  Opcode opcode;
  uint32_t immediate = 0;
  uint32_t target = 0;
  const Operator* op = nullptr;
  std::span<const Operand> inputs;
  std::span<const Operand> outputs;
  std::span<const Operand> drops;
};

}  // namespace relight
