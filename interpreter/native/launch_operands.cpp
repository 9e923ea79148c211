#include "interpreter/native/launch_operands.h"

#include <stdexcept>

namespace relight {
namespace {

/// The elements from a layout's first to its last, if it has any.
SymInt span_of(const SymLayout& layout) {
  SymInt length = 1;
  for (int64_t dim = 0; dim < layout.rank(); ++dim)
    length += (layout.sizes[dim] - 1) * layout.strides[dim];
  return length;
}

/// The instruction's operand for each of a group's inputs or outputs that is not in the arena.
std::vector<Operand> operands_for(std::span<const std::optional<uint32_t>> buffers,
                                  std::span<const Operand> operands) {
  std::vector<Operand> all;
  for (size_t next = 0; const std::optional<uint32_t>& buffer : buffers)
    all.push_back(buffer ? 0 : operands[next++]);
  return all;
}

}  // namespace

LaunchOperands::LaunchOperands(LoopWriter& writer, uint32_t index)
    : writer_(writer),
      compiled_(writer.source.code.groups[writer.source.code.instructions[index].immediate]),
      group_(writer.source.group(index)),
      plan_(group_.plan),
      inputs_(operands_for(group_.input_buffers, writer.source.code.instructions[index].inputs)),
      outputs_(
          operands_for(group_.output_buffers, writer.source.code.instructions[index].outputs)) {}

Expr LaunchOperands::are_disjoint() {
  Expr all = writer_.formulas().constant(true);
  for (const auto& [first, second] : plan_.disjoint)
    all = all & ((end_of(first) <= start_of(second)) | (end_of(second) <= start_of(first)));
  return all;
}

Expr LaunchOperands::start_of(const Footprint& footprint) {
  return moved(input(footprint.input), footprint.layout.offset, footprint.layout.dtype);
}

Expr LaunchOperands::end_of(const Footprint& footprint) {
  return moved(start_of(footprint), span_of(footprint.layout), footprint.layout.dtype);
}

Expr LaunchOperands::slot(const SlotSource& source) {
  const uint32_t index = source.index;
  switch (source.kind) {
    case SlotSource::Kind::input_address:
      return moved(input(index), source.value, plan_.inputs[index]->layout()->dtype);
    case SlotSource::Kind::output_address:
      return moved(output(index), source.value, plan_.outputs[index].dtype);
    case SlotSource::Kind::scratch_address:
      return moved(buffer(group_.scratch_buffers[index]), source.value, plan_.scratch[index].dtype);
    case SlotSource::Kind::constant_address: {
      const Tensor& packed = compiled_.constants()[index];
      return moved(writer_.address(packed.bytes()), source.value, packed.dtype());
    }
    case SlotSource::Kind::input_number:
      return input(index);
    case SlotSource::Kind::integer:
      return writer_.trace(source.value);
    case SlotSource::Kind::strip_address:
    case SlotSource::Kind::fault_address:
    case SlotSource::Kind::fault_site:
      break;
  }
  throw std::logic_error("a loop has no expression for this kind of slot");
}

Expr LaunchOperands::moved(Expr address, const SymInt& elements, DType dtype) {
  return address + writer_.trace(elements * item_size(dtype));
}
Expr LaunchOperands::buffer(uint32_t number) {
  return writer_.read(writer_.mirror_of_buffer(number).address);
}
Expr LaunchOperands::input(uint32_t number) {
  const std::optional<uint32_t> in_arena = group_.input_buffers[number];
  return in_arena ? buffer(*in_arena) : writer_.bits(inputs_[number]);
}
Expr LaunchOperands::output(uint32_t number) {
  const std::optional<uint32_t> in_arena = group_.output_buffers[number];
  return in_arena ? buffer(*in_arena) : writer_.bits(outputs_[number]);
}

}  // namespace relight
