#include "compiler/kernel/sym_kernel.h"

#include <algorithm>
#include <ranges>

#include "runtime/formula/expr.h"

namespace relight {

std::vector<SymAccess*> SymKernel::accesses() {
  std::vector<SymAccess*> all;
  for (auto* some : {&stores, &loads}) {
    for (SymAccess& access : *some) all.push_back(&access);
  }
  return all;
}

Axes SymKernel::axes_of(const SymAccess& access) const {
  Axes axes;
  const auto moves = [&](size_t axis) { return access.position.varies_along(axis); };
  std::ranges::copy_if(parallel, std::back_inserter(axes), moves);
  if (access.loop) std::ranges::copy_if(loops[*access.loop], std::back_inserter(axes), moves);
  return axes;
}

const Tensor* SymKernel::packable_constant(const SymAccess& load,
                                           std::span<Var* const> inputs) const {
  if (load.kind != SlotSource::Kind::input_address || load.lookup || !load.loop) return nullptr;
  const Value* constant = inputs[load.index]->constant();
  // Nothing can write a tensor that folding made.
  if (constant == nullptr ||
      (!load.is_frozen && constant->as_tensor().storage()->constancy().has_begun())) {
    return nullptr;
  }
  const Axes axes = axes_of(load);
  const auto is_fixed = [&](size_t axis) {
    return extents[axis].is_constant() && load.position.step(axis).is_constant();
  };
  const bool fits = load.position.start.is_constant() && std::ranges::all_of(axes, is_fixed) &&
                    typical_points(axes) <= constant->as_tensor().numel();
  return fits ? &constant->as_tensor() : nullptr;
}

Tensor SymKernel::view_along(const Axes& axes, const SymAccess& load,
                             const Tensor& constant) const {
  Layout read{.dtype = load.dtype, .offset = load.position.start.hint()};
  for (const size_t axis : axes) {
    read.sizes.push_back(extents[axis].hint());
    read.strides.push_back(load.position.step(axis).hint());
  }
  return constant.relative_view(read);
}

void SymKernel::redirect(SymAccess& load, SlotSource::Kind kind, size_t index, const Axes& axes,
                         const std::optional<SymInt>& pitch) const {
  load = {kind, static_cast<uint32_t>(index), load.dtype, {}, load.loop};
  SymInt stride = 1;
  for (const size_t axis : axes | std::views::reverse) {
    load.position.set_step(axis, stride);
    stride *= pitch && axis == axes.back() ? *pitch : extents[axis];
  }
}

SymKernel SymKernel::copy_first(SymAccess& load, const Axes& axes, std::vector<SymLayout>& scratch,
                                const std::optional<SymInt>& pitch) const {
  FormulaBuilder builder;
  const Expr element = builder.input(0, load.dtype);
  SymKernel copy{
      .extents = extents, .parallel = axes, .loads = {load}, .body = builder.finish({&element, 1})};
  redirect(load, SlotSource::Kind::scratch_address, scratch.size(), axes, pitch);
  copy.stores = {load};
  copy.loads.front().loop = copy.stores.front().loop = std::nullopt;
  SymSizes room = extents_of(axes);
  if (pitch) room.back() = *pitch;
  scratch.push_back({load.dtype, {element_count(room)}, {1}});
  return copy;
}

SymKernel fill_kernel(SlotSource::Kind kind, uint32_t index, const SymLayout& place,
                      const Value& number) {
  FormulaBuilder builder;
  const Expr element = cast(builder.constant(number), place.dtype);
  SymKernel kernel{.body = builder.finish({&element, 1}), .is_generic = true};
  AffineIndex position{place.offset};
  for (int64_t dim = 0; dim < place.rank(); ++dim) {
    if (identical(place.sizes[dim], 1)) continue;
    kernel.parallel.push_back(kernel.add_axis(place.sizes[dim]));
    position.set_step(kernel.parallel.back(), place.strides[dim]);
  }
  kernel.stores.push_back({kind, index, place.dtype, position});
  return kernel;
}

SymSizes Piece::extents_of(Dims dims) const {
  SymSizes result;
  for (size_t dim = 0; dim < extents.size(); ++dim) {
    if (contains(dims, dim)) result.push_back(extents[dim]);
  }
  return result;
}

uint32_t input_number(std::vector<Var*>& inputs, Var* var) {
  const size_t position = std::ranges::find(inputs, var) - inputs.begin();
  if (position == inputs.size()) inputs.push_back(var);
  return position;
}

}  // namespace relight
