#include "compiler/kernel/launch_builder.h"

#include <algorithm>

namespace relight {
namespace {

/// The loop that each step of the body belongs to, if any.
std::vector<std::optional<uint32_t>> loops_of_steps(const SymKernel& source) {
  std::vector<std::optional<uint32_t>> loops;
  for (const Step& step : source.body.steps) {
    std::optional<uint32_t> loop;
    if (step.primitive == Primitive::input && step.immediate < source.loads.size()) {
      loop = source.loads[step.immediate].loop;
    }
    for (uint32_t index = 0; index < info(step.primitive).arity && !loop; ++index)
      loop = loops[step.operands[index]];
    loops.push_back(loop);
  }
  return loops;
}

}  // namespace

LaunchBuilder::LaunchBuilder(const SymKernel& source, bool shares_slots)
    : source_(source), shares_slots_(shares_slots) {
  Kernel& kernel = launch.kernel;
  kernel = {.body = source.body, .reductions = source.reductions};
  kernel.axes = indices(source.extents_of(source.parallel));
  for (const Axes& loop : source.loops) kernel.loops.push_back({indices(source.extents_of(loop))});
  for (const SymAccess& load : source.loads)
    kernel.inputs.push_back(access_for(load, source.stores));
  for (const SymAccess& store : source.stores)
    kernel.outputs.push_back(access_for(store, source.loads));

  launch.outer_extent = source.extents[source.parallel.front()];
  launch.work = 1;
  for (const std::optional<uint32_t>& loop : loops_of_steps(source)) {
    launch.work += loop ? element_count(source.extents_of(source.loops[*loop])) : 1;
  }
  launch.work *=
      element_count(source.extents_of({source.parallel.begin() + 1, source.parallel.end()}));
}

Index LaunchBuilder::index_for(const SymInt& value) {
  if (value.is_constant() && (!source_.is_generic || value.hint() <= 1)) return {value.hint()};
  const auto same = std::ranges::find_if(launch.slots, [&](const SlotSource& slot) {
    return slot.kind == SlotSource::Kind::integer && identical(slot.value, value);
  });
  if (same != launch.slots.end() && !source_.is_generic) return {same - launch.slots.begin(), true};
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
                   .accrual = access.accrual,
                   .is_in_place = std::ranges::any_of(opposites, is_same_memory)};
  locate(access, result);
  result.strides = strides(access, source_.parallel);
  if (access.loop) result.loop_strides = strides(access, source_.loops[*access.loop]);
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
