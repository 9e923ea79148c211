// Operators that go through one dimension in order: sorting and running sums.

#include <algorithm>
#include <utility>

#include "runtime/operator/define.h"
#include "runtime/ops/dims.h"
#include "runtime/ops/families.h"
#include "runtime/ops/ordering/families.h"
#include "runtime/tensor_copy.h"
#include "runtime/tensor_walk.h"

namespace relight {
namespace {

/// Calls `visit(offsets, run)` for each line of elements along `dim`, in tensors of equal sizes.
template <class Visit>
void for_each_line(const Tensor& to, const Tensor& from, int64_t dim, const Visit& visit) {
  if (to.numel() == 0) return;
  Layout target = at_least_vector(to.layout());
  const Layout source = at_least_vector(from.layout());
  dim = wrap_dim(dim, target.rank());
  const Run<2> line = {std::exchange(target.sizes[dim], 1),
                       {target.strides[dim], source.strides[dim]}};
  for_each_element<2>(target.sizes, {&target.strides, &source.strides},
                      [&](const Offsets<2>& at) { visit(at, line); });
}

/// The dtype that holds every value of `dtype`, and in which PyTorch sums them.
DType widest(DType dtype) { return is_floating(dtype) ? DType::float64 : DType::int64; }

template <class T>
void sum_lines(const Tensor& result, const Tensor& terms, int64_t dim) {
  for_each_line(result, terms, dim, [&](const Offsets<2>& at, const Run<2>& line) {
    const T* from = terms.data<T>() + at[1];
    T* to = result.data<T>() + at[0];
    T sum = 0;
    for (int64_t index = 0; index < line.size; ++index) {
      sum += from[index * line.strides[1]];
      to[index * line.strides[0]] = sum;
    }
  });
}

constexpr auto cumsum_layout = []<class Size>(const LayoutOf<Size>& self, int64_t dim,
                                              std::optional<DType> dtype) {
  wrap_dim(dim, self.rank());
  return contiguous_layout(dtype.value_or(is_floating(self.dtype) ? self.dtype : DType::int64),
                           self.sizes);
};

constexpr auto cumsum = [](const Tensor& result, const Tensor& self, int64_t dim) {
  const DType wide = widest(result.dtype());
  const Tensor sums = Tensor::empty(wide, self.sizes());
  // Unsigned, so that the sums wrap.
  const auto sum = is_floating(wide) ? sum_lines<double> : sum_lines<uint64_t>;
  sum(sums, converted(converted(self, result.dtype()), wide), dim);
  copy_elements(result, sums);
};

}  // namespace

void define_ordering(Registry& registry) {
  define_sorting(registry);
  define_quantiles(registry);
  define_uniques(registry);
  define_searching(registry);
  registry.add(
      opaque_into("aten::cumsum(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor",
                  cumsum_layout, cumsum));
}

}  // namespace relight
