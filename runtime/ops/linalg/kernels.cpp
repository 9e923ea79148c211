// Factorizations of batches of matrices. Whatever real dtype they take, they give float64, and lay
// matrices out by columns as PyTorch does.

#include <algorithm>
#include <numeric>

#include "runtime/operator/define.h"
#include "runtime/ops/linalg/dense.h"
#include "runtime/ops/linalg/families.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

template <class Size>
void check_matrices(const LayoutOf<Size>& self, bool must_be_square) {
  check(self.rank() >= 2, "expected matrices, but the tensor has {} dimensions", self.rank());
  const Size& rows = self.sizes[self.rank() - 2];
  check(!must_be_square || rows == self.sizes.back(),
        "expected square matrices, but they are {} by {}", hint(rows), hint(self.sizes.back()));
}

Sizes batch_sizes(const Tensor& matrices) {
  check_matrices(matrices.layout(), false);
  return {matrices.sizes().begin(), matrices.sizes().end() - 2};
}

Sizes extended(Sizes batch, std::initializer_list<int64_t> sizes) {
  batch.insert(batch.end(), sizes);
  return batch;
}

Tensor zeros(Layout layout) {
  Tensor tensor = Tensor::empty(std::move(layout));
  std::fill_n(tensor.bytes(), tensor.storage()->size(), std::byte{0});
  return tensor;
}

Tensor zeros(DType dtype, Sizes sizes) { return zeros(contiguous_layout(dtype, std::move(sizes))); }

template <class Size>
LayoutOf<Size> by_columns(const SizesOf<Size>& sizes) {
  DimOrder order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[sizes.size() - 2], order.back());
  return dense_layout(DType::float64, sizes, order);
}

template <class Size>
SizesOf<Size> without_last(const SizesOf<Size>& sizes, int count) {
  return {sizes.begin(), sizes.end() - count};
}

/// A fresh tensor, seen as a row of matrices.
struct Matrices {
  /// Identity matrices, which are the orthogonal factors of an empty one.
  Matrices(const Sizes& batch, int64_t row_count, int64_t column_count)
      : rows(row_count), columns(column_count), tensor(zeros(layout_for(batch))) {
    for (int64_t index = 0; index < count(); ++index) {
      for (int64_t step = 0; step < order(); ++step) (*this)[index](step, step) = 1;
    }
  }

  /// A copy, broadcast to the batch.
  Matrices(const Sizes& batch, const Tensor& source)
      : rows(source.sizes()[source.rank() - 2]),
        columns(source.sizes().back()),
        tensor(Tensor::empty(layout_for(batch))) {
    copy_elements(tensor, source);
  }

  /// Empty matrices do not count, as there is nothing to do for them.
  int64_t count() const { return order() == 0 ? 0 : tensor.numel() / rows / columns; }
  int64_t order() const { return std::min(rows, columns); }

  dense::Matrix operator[](int64_t index) const {
    return {tensor.data<double>() + index * rows * columns, rows, columns};
  }

  Layout layout_for(const Sizes& batch) const {
    return by_columns<int64_t>(extended(batch, {rows, columns}));
  }

  int64_t rows;
  int64_t columns;
  Tensor tensor;
};

/// Gives the factors in one matrix, the pivots, and where from 1 a pivot was first zero, or else 0.
constexpr auto lu = [](const Tensor& self) {
  const Sizes batch = batch_sizes(self);
  const Matrices a(batch, self);
  const Tensor pivots = zeros(DType::int32, extended(batch, {a.order()}));
  const Tensor info = zeros(DType::int32, batch);
  for (int64_t index = 0; index < a.count(); ++index) {
    dense::factor_lu(a[index], pivots.data<int32_t>() + index * a.order());
    for (auto step = static_cast<int32_t>(a.order()); step > 0; --step) {
      if (a[index](step - 1, step - 1) == 0) info.data<int32_t>()[index] = step;
    }
  }
  return std::tuple(a.tensor, pivots, info);
};

/// Gives each of the `rows` of LU the row of the factored matrix that the swaps brought there.
constexpr auto row_origins = [](const Tensor& pivots, int64_t rows) {
  check(pivots.rank() > 0 && pivots.sizes().back() <= rows, "there are more pivots than rows");
  const int64_t steps = pivots.sizes().back();
  const Tensor swaps = contiguous(converted(pivots, DType::int64));
  Sizes sizes = pivots.sizes();
  sizes.back() = rows;
  Tensor origins = Tensor::empty(DType::int64, sizes);
  for (int64_t index = 0; index * rows < origins.numel(); ++index) {
    int64_t* origin = origins.data<int64_t>() + index * rows;
    std::iota(origin, origin + rows, 0);
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t pivot = swaps.data<int64_t>()[index * steps + step];
      check(pivot >= 1 && pivot <= rows, "a pivot is {}, but must be from 1 to {}", pivot, rows);
      std::swap(origin[step], origin[pivot - 1]);
    }
  }
  return origins;
};

constexpr auto solve_triangular = [](const Tensor& self, const Tensor& other, bool is_upper,
                                     bool has_unit_diagonal) {
  check_matrices(self.layout(), true);
  const Sizes batch = broadcast_sizes(batch_sizes(self), batch_sizes(other));
  const Matrices a(batch, self);
  const Matrices b(batch, other);
  check(a.rows == b.rows, "a system has {} equations, but {} right-hand values", a.rows, b.rows);
  for (int64_t index = 0; index < b.count(); ++index) {
    dense::solve_triangular(a[index], b[index], is_upper, has_unit_diagonal);
  }
  return b.tensor;
};

