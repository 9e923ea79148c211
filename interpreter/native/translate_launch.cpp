#include "interpreter/native/translate_launch.h"

#include <algorithm>

#include "compiler/analysis/code_size.h"
#include "interpreter/native/launch_operands.h"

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

class LaunchTranslator {
 public:
  LaunchTranslator(LoopWriter& writer, uint32_t index)
      : writer_(writer),
        index_(index),
        instruction_(writer.source.code.instructions[index]),
        compiled_(writer.source.code.groups[instruction_.immediate]),
        group_(writer.source.group(index)),
        plan_(group_.plan),
        operands_(writer, index) {}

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
    for (size_t output = 0; output < plan_.outputs.size(); ++output) {
      if (group_.output_buffers[output]) continue;
      const NativeLoop::Mirror& tensor = writer_.mirror(operands_.output_operand(output));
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
      if (!group_.input_buffers[input])
        errand.written.push_back(writer_.mirror(operands_.input_operand(input)));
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
      const Expr state = writer_.state(operands_.input_operand(input));
      all = all & ((state > 0) | (state == writer_.integer(NativeLoop::writable)));
    }
    return all & operands_.are_disjoint();
  }

  /// This counts in floating point, so that no sizes can wrap around to a small product.
  Expr product(const SymSizes& sizes) {
    Expr all = writer_.formulas().constant(1.0);
    for (const SymInt& size : sizes) all = all * cast(writer_.trace(size), DType::float64);
    return all;
  }

  void run_kernel(size_t number) {
    const Launch& launch = plan_.launches[number];
    std::vector<Expr> operands = {writer_.trace(launch.outer_extent)};
    for (const SlotSource& source : launch.slots) operands.push_back(operands_.slot(source));
    if (is_worth_inlining(launch))
      return writer_.add(Region::RunKernel{writer_.formula_of(operands), launch.kernel});
    operands.push_back(writer_.address(reinterpret_cast<const void*>(compiled_.function(number))));
    writer_.add(Region::RunKernel{writer_.formula_of(operands)});
  }

  LoopWriter& writer_;
  const uint32_t index_;
  const Instruction& instruction_;
  const CompiledGroup& compiled_;
  const PlannedGroup& group_;
  const GroupPlan& plan_;
  LaunchOperands operands_;
};

}  // namespace

void translate_launch(LoopWriter& writer, uint32_t instruction) {
  LaunchTranslator(writer, instruction).translate();
}

}  // namespace relight
