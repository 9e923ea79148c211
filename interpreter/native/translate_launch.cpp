#include "interpreter/native/translate_launch.h"

#include <algorithm>

#include "compiler/analysis/code_size.h"

namespace relight {
namespace {

/// Beside a kernel with more steps than this, over all its points, a call costs too little to repay
/// compiling it again.
constexpr int64_t most_inlined_steps = 1024;
/// The same holds for a kernel whose formula is larger than this.
constexpr int64_t largest_inlined = 96;

bool is_worth_inlining(const Launch& launch) {
  const SymInt steps = launch.outer_extent * launch.work;
  return steps.is_constant() && steps.hint() <= most_inlined_steps && !launch.kernel.tiles &&
         code_size(launch.kernel.body) <= largest_inlined;
}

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

class LaunchTranslator {
 public:
  LaunchTranslator(LoopWriter& writer, uint32_t index)
      : writer_(writer),
        index_(index),
        instruction_(writer.source.code.instructions[index]),
        compiled_(writer.source.code.groups[instruction_.immediate]),
        group_(writer.source.group(index)),
        plan_(group_.plan),
        inputs_(operands_for(group_.input_buffers, instruction_.inputs)),
        outputs_(operands_for(group_.output_buffers, instruction_.outputs)) {}

  void translate() {
    const auto delegate = [&writer = writer_, errand = errand(), index = index_,
                           next = instruction_.target] {
      const Expr has_jumped = writer.send(errand);
      // The code in between runs the group's nodes one by one.
      if (next != index + 1)
        writer.expect(has_jumped, [&writer, index] { writer.leave_for(index + 1); });
      writer.jump(writer.label_of(next));
    };
    if (!writer_.source.has_machine_code(index_)) return delegate();

    writer_.expect(is_ready(), delegate);
    for (size_t output = 0; output < outputs_.size(); ++output) {
      if (group_.output_buffers[output]) continue;
      const NativeLoop::Mirror& tensor = writer_.mirror(outputs_[output]);
      writer_.assign({{tensor.bits, writer_.read(tensor.room.value())},
                      {tensor.state, writer_.unboxed_state(plan_.outputs[output])}});
    }
    for (size_t launch = 0; launch < plan_.launches.size(); ++launch) run_kernel(launch);
    writer_.count_launches(compiled_.launch_count());
    writer_.clear(instruction_.drops, index_);
  }

 private:
  /// The buffers that the group fills, each with the layout that it must hold.
  std::vector<std::pair<uint32_t, const SymLayout*>> filled_buffers() const {
    std::vector<std::pair<uint32_t, const SymLayout*>> filled;
    for (size_t output = 0; output < plan_.outputs.size(); ++output) {
      if (const auto buffer = group_.output_buffers[output])
        filled.emplace_back(*buffer, &plan_.outputs[output]);
    }
    for (size_t scratch = 0; scratch < plan_.scratch.size(); ++scratch)
      filled.emplace_back(group_.scratch_buffers[scratch], &plan_.scratch[scratch]);
    return filled;
  }

  NativeLoop::Errand errand() {
    NativeLoop::Errand errand = writer_.errand_for(index_);
    for (const auto& [buffer, layout] : filled_buffers())
      errand.buffers.push_back(writer_.mirror_of_buffer(buffer));
    for (const uint32_t input : plan_.written) {
      if (!group_.input_buffers[input]) errand.written.push_back(writer_.mirror(inputs_[input]));
    }
    return errand;
  }

