// The sum of products that every large matrix product and convolution becomes.

#include "runtime/operator/define.h"
#include "runtime/ops/products/families.h"
#include "runtime/ops/products/narrow_products.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"
#include "runtime/tensor_walk.h"

namespace relight {
namespace {

constexpr auto contracted_layout = []<class Size>(const LayoutOf<Size>& left,
                                                  const LayoutOf<Size>& right, int64_t dims) {
  const bool are_floats = is_floating(right.dtype) && left.dtype == widened(right.dtype);
  check(are_floats || has_narrow_product(left.dtype, right.dtype),
        "tensors of {} and {} cannot be contracted", dtype_name(left.dtype),
        dtype_name(right.dtype));
  SizesOf<Size> sizes = broadcast_sizes(left.sizes, right.sizes);
  check(0 < dims && dims <= std::ssize(sizes), "cannot contract {} of {} dimensions", dims,
        sizes.size());
  sizes.resize(sizes.size() - dims);
  return contiguous_layout(left.dtype, std::move(sizes));
};

constexpr auto paired_layout = []<class Size>(LayoutOf<Size> self, int64_t dim) {
  check(self.dtype == DType::int8 || self.dtype == DType::int16, "only int8 and int16 form pairs");
  dim = wrap_dim(dim, self.rank());
  const auto is_even = [](const Size& number) { return floor_mod(number, Size(2)) == 0; };
  check(is_even(self.sizes[dim]) && self.strides[dim] == 1, "the elements do not lie in pairs");
  self.sizes[dim] = floor_div(self.sizes[dim], Size(2));
  for (int64_t other = 0; other < self.rank(); ++other) {
    if (other == dim) continue;
    check(is_even(self.strides[other]) || self.sizes[other] <= 1,
          "the elements do not lie in pairs");
    self.strides[other] = floor_div(self.strides[other], Size(2));
  }
  self.dtype = self.dtype == DType::int8 ? DType::int16 : DType::int32;
  self.offset = 0;
  return self;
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

/// For floats this may be plain and slow: only the optimizer makes those, and it puts them into
/// kernels.
constexpr auto contract = [](const Tensor& result, const Tensor& left, const Tensor& right) {
  if (!is_floating(right.dtype())) return contract_narrow(result, left, right);
  const Tensor sums = Tensor::empty(DType::float64, result.sizes());
  fill_with_number(sums, 0);
  (left.dtype() == DType::float32
       ? add_products<float>
       : add_products<double>)(sums, left, converted(right, left.dtype()));
  copy_elements(result, sums);
};

}  // namespace

void define_contraction(Registry& registry) {
  // `(left * right).sum()` over the last `dims` dimensions, where `right` may be a 16-bit float
  // or int8. An int32 times an int16 stands for two terms, as `relight::paired` makes them.
  // `is_frozen` promises that `right` is a constant which has not changed since the code was
  // compiled.
  Operator contraction = opaque_into(
      "relight::sum_products(Tensor left, Tensor right, int dims, bool is_frozen=False) -> Tensor",
      contracted_layout, contract, {.is_product = true});
  contraction.form = Form::contraction;
  registry.add(std::move(contraction));
  // Views each two neighbours along a dimension of a dense tensor as one integer of twice their
  // width.
  registry.add(opaque(
      "relight::paired(Tensor(a) self, int dim) -> Tensor(a)",
      [](const Tensor& self, int64_t dim) {
        const Tensor aligned = self.layout().offset % 2 == 0 ? self : clone(self);
        Layout layout = paired_layout(aligned.layout(), dim);
        layout.offset = aligned.layout().offset / 2;
        return Tensor(aligned.storage(), std::move(layout));
      },
      paired_layout, portable));
}

}  // namespace relight
