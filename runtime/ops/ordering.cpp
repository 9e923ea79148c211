// Operators that go through one dimension in order: sorting and running sums.

#include <algorithm>
#include <utility>

#include "runtime/operator/define.h"
#include "runtime/ops/dims.h"
#include "runtime/ops/families.h"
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

/// NaN counts as larger than any number, and equal keys keep their order.
template <class T>
void sort_lines(const Tensor& result, const Tensor& keys, int64_t dim, bool descending) {
  std::vector<std::pair<T, int64_t>> entries;
  const auto precedes = [descending](const auto& first, const auto& second) {
    const T low = descending ? second.first : first.first;
    const T high = descending ? first.first : second.first;
    return low < high || (std::isnan(high) && !std::isnan(low));
  };
  for_each_line(result, keys, dim, [&](const Offsets<2>& at, const Run<2>& line) {
    const T* from = keys.data<T>() + at[1];
    int64_t* to = result.data<int64_t>() + at[0];
    entries.clear();
    for (int64_t index = 0; index < line.size; ++index)
      entries.emplace_back(from[index * line.strides[1]], index);
    std::stable_sort(entries.begin(), entries.end(), precedes);
    for (int64_t index = 0; index < line.size; ++index)
      to[index * line.strides[0]] = entries[index].second;
  });
}

constexpr auto argsort_layout = []<class Size>(const LayoutOf<Size>& self, int64_t dim) {
  wrap_dim(dim, self.rank());
  return contiguous_layout(DType::int64, self.sizes);
};

constexpr auto argsort = [](const Tensor& result, const Tensor& self, int64_t dim,
                            bool descending) {
  const auto sort = is_floating(self.dtype()) ? sort_lines<double> : sort_lines<int64_t>;
  sort(result, converted(self, widest(self.dtype())), dim, descending);
};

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
  registry.add(
      opaque_into("aten::argsort(Tensor self, int dim=-1, bool descending=False) -> Tensor",
                  argsort_layout, argsort));
  registry.add(
      composite("aten::argsort.stable(Tensor self, *, bool stable, int dim=-1, bool "
                "descending=False) -> Tensor",
                "return self.argsort(dim, descending)"));
  registry.add(
      composite("aten::sort(Tensor self, int dim=-1, bool descending=False) -> (Tensor values, "
                "Tensor indices)",
                R"(
      indices = self.argsort(dim, descending)
      return self.gather(dim, indices), indices
  )"));
  registry.add(
      composite("aten::sort.stable(Tensor self, *, bool? stable, int dim=-1, bool "
                "descending=False) -> (Tensor values, Tensor indices)",
                "return self.sort(dim, descending)"));
  registry.add(
      composite("aten::topk(Tensor self, SymInt k, int dim=-1, bool largest=True, bool "
                "sorted=True) -> (Tensor values, Tensor indices)",
                R"(
      indices = self.argsort(dim, largest)
      if self.dim() > 0:
          indices = ops.relight.compact(indices.narrow(dim, 0, k))
      return self.gather(dim, indices), indices
  )"));
  registry.add(
      opaque_into("aten::cumsum(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor",
                  cumsum_layout, cumsum));
}

}  // namespace relight
