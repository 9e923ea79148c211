#include "interpreter/launch.h"

#include <algorithm>

#include "runtime/thread_pool.h"

namespace relight {
namespace {

/// The steps of a formula, over all points, that repay handing them to another thread.
constexpr int64_t steps_per_task = int64_t{1} << 17;

Slot address(const Tensor& tensor, int64_t offset) {
  return {.pointer = tensor.bytes() + offset * item_size(tensor.dtype())};
}

Slot number(const Value& value) {
  if (value.is(Value::Tag::floating)) return {.floating = value.as_float()};
  return {.integer = value.is(Value::Tag::boolean) ? int64_t{value.as_bool()} : value.as_int()};
}

SmallVector<Tensor> allocate(const std::vector<SymLayout>& layouts, const int64_t* symbols) {
  SmallVector<Tensor> tensors;
  for (const SymLayout& layout : layouts) {
    tensors.push_back(Tensor::empty(evaluate_layout(layout, symbols)));
  }
  return tensors;
}

std::span<const std::byte> byte_range(const Region& region, Arguments inputs,
                                      const int64_t* symbols) {
  const Layout layout = evaluate_layout(region.layout, symbols);
  int64_t length = 1;
  for (int64_t dim = 0; dim < layout.rank(); ++dim) {
    if (layout.sizes[dim] == 0) return {};
    length += (layout.sizes[dim] - 1) * layout.strides[dim];
  }
  const int64_t item = item_size(layout.dtype);
  return {inputs[region.input].as_tensor().bytes() + layout.offset * item,
          static_cast<size_t>(length * item)};
}

Slot fill_slot(const SlotSource& source, const GroupPlan& plan, Arguments inputs,
               const SmallVector<Tensor>& outputs, const SmallVector<Tensor>& scratch,
               const int64_t* symbols) {
  const int64_t value = source.value.evaluate(symbols);
  switch (source.kind) {
    case SlotSource::Kind::input_address:
      return address(inputs[source.index].as_tensor(), value);
    case SlotSource::Kind::output_address:
      return address(outputs[source.index], value);
    case SlotSource::Kind::scratch_address:
      return address(scratch[source.index], value);
    case SlotSource::Kind::constant_address:
      return address(plan.constants[source.index], value);
    case SlotSource::Kind::input_number:
      return number(inputs[source.index]);
    case SlotSource::Kind::integer:
      break;
  }
  return {.integer = value};
}

void run_kernel(const Launch& launch, KernelFunction function, const Slot* slots,
                const int64_t* symbols) {
  const int64_t extent = launch.outer_extent.evaluate(symbols);
  const int64_t steps = launch.work.evaluate(symbols);
  if (extent == 0 || steps == 0) return;
  if (extent * steps < 2 * steps_per_task) {
    function(slots, 0, extent);
    return;
  }
  const int64_t alignment = launch.kernel.axes.size() == 1 ? range_alignment : 1;
  const int64_t grain = (steps_per_task / steps / alignment + 1) * alignment;
  parallel_for(extent, grain, [&](int64_t begin, int64_t end) { function(slots, begin, end); });
}

}  // namespace

Layout evaluate_layout(const SymLayout& layout, const int64_t* symbols) {
  Layout result{.dtype = layout.dtype, .offset = layout.offset.evaluate(symbols)};
  for (int64_t dim = 0; dim < layout.rank(); ++dim) {
    result.sizes.push_back(layout.sizes[dim].evaluate(symbols));
    result.strides.push_back(layout.strides[dim].evaluate(symbols));
  }
  return result;
}

bool has_overlap(const GroupPlan& plan, Arguments inputs, const int64_t* symbols) {
  return std::ranges::any_of(plan.disjoint, [&](const std::pair<Region, Region>& pair) {
    const auto a = byte_range(pair.first, inputs, symbols);
    const auto b = byte_range(pair.second, inputs, symbols);
    return std::less()(a.data(), b.data() + b.size()) && std::less()(b.data(), a.data() + a.size());
  });
}

SmallVector<Tensor> run_group(const CompiledGroup& group, Arguments inputs,
                              const int64_t* symbols) {
  SmallVector<Tensor> outputs = allocate(group.plan.outputs, symbols);
  const SmallVector<Tensor> scratch = allocate(group.plan.scratch, symbols);
  for (const uint32_t input : group.plan.written) {
    inputs[input].as_tensor().storage()->constancy().end();
  }
  for (size_t index = 0; const Launch& launch : group.plan.launches) {
    SmallVector<Slot, 32> slots;
    for (const SlotSource& source : launch.slots) {
      slots.push_back(fill_slot(source, group.plan, inputs, outputs, scratch, symbols));
    }
    run_kernel(launch, group.functions[index++], slots.data(), symbols);
  }
  return outputs;
}

}  // namespace relight
