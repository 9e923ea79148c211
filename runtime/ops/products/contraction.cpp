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
  const bool are_bundles =
      left.dtype == DType::int32 && (right.dtype == DType::int16 || right.dtype == DType::int32);
  check(are_floats || are_bundles || (left.dtype == DType::float32 && right.dtype == DType::int8),
        "tensors of {} and {} cannot be contracted", dtype_name(left.dtype),
        dtype_name(right.dtype));
  SizesOf<Size> sizes = broadcast_sizes(left.sizes, right.sizes);
  check(0 < dims && dims <= std::ssize(sizes), "cannot contract {} of {} dimensions", dims,
        sizes.size());
  sizes.resize(sizes.size() - dims);
  return contiguous_layout(left.dtype, std::move(sizes));
};

constexpr auto bundled_layout = []<class Size>(LayoutOf<Size> self, int64_t dim, int64_t count) {
  const int64_t bytes = count > 1 && count <= 4 ? count * item_size(self.dtype) : 0;
  check(category(self.dtype) == Category::integer && (bytes == 2 || bytes == 4),
        "a bundle of integers has 16 bits or 32");
  dim = wrap_dim(dim, self.rank());
  const auto is_whole = [&](const Size& number) { return floor_mod(number, Size(count)) == 0; };
  check(is_whole(self.sizes[dim]) && self.strides[dim] == 1, "the elements do not lie in bundles");
  self.sizes[dim] = floor_div(self.sizes[dim], Size(count));
  for (int64_t other = 0; other < self.rank(); ++other) {
    if (other == dim) continue;
    check(is_whole(self.strides[other]) || self.sizes[other] <= 1,
          "the elements do not lie in bundles");
    self.strides[other] = floor_div(self.strides[other], Size(count));
  }
  self.dtype = bytes == 2 ? DType::int16 : DType::int32;
  self.offset = 0;
  return self;
};

/// Views the parts of each element along a new last dimension.
Tensor unbundled(const Tensor& bundles, DType part) {
  const int64_t count = item_size(bundles.dtype()) / item_size(part);
  Layout layout = bundles.layout();
  for (int64_t& stride : layout.strides) stride *= count;
  layout.sizes.push_back(count);
  layout.strides.push_back(1);
  return {bundles.storage(), {part, layout.sizes, layout.strides, layout.offset * count}};
}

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
template <DType left_bytes>
constexpr auto contract = [](const Tensor& result, const Tensor& left, const Tensor& right) {
  if (right.dtype() == DType::int8) return contract_narrow(result, left, right);
  if (!is_floating(right.dtype())) {
    const Tensor inputs =
        unbundled(left, right.dtype() == DType::int16 ? DType::int16 : left_bytes);
    return contract_narrow(result, converted(inputs, DType::int16), unbundled(right, DType::int8));
  }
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
  // or int8. An int32 times an int16 stands for two int16 times two int8, and times an int32 for
  // four uint8 times four int8. The second name promises that no such uint8 exceeds 127, and the
  // third has int8 in their place. `is_frozen` promises that `right` is a constant which has not
  // changed since the code was compiled.
  const auto add_contraction = [&](std::string_view name, const auto& kernel) {
    Operator contraction = opaque_into(
        fmt::format(
            "relight::{}(Tensor left, Tensor right, int dims, bool is_frozen=False) -> Tensor",
            name),
        contracted_layout, kernel, {.is_product = true});
    contraction.form = Form::contraction;
    registry.add(std::move(contraction));
  };
  add_contraction("sum_products", contract<DType::uint8>);
  add_contraction("sum_small_products", contract<DType::uint8>);
  add_contraction("sum_signed_products", contract<DType::int8>);
  // Views each few neighbours along a dimension of a dense tensor as one wider integer.
  registry.add(opaque(
      "relight::bundled(Tensor(a) self, int dim, int count) -> Tensor(a)",
      [](const Tensor& self, int64_t dim, int64_t count) {
        Layout layout = bundled_layout(self.layout(), dim, count);
        if (self.layout().offset % count != 0) {
          const Tensor aligned = clone(self);
          return Tensor(aligned.storage(), bundled_layout(aligned.layout(), dim, count));
        }
        layout.offset = self.layout().offset / count;
        return Tensor(self.storage(), std::move(layout));
      },
      bundled_layout, portable));
}

}  // namespace relight