constexpr auto cholesky = [](const Tensor& self) {
  check_matrices(self.layout(), true);
  const Sizes batch = batch_sizes(self);
  const Matrices a(batch, self);
  const Tensor info = zeros(DType::int32, batch);
  for (int64_t index = 0; index < a.count(); ++index) {
    info.data<int32_t>()[index] = dense::factor_cholesky(a[index]);
  }
  return std::tuple(a.tensor, info);
};

constexpr auto qr = [](const Tensor& self, bool is_complete) {
  const Sizes batch = batch_sizes(self);
  const Matrices a(batch, self);
  const Matrices q(batch, a.rows, is_complete ? a.rows : a.order());
  const Matrices r(batch, q.columns, a.columns);
  for (int64_t index = 0; index < a.count(); ++index) {
    dense::factor_qr(a[index], q[index], r[index]);
  }
  return std::tuple(q.tensor, r.tensor);
};

/// Gives U, the singular values and V.
constexpr auto svd = [](const Tensor& self, bool is_full, bool wants_vectors) {
  const Sizes batch = batch_sizes(self);
  const Matrices a(batch, self);
  const auto vectors = [&](int64_t length) {
    const int64_t count = is_full ? length : a.order();
    return Matrices(batch, length, wants_vectors ? count : 0);
  };
  const Matrices u = vectors(a.rows);
  const Matrices v = vectors(a.columns);
  const Tensor values = zeros(DType::float64, extended(batch, {a.order()}));
  for (int64_t index = 0; index < a.count(); ++index) {
    check(
        dense::factor_svd(a[index], u[index], values.data<double>() + index * a.order(), v[index]),
        "a singular value decomposition failed, as a matrix has values that are not finite");
  }
  return std::tuple(u.tensor, values, v.tensor);
};

constexpr auto eigh = [](const Tensor& self) {
  check_matrices(self.layout(), true);
  const Sizes batch = batch_sizes(self);
  const Matrices a(batch, self);
  const Tensor values = zeros(DType::float64, extended(batch, {a.order()}));
  for (int64_t index = 0; index < a.count(); ++index) {
    check(dense::factor_symmetric(a[index], values.data<double>() + index * a.order()),
          "an eigendecomposition failed to converge");
  }
  return std::tuple(values, a.tensor);
};

// With these shape functions, the gradient of a determinant or a solution stays in compiled code.

constexpr auto lu_layouts = []<class Size>(const LayoutOf<Size>& self) {
  check_matrices(self, false);
  SizesOf<Size> steps = without_last<Size>(self.sizes, 1);
  steps.back() = std::min(steps.back(), self.sizes.back());
  return std::tuple(by_columns<Size>(self.sizes), contiguous_layout(DType::int32, steps),
                    contiguous_layout(DType::int32, without_last<Size>(self.sizes, 2)));
};

constexpr auto origins_layout = []<class Size>(const LayoutOf<Size>& pivots, const Size& rows) {
  check(pivots.rank() > 0 && pivots.sizes.back() <= rows, "there are more pivots than rows");
  SizesOf<Size> sizes = pivots.sizes;
  sizes.back() = rows;
  return contiguous_layout(DType::int64, sizes);
};

constexpr auto solution_layout = []<class Size>(const LayoutOf<Size>& self,
                                                const LayoutOf<Size>& other) {
  check_matrices(self, true);
  check_matrices(other, false);
  const Size& rows = other.sizes[other.rank() - 2];
  check(rows == self.sizes.back(), "a system has {} equations, but {} right-hand values",
        hint(self.sizes.back()), hint(rows));
  SizesOf<Size> sizes =
      broadcast_sizes(without_last<Size>(self.sizes, 2), without_last<Size>(other.sizes, 2));
  sizes.insert(sizes.end(), {rows, other.sizes.back()});
  return by_columns<Size>(sizes);
};

constexpr auto cholesky_layouts = []<class Size>(const LayoutOf<Size>& self) {
  check_matrices(self, true);
  return std::tuple(by_columns<Size>(self.sizes),
                    contiguous_layout(DType::int32, without_last<Size>(self.sizes, 2)));
};

}  // namespace

void define_factorization_kernels(Registry& registry) {
  // The dtype of the results, for matrices that linear algebra accepts.
  registry.add(query("relight::matrix_dtype(Tensor self, bool square=False) -> int",
                     []<class Size>(const LayoutOf<Size>& self, bool must_be_square) {
                       check_matrices(self, must_be_square);
                       check(self.dtype == DType::float32 || self.dtype == DType::float64,
                             "relight has linear algebra for float32 and float64, but not for {}",
                             dtype_name(self.dtype));
                       return self.dtype;
                     }));
  registry.add(opaque("relight::lu(Tensor self) -> (Tensor, Tensor, Tensor)", lu, lu_layouts));
  registry.add(opaque("relight::row_origins(Tensor pivots, int rows) -> Tensor", row_origins,
                      origins_layout, {.checks_elements = true}));
  registry.add(opaque(
      "relight::solve_triangular(Tensor self, Tensor other, bool upper, bool unit) -> Tensor",
      solve_triangular, solution_layout));
  registry.add(
      opaque("relight::cholesky(Tensor self) -> (Tensor, Tensor)", cholesky, cholesky_layouts));
  registry.add(opaque("relight::qr(Tensor self, bool complete) -> (Tensor, Tensor)", qr));
  registry.add(opaque(
      "relight::svd(Tensor self, bool full, bool vectors) -> (Tensor, Tensor, Tensor)", svd));
  registry.add(opaque("relight::eigh(Tensor self) -> (Tensor, Tensor)", eigh));
}

}  // namespace relight
