// All that is worked out once for a fusion group, so that a launch has little left to do.

#include <algorithm>

#include "interpreter/bytecode/compiled_group.h"

namespace relight {

/// Numbers the bases, and expresses slots in them.
class CompiledGroup::Preparation {
 public:
  Preparation(const PlannedGroup& group, std::vector<ArenaBuffer>& buffers)
      : plan_(group.plan),
        inputs_(number_operands(group.input_buffers)),
        outputs_(number_operands(group.output_buffers)) {
    const auto add_buffer = [&](uint32_t buffer, std::optional<LayoutFormula> layout) {
      buffers.push_back({buffer, std::move(layout)});
      return base_count_++;
    };
    for (size_t index = 0; index < inputs_.size(); ++index) {
      if (const auto buffer = group.input_buffers[index]) inputs_[index] = add_buffer(*buffer, {});
    }
    for (size_t index = 0; index < outputs_.size(); ++index) {
      const auto buffer = group.output_buffers[index];
      if (buffer) outputs_[index] = add_buffer(*buffer, LayoutFormula(plan_.outputs[index]));
    }
    for (size_t index = 0; const uint32_t buffer : group.scratch_buffers) {
      scratch_.push_back(add_buffer(buffer, LayoutFormula(plan_.scratch[index++])));
    }
    first_constant_ = base_count_;
    base_count_ += plan_.constants.size();
    first_strip_buffer_ = base_count_;
    if (plan_.strips) base_count_ += plan_.strips->row_lengths.size();
    first_fault_slot_ = base_count_;
    if (plan_.complaint) base_count_ += std::tuple_size_v<decltype(FrameState::fault_slots)>;
  }

  uint32_t base_count() const { return base_count_; }

  static StripLoop loop_over(const Strips& strips) {
    StripLoop loop = {
        .extents = std::vector<SizeFormula>(strips.extents.begin(), strips.extents.end()),
        .rows = SizeFormula(strips.rows),
        .most_rows = SizeFormula(strips.most_rows),
        .first_symbol = strips.first_symbol};
    for (const auto& [dtype, length] : strips.row_lengths)
      loop.row_bytes.emplace_back(length * item_size(dtype));
    return loop;
  }

  /// The position among the instruction's inputs of one that is not in the arena.
  uint32_t operand(uint32_t input) const { return inputs_[input] - 1; }

  ByteRange range(const Footprint& footprint) const {
    return {operand(footprint.input), LayoutFormula(footprint.layout)};
  }

  CompiledLaunch launch(const Launch& source, CompiledKernel kernel) const {
    CompiledLaunch compiled{.kernel = std::move(kernel),
                            .extent = SizeFormula(source.outer_extent),
                            .work = SizeFormula(source.work),
                            .alignment = source.kernel.axes.size() == 1 ? range_alignment : 1};
    for (const SlotSource& each : source.slots) compiled.slots.push_back(slot(each));
    return compiled;
  }

 private:
  std::vector<uint32_t> number_operands(const std::vector<std::optional<uint32_t>>& buffers) {
    std::vector<uint32_t> bases(buffers.size());
    for (size_t index = 0; index < buffers.size(); ++index) {
      if (!buffers[index]) bases[index] = base_count_++;
    }
    return bases;
  }

  SlotFormula slot(const SlotSource& source) const {
    const uint32_t index = source.index;
    const auto element = [&](uint32_t base, DType dtype) {
      return SlotFormula{base, SizeFormula(source.value * item_size(dtype))};
    };
    switch (source.kind) {
      case SlotSource::Kind::input_address:
        return element(inputs_[index], std::get<SymLayout>(plan_.inputs[index]->fact()).dtype);
      case SlotSource::Kind::output_address:
        return element(outputs_[index], plan_.outputs[index].dtype);
      case SlotSource::Kind::scratch_address:
        return element(scratch_[index], plan_.scratch[index].dtype);
      case SlotSource::Kind::strip_address:
        return element(first_strip_buffer_ + index, plan_.strips->row_lengths[index].first);
      case SlotSource::Kind::constant_address:
        return element(first_constant_ + index, plan_.constants[index].dtype());
      case SlotSource::Kind::input_number:
        return {inputs_[index], SizeFormula()};
      case SlotSource::Kind::fault_address:
        return element(first_fault_slot_, DType::int64);
      case SlotSource::Kind::fault_site:
        return {first_fault_slot_ + 1, SizeFormula()};
      case SlotSource::Kind::integer:
        break;
    }
    return {0, SizeFormula(source.value)};
  }

  const GroupPlan& plan_;
  uint32_t base_count_ = 1;
  /// The base of each input, output and scratch buffer of the plan.
  std::vector<uint32_t> inputs_;
  std::vector<uint32_t> outputs_;
  std::vector<uint32_t> scratch_;
  uint32_t first_constant_ = 0;
  uint32_t first_strip_buffer_ = 0;
  uint32_t first_fault_slot_ = 0;
};

CompiledGroup::CompiledGroup(const PlannedGroup& group, std::span<const std::optional<Swap>> swaps,
                             const Backend& backend)
    : stream_(backend.stream), constants_(group.plan.constants), complaint_(group.plan.complaint) {
  for (const Tensor& constant : constants_) constant.storage()->move_to(stream_);
  const GroupPlan& plan = group.plan;
  const Preparation preparation(group, buffers_);
  base_count_ = preparation.base_count();
  for (size_t index = 0; index < plan.outputs.size(); ++index) {
    if (group.output_buffers[index]) continue;
    outputs_.push_back({LayoutFormula(plan.outputs[index]), swaps[index]});
  }
  if (plan.strips) strips_ = Preparation::loop_over(*plan.strips);
  for (const Launch& launch : plan.launches) {
    const bool is_in_strips = strips_ && launches_.size() == plan.strips->first_launch;
    (is_in_strips ? strips_->launches : launches_)
        .push_back(preparation.launch(
            launch, backend.target.is_cpu() ? backend.compile(launch.kernel) : nullptr));
  }
  for (const uint32_t input : plan.written) {
    if (!group.input_buffers[input]) written_.push_back(preparation.operand(input));
  }
  for (const Footprint& footprint : plan.distinct) distinct_.emplace_back(footprint.layout);
  for (const auto& [first, second] : plan.disjoint) {
    disjoint_.emplace_back(preparation.range(first), preparation.range(second));
  }
}

}  // namespace relight
