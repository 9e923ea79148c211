// Brings a product's operands into the one form that cuBLAS takes.

#include <optional>
#include <utility>

#include "runtime/cuda/queue.h"
#include "runtime/cuda/scope.h"
#include "runtime/ops/products/product.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

int narrow(int64_t size) {
  check(std::in_range<int>(size), "a matrix product is too large for cuBLAS");
  return static_cast<int>(size);
}

/// The one stride that steps through all the dimensions before `end`, if there is one.
std::optional<int64_t> merged_stride(const Layout& layout, int64_t end) {
  std::optional<int64_t> stride;
  for (int64_t dim = end - 1, inner = 1; dim >= 0; inner *= layout.sizes[dim--]) {
    if (layout.sizes[dim] == 1) continue;
    if (stride && layout.strides[dim] != *stride * inner) return std::nullopt;
    stride = stride.value_or(layout.strides[dim]);
  }
  return stride.value_or(0);
}

/// Gives nothing unless the rows or the columns are contiguous, and the matrices evenly spaced.
std::optional<cuda::Gemm::Operand> as_operand(const Tensor& matrices) {
  const int64_t row_dim = matrices.rank() - 2;
  const std::optional<int64_t> batch_stride = merged_stride(matrices.layout(), row_dim);
  if (!batch_stride) return std::nullopt;
  for (const bool is_transposed : {false, true}) {
    const int64_t inner = is_transposed ? row_dim : row_dim + 1;
    const int64_t outer = is_transposed ? row_dim + 1 : row_dim;
    const int64_t length = std::max<int64_t>(matrices.sizes()[inner], 1);
    const int64_t leading = matrices.sizes()[outer] > 1 ? matrices.strides()[outer] : length;
    if ((length == 1 || matrices.strides()[inner] == 1) && leading >= length &&
        (leading == length || std::in_range<int>(leading))) {
      return {{cuda::address_of(matrices.bytes()), is_transposed, narrow(leading), *batch_stride}};
    }
  }
  return std::nullopt;
}

/// Replaces `matrices` by a copy if need be.
cuda::Gemm::Operand operand_for(Tensor& matrices) {
  if (!as_operand(matrices)) {
    const Tensor copy = Tensor::empty(matrices.dtype(), matrices.sizes(), matrices.stream());
    copy_elements(copy, matrices);
    matrices = copy;
  }
  return as_operand(matrices).value();
}

/// All the rows of all its matrices as one matrix.
Tensor stacked_rows(Tensor matrices) {
  const int64_t last = matrices.rank() - 1;
  if (!merged_stride(matrices.layout(), last)) matrices = contiguous(matrices);
  const Layout& layout = matrices.layout();
  const int64_t rows = element_count(Sizes(layout.sizes.begin(), layout.sizes.end() - 1));
  return matrices.view({layout.dtype,
                        {rows, layout.sizes[last]},
                        {merged_stride(layout, last).value_or(0), layout.strides[last]},
                        layout.offset});
}

Tensor for_each_batch(const Tensor& matrices, Sizes sizes) {
  sizes.insert(sizes.end(), matrices.sizes().end() - 2, matrices.sizes().end());
  return matrices.view(broadcast_layout(matrices.layout(), sizes));
}

Tensor right_matrices(const Product& product) {
  Layout layout = product.right.layout();
  if (layout.rank() == 1) return product.right.view(with_unit_dim(layout, 1));
  if (product.is_right_transposed) {
    std::swap(layout.sizes[0], layout.sizes[1]);
    std::swap(layout.strides[0], layout.strides[1]);
  }
  return product.right.view(layout);
}

}  // namespace

void multiply_on_gpu(const Product& product) {
  const Tensor& result = product.result;
  const double beta = product.addend != nullptr ? product.beta.to_double() : 0;
  const int64_t depth = product.left.sizes().back();
  if (depth == 0 && beta == 0) return fill_with_number(result, 0);
  if (depth == 0)
    return copy_elements(result,
                         GpuScope::call("aten::mul.Scalar", {*product.addend, beta}).as_tensor());
  if (beta != 0) copy_elements(result, *product.addend);

  Tensor right = right_matrices(product);
  const bool is_one_product = right.rank() == 2 || product.left.rank() == 1;
  Tensor left = is_one_product ? stacked_rows(product.left) : product.left;
  const Sizes batches = broadcast_sizes(batch_sizes(left.layout()), batch_sizes(right.layout()));
  left = for_each_batch(left, batches);
  right = for_each_batch(right, batches);
  cuda::Queue& queue = GpuScope::current_queue();
  queue.submit(cuda::Gemm{.dtype = result.dtype(),
                          .batches = narrow(element_count(batches)),
                          .rows = narrow(left.sizes()[left.rank() - 2]),
                          .columns = narrow(right.sizes().back()),
                          .depth = narrow(depth),
                          .left = operand_for(left),
                          .right = operand_for(right),
                          .result = cuda::address_of(result.bytes()),
                          .alpha = product.alpha.to_double(),
                          .beta = beta});
  for (const Tensor& used : {left, right, result}) queue.keep(used.storage());
}

}  // namespace relight
