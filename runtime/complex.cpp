#include "runtime/complex.h"

#include "runtime/support/error.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

/// A stride or an offset that reaches no element may be anything.
int64_t doubled(int64_t count) { return count <= INT64_MAX / 4 ? 2 * count : 0; }

Layout part_layout(const Tensor& complex, int64_t part) {
  check(is_complex(complex.dtype()), "expected a complex tensor, but got one of {}",
        dtype_name(complex.dtype()));
  Layout layout = complex.layout();
  layout.dtype = real_dtype(layout.dtype);
  for (int64_t& stride : layout.strides) stride = doubled(stride);
  layout.offset = doubled(layout.offset) + part;
  return layout;
}

}  // namespace

Tensor as_pairs(const Tensor& complex) {
  Layout layout = part_layout(complex, 0);
  layout.sizes.push_back(2);
  layout.strides.push_back(1);
  return complex.view(std::move(layout));
}

Tensor real_part(const Tensor& complex) { return complex.view(part_layout(complex, 0)); }

Tensor imaginary_part(const Tensor& complex) { return complex.view(part_layout(complex, 1)); }

Tensor from_parts(DType dtype, const Tensor& real, const Tensor& imaginary) {
  Tensor result =
      Tensor::empty(dtype, broadcast_sizes(real.sizes(), imaginary.sizes()), real.stream());
  copy_elements(real_part(result), real);
  copy_elements(imaginary_part(result), imaginary);
  return result;
}

}  // namespace relight
