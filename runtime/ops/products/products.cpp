// Matrix products.

#include <algorithm>

#include "runtime/operator/define.h"
#include "runtime/ops/products/families.h"
#include "runtime/ops/products/gemm.h"
#include "runtime/ops/products/product.h"
#include "runtime/shape/dims.h"
#include "runtime/support/thread_pool.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr Traits is_product = {.is_product = true, .portability = Portability::floats};

template <class Size>
LayoutOf<Size> transposed(LayoutOf<Size> matrix) {
  std::reverse(matrix.sizes.begin(), matrix.sizes.end());
  std::reverse(matrix.strides.begin(), matrix.strides.end());
  return matrix;
}

constexpr auto matmul_layout = []<class Size>(const LayoutOf<Size>& left,
                                              const LayoutOf<Size>& right) {
  check(left.rank() > 0 && right.rank() > 0, "both arguments to matmul need to be at least 1D");
  check_same_dtype(left, right);
  check(left.dtype != DType::boolean, "tensors of bool cannot be multiplied as matrices");
  if (left.sizes.back() != right.sizes[std::max<int64_t>(right.rank() - 2, 0)]) {
    fail("shapes {} and {} cannot be multiplied", sizes_text(left.sizes), sizes_text(right.sizes));
  }
  SizesOf<Size> sizes = batch_sizes(left);
  if (right.rank() > 2) sizes = broadcast_sizes(sizes, batch_sizes(right));
  if (left.rank() > 1) sizes.push_back(left.sizes[left.rank() - 2]);
  if (right.rank() > 1) sizes.push_back(right.sizes.back());
  return contiguous_layout(left.dtype, std::move(sizes));
};

/// The shape function of the products that take operands of one rank each, and do not broadcast
/// them.
constexpr auto layout_for_ranks(int64_t left_rank, int64_t right_rank) {
  return [=]<class Size>(const LayoutOf<Size>& left, const LayoutOf<Size>& right) {
    check(left.rank() == left_rank && right.rank() == right_rank,
          "expected tensors of rank {} and {}, but got {} and {}", left_rank, right_rank,
          left.rank(), right.rank());
    check(batch_sizes(left) == batch_sizes(right), "expected batches of equal size");
    return matmul_layout(left, right);
  };
}

template <class Size>
void check_addend(const LayoutOf<Size>& result, const LayoutOf<Size>& addend) {
  check_same_dtype(result, addend);
  broadcast_layout(addend, result.sizes);  // Fails unless it can be.
}

constexpr auto addend_layout_for_rank(int64_t rank) {
  return [=]<class Size>(const LayoutOf<Size>& addend, const LayoutOf<Size>& left,
                         const LayoutOf<Size>& right) {
    LayoutOf<Size> result = layout_for_ranks(rank, rank)(left, right);
    check_addend(result, addend);
    return result;
  };
}

constexpr auto linear_layout = []<class Size>(const LayoutOf<Size>& input,
                                              const LayoutOf<Size>& weight,
                                              const std::optional<LayoutOf<Size>>& bias) {
  check(weight.rank() <= 2, "linear(): the weight must be a matrix or a vector");
  LayoutOf<Size> result = matmul_layout(input, transposed(weight));
  if (bias) check_addend(result, *bias);
  return result;
};

/// The last two dimensions, where a vector is one row.
template <class T>
Matrix<T> last_matrix(const Tensor& tensor) {
  const int64_t row_dim = tensor.rank() - 2;
  const Sizes& sizes = tensor.sizes();
  const Sizes& strides = tensor.strides();
  if (row_dim < 0) return {tensor.data<T>(), 1, sizes.back(), 0, strides.back()};
  return {tensor.data<T>(), sizes[row_dim], sizes.back(), strides[row_dim], strides.back()};
}

/// Where a tensor's matrix for one position among `batches` begins.
int64_t batch_offset(const Tensor& tensor, const Sizes& batches, int64_t position) {
  int64_t offset = 0;
  for (int64_t dim = tensor.rank() - 3, batch = std::ssize(batches) - 1; dim >= 0; --dim, --batch) {
    if (tensor.sizes()[dim] != 1) offset += position % batches[batch] * tensor.strides()[dim];
    position /= batches[batch];
  }
  return offset;
}

template <class T>
T factor(const Value& number) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(number.to_double());
  } else {
    return *converted(number_tensor(number), DType::int64).data<T>();
  }
}

template <class T>
void multiply(const Product& product) {
  const T alpha = factor<T>(product.alpha);
  const T beta = product.addend != nullptr ? factor<T>(product.beta) : 0;
  if (beta != 0) copy_elements(product.result, *product.addend);

  Matrix<T> left = last_matrix<T>(product.left);
  Matrix<T> right = last_matrix<T>(product.right);
  if (product.is_right_transposed || product.right.rank() == 1) right = right.transposed();
  Matrix<T> result = {product.result.data<T>(), left.rows, right.columns, right.columns, 1};
  if (alpha == 0 && product.zero_alpha_skips) left.columns = right.rows = 0;

  if (product.right.rank() <= 2) {
    if (product.left.rank() <= 2) return gemm(result, left, right, alpha, beta);
    // All the batches meet one matrix, so their rows make one product.
    const Tensor rows = contiguous(product.left);
    result.rows = product.result.numel() / result.columns;
    return gemm(result, {rows.data<T>(), result.rows, left.columns, left.columns, 1}, right, alpha,
                beta);
  }

  const Sizes batches =
      broadcast_sizes(batch_sizes(product.left.layout()), batch_sizes(product.right.layout()));
  const int64_t size = result.rows * result.columns;
  const int64_t grain = products_per_thread / size / std::max<int64_t>(left.columns, 1) + 1;
  parallel_for(element_count(batches), grain, [&](int64_t begin, int64_t end) {
    const auto shifted = [](Matrix<T> matrix, int64_t offset) {
      matrix.data += offset;
      return matrix;
    };
    for (int64_t batch = begin; batch < end; ++batch) {
      gemm(shifted(result, batch * size), shifted(left, batch_offset(product.left, batches, batch)),
           shifted(right, batch_offset(product.right, batches, batch)), alpha, beta);
    }
  });
}

