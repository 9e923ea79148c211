// What the optimizer expresses other lookups by: a point's own index, a check of indices, and one
// gather that cannot fail.

#include <algorithm>
#include <numeric>

#include "runtime/device.h"
#include "runtime/operator/define.h"
#include "runtime/ops/indexing/families.h"
#include "runtime/ops/indexing/indices.h"
#include "runtime/tensor_copy.h"
#include "runtime/tensor_walk.h"

namespace relight {
namespace {

template <class Index>
std::vector<Index> leading_indices(const Index& first,
                                   std::initializer_list<std::optional<Index>> others) {
  std::vector<Index> indices = {first};
  for (const std::optional<Index>& other : others) {
    if (!other) break;
    indices.push_back(*other);
  }
  return indices;
}

constexpr auto picked_layout = []<class Size>(const LayoutOf<Size>& source,
                                              const LayoutOf<Size>& first,
                                              const std::optional<LayoutOf<Size>>& second,
                                              const std::optional<LayoutOf<Size>>& third,
                                              const std::optional<LayoutOf<Size>>& fourth) {
  const std::vector indices = leading_indices(first, {second, third, fourth});
  check(source.rank() >= std::ssize(indices), "there is nothing to pick from");
  int64_t dim = source.rank() - std::ssize(indices);
  SizesOf<Size> sizes(source.sizes.begin(), source.sizes.begin() + dim);
  for (const LayoutOf<Size>& index : indices) {
    check(source.sizes[dim++] > 0 || element_count(index.sizes) == 0,
          "there is nothing to pick from");
    check_index_dtype(index.dtype);
    sizes = broadcast_sizes(sizes, index.sizes);
  }
  return contiguous_layout(source.dtype, sizes);
};

/// An index that is out of bounds picks the nearest element. This may be plain and slow, since the
/// optimizer puts it into kernels.
constexpr auto pick = [](const Tensor& result, const Tensor& source, const Tensor& first,
                         const std::optional<Tensor>& second, const std::optional<Tensor>& third,
                         const std::optional<Tensor>& fourth) {
  const std::vector indices = leading_indices(first, {second, third, fourth});
  const int64_t kept = source.rank() - std::ssize(indices);
  const Tensor offsets = Tensor::empty(DType::int64, result.sizes());
  fill_with_number(offsets, 0);
  for (int64_t dim = kept; const Tensor& index : indices) {
    const Tensor wide = converted(index, DType::int64);
    const Layout spread = broadcast_layout(wide.layout(), result.sizes());
    int64_t* offset = offsets.data<int64_t>();
    for_each_element<1>(result.sizes(), {&spread.strides}, [&](const Offsets<1>& at) {
      *offset++ += std::clamp<int64_t>(wide.data<int64_t>()[at[0]], 0, source.sizes()[dim] - 1) *
                   source.strides()[dim];
    });
    ++dim;
  }
  Layout rows = source.layout();
  rows.sizes.resize(kept);
  rows.strides.resize(kept);
  rows = broadcast_layout(rows, result.sizes());
  visit_item_size(source.dtype(), [&]<class T>() {
    T* to = result.data<T>();
    const int64_t* offset = offsets.data<int64_t>();
    for_each_element<1>(result.sizes(), {&rows.strides},
                        [&](const Offsets<1>& at) { *to++ = source.data<T>()[at[0] + *offset++]; });
  });
};

Operator with_form(Form form, Operator op) {
  op.form = form;
  return op;
}

}  // namespace

void define_picks(Registry& registry) {
  registry.add(with_form(Form::positions,
                         opaque_into(
                             "relight::positions(SymInt count) -> Tensor",
                             []<class Size>(const Size& count) {
                               return contiguous_layout<Size>(DType::int64, {count});
                             },
                             [](const Tensor& result) {
                               std::iota(result.data<int64_t>(),
                                         result.data<int64_t>() + result.numel(), int64_t{0});
                             })));
  registry.add(with_form(
      Form::gather, opaque_into("relight::pick(Tensor source, Tensor index, Tensor? second=None, "
                                "Tensor? third=None, Tensor? fourth=None) -> Tensor",
                                picked_layout, pick)));
  registry.add(
      opaque("relight::check_indices(Tensor index, int least, int size, str? complaint=None) -> ()",
             [](const Tensor& index, int64_t least, int64_t size, const Value& complaint) {
               try {
                 check_indices(index, least, size);
               } catch (const Error&) {
                 if (complaint.is_none()) throw;
                 throw Error(complaint.as_string());
               }
             },
             {.checks_elements = true, .checks_indices = true}));
  // For positions that an operator has just found along `dim`, whose check would make a GPU's host
  // wait.
  registry.add(
      composite("relight::take_along(Tensor self, int dim, Tensor positions) -> Tensor", R"(
      if ops.relight.has_gpu() and self.dim() > 0 and self.numel() > 0 and not self.is_complex():
          return ops.relight.pick(self.unsqueeze(-1).transpose(dim % self.dim(), -1), positions)
      return self.gather(dim, positions)
  )"));
}

}  // namespace relight
