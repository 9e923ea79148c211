// The copies that composites and passes are made of. As formulas, they fuse.

#include "runtime/operator/shared_schemas.h"
#include "runtime/ops/pointwise/families.h"

namespace relight {

void define_pointwise_conversions(Registry& registry) {
  const auto unchanged = [](Expr x) { return x; };
  registry.add(pointwise("relight::convert(Tensor self, int dtype) -> Tensor", {}, unchanged));
  registry.add(pointwise("relight::compact(Tensor self) -> Tensor",
                         {.order = PointwiseOptions::Order::contiguous}, unchanged));
  registry.add(pointwise("relight::with_channels_last(Tensor self) -> Tensor",
                         {.order = PointwiseOptions::Order::channels_last}, unchanged));
  registry.add(
      pointwise("relight::scalar_tensor(Scalar value, int dtype) -> Tensor", {}, unchanged));
  // `self` gives only its sizes and stride order.
  registry.add(pointwise("relight::convert_like(Tensor self, Tensor source, int dtype) -> Tensor",
                         {}, [](Expr, Expr source) { return source; }));
}

}  // namespace relight
