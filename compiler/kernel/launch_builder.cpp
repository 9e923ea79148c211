#include "compiler/kernel/launch_builder.h"

#include <algorithm>

namespace relight {
namespace {

/// The loop that each step of the body belongs to, if any.
std::vector<std::optional<uint32_t>> loops_of_steps(const SymKernel& nest) {
  std::vector<std::optional<uint32_t>> loops;
  for (const Step& step : nest.body.steps) {
    std::optional<uint32_t> loop;
    if (step.primitive == Primitive::input && step.immediate < nest.loads.size()) {
      loop = nest.loads[step.immediate].loop;
    }
    for (uint32_t index = 0; index < info(step.primitive).arity && !loop; ++index)
      loop = loops[step.operands[index]];
    loops.push_back(loop);
  }
  return loops;
}

}  // namespace

LaunchBuilder::LaunchBuilder(const SymKernel& nest, bool shares_slots)
    : nest_(nest), shares_slots_(shares_slots) {
  Kernel& kernel = launch.kernel;
  kernel = {.body = nest.body, .reductions = nest.reductions};
  kernel.axes = indices(nest.extents_of(nest.parallel));
  for (const Axes& loop : nest.loops) kernel.loops.push_back({indices(nest.extents_of(loop))});
  for (const SymAccess& load : nest.loads) kernel.inputs.push_back(access_for(load, nest.stores));
  for (const SymAccess& store : nest.stores)
    kernel.outputs.push_back(access_for(store, nest.loads));

  launch.outer_extent = nest.extents[nest.parallel.front()];
  launch.work = 1;
  for (const std::optional<uint32_t>& loop : loops_of_steps(nest)) {
    launch.work += loop ? element_count(nest.extents_of(nest.loops[*loop])) : 1;
  }
  launch.work *= element_count(nest.extents_of({nest.parallel.begin() + 1, nest.parallel.end()}));
}

Index LaunchBuilder::index_for(const SymInt& value) {
  if (value.is_constant() && (!nest_.is_generic || value.hint() <= 1)) return {value.hint()};
  const auto same = std::ranges::find_if(launch.slots, [&](const SlotSource& slot) {
    return slot.kind == SlotSource::Kind::integer && identical(slot.value, value);
  });
  if (same != launch.slots.end() && !nest_.is_generic) return {same - launch.slots.begin(), true};
  return {add_slot({SlotSource::Kind::integer, 0, value}), true};
}

uint32_t LaunchBuilder::add_slot(SlotSource source) {
  launch.slots.push_back(std::move(source));
  return launch.kernel.slot_count++;
}

std::vector<Index> LaunchBuilder::indices(const SymSizes& values) {
  std::vector<Index> result;
  for (const SymInt& value : values) result.push_back(index_for(value));
  return result;
}

std::vector<Index> LaunchBuilder::strides(const SymAccess& access, const Axes& axes) {
  std::vector<Index> result;
  for (const size_t axis : axes) result.push_back(index_for(access.position.step(axis)));
  return result;
}

Access LaunchBuilder::access_for(const SymAccess& access, const std::vector<SymAccess>& opposites) {
  const auto is_same_memory = [&](const SymAccess& other) {
    return other.kind == access.kind && other.index == access.index &&
           identical(other.position, access.position);
  };
  Access result = {.dtype = access.dtype,
                   .is_number = access.is_number(),
                   .loop = access.loop,
                   .lookup = access.lookup,
                   .is_in_place = std::ranges::any_of(opposites, is_same_memory)};
  locate(access, result);
  result.strides = strides(access, nest_.parallel);
  if (access.loop) result.loop_strides = strides(access, nest_.loops[*access.loop]);
  return result;
}

void LaunchBuilder::locate(const SymAccess& source, Access& access) {
  const SymInt& start = source.position.start;
  const auto near = std::ranges::find_if(launch.slots, [&](const SlotSource& slot) {
    return shares_slots_ && !source.is_number() && slot.kind == source.kind &&
           slot.index == source.index && (start - slot.value).is_constant();
  });
  if (near == launch.slots.end()) {
    access.slot = add_slot({source.kind, source.index, start});
  } else {
    access.slot = near - launch.slots.begin();
    access.offset = (start - near->value).hint();
  }
}

}  // namespace relight
