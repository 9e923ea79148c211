// The sum of products that every large matrix product and convolution becomes.

#include "runtime/operator/define.h"
#include "runtime/ops/products/families.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"
#include "runtime/tensor_walk.h"

namespace relight {
namespace {

constexpr auto contracted_layout = []<class Size>(const LayoutOf<Size>& left,
                                                  const LayoutOf<Size>& right, int64_t dims) {
  check(is_floating(right.dtype) && left.dtype == widened(right.dtype),
        "tensors of {} and {} cannot be contracted", dtype_name(left.dtype),
        dtype_name(right.dtype));
  SizesOf<Size> sizes = broadcast_sizes(left.sizes, right.sizes);
  check(0 < dims && dims <= std::ssize(sizes), "cannot contract {} of {} dimensions", dims,
        sizes.size());
  sizes.resize(sizes.size() - dims);
  return contiguous_layout(left.dtype, std::move(sizes));
};

template <class T>
void add_products(const Tensor& sums, const Tensor& left, const Tensor& right) {
  const Sizes sizes = broadcast_sizes(left.sizes(), right.sizes());
  const Sizes left_strides = broadcast_layout(left.layout(), sizes).strides;
  const Sizes right_strides = broadcast_layout(right.layout(), sizes).strides;
  Sizes sum_strides = sums.strides();
  sum_strides.resize(sizes.size(), 0);
  auto* totals = sums.data<double>();
  const T* a = left.data<T>();
  const T* b = right.data<T>();
  for_each_element<3>(sizes, {&sum_strides, &left_strides, &right_strides},
                      [&](const Offsets<3>& at) { totals[at[0]] += double{a[at[1]]} * b[at[2]]; });
}

/// This may be plain and slow: only the optimizer makes contractions, and it puts them into
/// kernels.
constexpr auto contract = [](const Tensor& result, const Tensor& left, const Tensor& right) {
  const Tensor sums = Tensor::empty(DType::float64, result.sizes());
  fill_with_number(sums, 0);
  (left.dtype() == DType::float32
       ? add_products<float>
       : add_products<double>)(sums, left, converted(right, left.dtype()));
  copy_elements(result, sums);
};

}  // namespace

void define_contraction(Registry& registry) {
  // `(left * right).sum()` over the last `dims` dimensions, where `right` may be a 16-bit float.
  // `is_frozen` promises that `right` is a constant which has not changed since the code was
  // compiled.
  Operator contraction = opaque_into(
      "relight::sum_products(Tensor left, Tensor right, int dims, bool is_frozen=False) -> Tensor",
      contracted_layout, contract, {.is_product = true});
  contraction.form = Form::contraction;
  registry.add(std::move(contraction));
}

}  // namespace relight