/// Many 16-bit weights are widened a few columns at a time, which then stay in the cache.
constexpr int64_t weights_widened_at_once = 1 << 15;
constexpr int64_t fewest_columns_widened = 48;

void compute_by_columns(const Product& product) {
  const Tensor left = contiguous(converted(product.left, DType::float32));
  const int64_t columns = product.result.sizes().back();
  const int64_t width =
      std::max(weights_widened_at_once / left.sizes().back() / 16 * 16, fewest_columns_widened);
  parallel_for(ceil_div(columns, width), 1, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * width; first < std::min(end * width, columns); first += width) {
      const auto part = [&](const Tensor& tensor, const Layout& layout, int64_t dim) {
        return tensor.view(narrowed(layout, dim, first, std::min(width, columns - first)));
      };
      const int64_t last = product.result.rank() - 1;
      const Tensor result = part(product.result, product.result.layout(), last);
      const Tensor narrow =
          part(product.right, product.right.layout(), product.is_right_transposed ? 0 : 1);
      Layout wide_layout = dense_like(narrow.layout());
      wide_layout.dtype = DType::float32;
      const Tensor right = Tensor::empty(wide_layout);
      copy_elements(right, narrow);
      std::optional<Tensor> addend;
      if (product.addend != nullptr)
        addend = part(*product.addend,
                      broadcast_layout(product.addend->layout(), product.result.sizes()), last);
      const Tensor sums = Tensor::empty(DType::float32, result.sizes());
      multiply<float>({sums, left, right, addend ? &*addend : nullptr, product.beta, product.alpha,
                       product.is_right_transposed, product.zero_alpha_skips});
      copy_elements(result, sums);
    }
  });
}

void compute(const Product& product) {
  if (product.result.numel() == 0) return;
  if (product.result.stream() != nullptr) return multiply_on_gpu(product);
  const DType dtype = product_dtype(product.result.dtype());
  if (dtype == product.result.dtype()) {
    return visit_product_dtype(dtype, [&]<class T>() { multiply<T>(product); });
  }
  if (dtype == DType::float32 && product.right.rank() == 2 &&
      product.right.numel() > 2 * weights_widened_at_once)
    return compute_by_columns(product);
  const Tensor wide = Tensor::empty(dtype, product.result.sizes());
  compute({wide, converted(product.left, dtype), converted(product.right, dtype), product.addend,
           product.beta, product.alpha, product.is_right_transposed, product.zero_alpha_skips});
  copy_elements(product.result, wide);
}

constexpr auto matmul = [](const Tensor& result, const Tensor& left, const Tensor& right) {
  compute({result, left, right});
};

/// PyTorch leaves to BLAS the products of wide floats, apart from batches of tiny matrices.
bool goes_to_blas(const Tensor& left, const Tensor& right) {
  constexpr int64_t fewest_batched_products = 400;
  return item_size(left.dtype()) > 2 &&
         (left.rank() == 2 ||
          left.sizes()[1] * left.sizes()[2] * right.sizes()[2] >= fewest_batched_products);
}

constexpr auto add_product = [](const Tensor& result, const Tensor& addend, const Tensor& left,
                                const Tensor& right, const Value& beta, const Value& alpha) {
  compute({.result = result,
           .left = left,
           .right = right,
           .addend = &addend,
           .beta = beta,
           .alpha = alpha,
           .zero_alpha_skips = result.numel() > 0 && goes_to_blas(left, right)});
};

constexpr auto linear = [](const Tensor& result, const Tensor& input, const Tensor& weight,
                           const std::optional<Tensor>& bias) {
  compute({.result = result,
           .left = input,
           .right = weight,
           .addend = bias ? &*bias : nullptr,
           .is_right_transposed = true});
};

}  // namespace

void define_products(Registry& registry) {
  const auto add = [&](std::string_view schema, auto shape, auto fill) {
    registry.add(opaque_into(schema, shape, fill, is_product));
  };
  add("aten::matmul(Tensor self, Tensor other) -> Tensor", matmul_layout, matmul);
  add("aten::dot(Tensor self, Tensor tensor) -> Tensor", layout_for_ranks(1, 1), matmul);
  add("aten::mv(Tensor self, Tensor vec) -> Tensor", layout_for_ranks(2, 1), matmul);
  add("aten::mm(Tensor self, Tensor mat2) -> Tensor", layout_for_ranks(2, 2), matmul);
  add("aten::bmm(Tensor self, Tensor mat2) -> Tensor", layout_for_ranks(3, 3), matmul);
  add("aten::addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> "
      "Tensor",
      addend_layout_for_rank(2), add_product);
  add("aten::baddbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) "
      "-> Tensor",
      addend_layout_for_rank(3), add_product);
  add("aten::linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor", linear_layout,
      linear);
}

}  // namespace relight