  /// Whether nothing is left that the interpreter would do before the kernels run.
  Expr is_ready() {
    Expr all = writer_.formulas().constant(true);
    // What a kernel makes is dense, so its sizes tell how much room it takes.
    for (const auto& [buffer, layout] : filled_buffers()) {
      const Expr size = writer_.read(writer_.mirror_of_buffer(buffer).size);
      all = all & (product(layout->sizes) * static_cast<double>(item_size(layout->dtype)) <=
                   cast(size, DType::float64));
    }
    for (const Launch& launch : plan_.launches) {
      const Expr steps = product({launch.outer_extent, launch.work});
      all = all & (steps > 0) & (steps < static_cast<double>(fewest_shared_steps));
    }
    for (const uint32_t input : plan_.written) {
      if (group_.input_buffers[input]) continue;
      const Expr state = writer_.state(inputs_[input]);
      all = all & ((state > 0) | (state == writer_.integer(NativeLoop::writable)));
    }
    for (const auto& [first, second] : plan_.disjoint)
      all = all & ((end_of(first) <= start_of(second)) | (end_of(second) <= start_of(first)));
    return all;
  }

  /// This counts in floating point, so that no sizes can wrap around to a small product.
  Expr product(const SymSizes& sizes) {
    Expr all = writer_.formulas().constant(1.0);
    for (const SymInt& size : sizes) all = all * cast(writer_.trace(size), DType::float64);
    return all;
  }

  Expr start_of(const Footprint& footprint) {
    return moved(input(footprint.input), footprint.layout.offset, footprint.layout.dtype);
  }

  Expr end_of(const Footprint& footprint) {
    return moved(start_of(footprint), span_of(footprint.layout), footprint.layout.dtype);
  }

  void run_kernel(size_t number) {
    const Launch& launch = plan_.launches[number];
    std::vector<Expr> operands = {writer_.trace(launch.outer_extent)};
    for (const SlotSource& source : launch.slots) operands.push_back(slot(source));
    if (is_worth_inlining(launch))
      return writer_.add(Region::RunKernel{writer_.formula_of(operands), launch.kernel});
    operands.push_back(writer_.address(reinterpret_cast<const void*>(compiled_.function(number))));
    writer_.add(Region::RunKernel{writer_.formula_of(operands)});
  }

  Expr slot(const SlotSource& source) {
    const uint32_t index = source.index;
    switch (source.kind) {
      case SlotSource::Kind::input_address:
        return moved(input(index), source.value, plan_.inputs[index]->layout()->dtype);
      case SlotSource::Kind::output_address:
        return moved(output(index), source.value, plan_.outputs[index].dtype);
      case SlotSource::Kind::scratch_address:
        return moved(buffer(group_.scratch_buffers[index]), source.value,
                     plan_.scratch[index].dtype);
      case SlotSource::Kind::constant_address: {
        const Tensor& packed = compiled_.constants()[index];
        return moved(writer_.address(packed.bytes()), source.value, packed.dtype());
      }
      case SlotSource::Kind::input_number:
        return input(index);
      case SlotSource::Kind::integer:
        return writer_.trace(source.value);
      case SlotSource::Kind::strip_address:
        break;
    }
    throw std::logic_error("a chain has no machine code in a loop");
  }

  Expr moved(Expr address, const SymInt& elements, DType dtype) {
    return address + writer_.trace(elements * item_size(dtype));
  }
  Expr buffer(uint32_t number) { return writer_.read(writer_.mirror_of_buffer(number).address); }
  Expr input(uint32_t number) {
    const std::optional<uint32_t> in_arena = group_.input_buffers[number];
    return in_arena ? buffer(*in_arena) : writer_.bits(inputs_[number]);
  }
  Expr output(uint32_t number) {
    const std::optional<uint32_t> in_arena = group_.output_buffers[number];
    return in_arena ? buffer(*in_arena) : writer_.bits(outputs_[number]);
  }

  LoopWriter& writer_;
  const uint32_t index_;
  const Instruction& instruction_;
  const CompiledGroup& compiled_;
  const PlannedGroup& group_;
  const GroupPlan& plan_;
  const std::vector<Operand> inputs_;
  const std::vector<Operand> outputs_;
};

}  // namespace

void translate_launch(LoopWriter& writer, uint32_t instruction) {
  LaunchTranslator(writer, instruction).translate();
}

}  // namespace relight
