// Small linear systems in one step, where a chain of factorizations would be mostly overhead.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "runtime/operator/define.h"
#include "runtime/ops/linalg/families.h"
#include "runtime/support/error.h"
#include "runtime/support/thread_pool.h"

namespace relight {
namespace {

/// The most equations, and the most right-hand sides.
constexpr int64_t largest_order = 16;
constexpr int64_t steps_per_task = int64_t{1} << 15;

/// The rows of A with those of B behind them.
using System = std::array<std::array<double, 2 * largest_order>, largest_order>;

/// Gaussian elimination with partial pivoting, which leaves X in place of B. Returns false if a
/// pivot is zero.
bool eliminate(System& rows, int64_t order, int64_t width) {
  for (int64_t step = 0; step < order; ++step) {
    int64_t pivot = step;
    for (int64_t row = step + 1; row < order; ++row) {
      if (std::abs(rows[row][step]) > std::abs(rows[pivot][step])) pivot = row;
    }
    if (rows[pivot][step] == 0) return false;
    if (pivot != step)
      std::swap_ranges(&rows[step][step], rows[step].data() + width, &rows[pivot][step]);
    for (int64_t row = step + 1; row < order; ++row) {
      const double factor = rows[row][step] / rows[step][step];
      for (int64_t column = step + 1; column < width; ++column)
        rows[row][column] -= factor * rows[step][column];
    }
  }
  for (int64_t step = order; step-- > 0;) {
    for (int64_t column = order; column < width; ++column) {
      const double solved = rows[step][column] /= rows[step][step];
      for (int64_t row = 0; row < step; ++row) rows[row][column] -= rows[row][step] * solved;
    }
  }
  return true;
}

/// Whether `b`, if there is one, has as many small matrices as `a` has, and these are square.
constexpr auto is_small_system = []<class Size>(const LayoutOf<Size>& a,
                                                const std::optional<LayoutOf<Size>>& b) {
  const LayoutOf<Size>& sides = b ? *b : a;
  return a.rank() >= 2 && sides.rank() == a.rank() && sides.dtype == a.dtype &&
         (a.dtype == DType::float32 || a.dtype == DType::float64) &&
         a.sizes.back() == a.sizes[a.rank() - 2] && a.sizes.back() <= largest_order &&
         sides.sizes.back() <= largest_order &&
         std::equal(a.sizes.begin(), a.sizes.end() - 1, sides.sizes.begin());
};

/// The solutions lie by columns, as PyTorch's do.
constexpr auto solution_layout = []<class Size>(const LayoutOf<Size>& a,
                                                const std::optional<LayoutOf<Size>>& b) {
  check(is_small_system(a, b), "expected small linear systems");
  DimOrder by_columns(a.rank());
  std::iota(by_columns.begin(), by_columns.end(), 0);
  std::swap(by_columns[a.rank() - 2], by_columns.back());
  return dense_layout(a.dtype, (b ? *b : a).sizes, by_columns);
};

/// One of the matrices of a tensor, which are numbered in row-major order.
template <class T>
class MatrixIn {
 public:
  MatrixIn(const Tensor& tensor, int64_t number)
      : first_(tensor.data<T>()),
        row_stride_(tensor.strides()[tensor.rank() - 2]),
        column_stride_(tensor.strides().back()) {
    for (int64_t dim = tensor.rank() - 2; dim-- > 0; number /= tensor.sizes()[dim])
      first_ += number % tensor.sizes()[dim] * tensor.strides()[dim];
  }

  T& operator()(int64_t row, int64_t column) const {
    return first_[row * row_stride_ + column * column_stride_];
  }

 private:
  T* first_;
  int64_t row_stride_;
  int64_t column_stride_;
};

template <class T>
bool solve_one(const Tensor& result, const Tensor& a, const std::optional<Tensor>& b,
               int64_t number) {
  const int64_t order = a.sizes().back();
  const int64_t sides = result.sizes().back();
  const MatrixIn<T> left(a, number);
  const MatrixIn<T> right(b ? *b : a, number);
  System rows;
  for (int64_t row = 0; row < order; ++row) {
    for (int64_t column = 0; column < order; ++column) rows[row][column] = left(row, column);
    for (int64_t side = 0; side < sides; ++side)
      rows[row][order + side] = b ? right(row, side) : T(row == side);
  }
  if (!eliminate(rows, order, order + sides)) return false;
  const MatrixIn<T> solution(result, number);
  for (int64_t row = 0; row < order; ++row) {
    for (int64_t side = 0; side < sides; ++side)
      solution(row, side) = static_cast<T>(rows[row][order + side]);
  }
  return true;
}

constexpr auto solve = [](const Tensor& result, const Tensor& a, const std::optional<Tensor>& b) {
  const int64_t order = a.sizes().back();
  if (order == 0) return;
  const auto solve_matrix = a.dtype() == DType::float32 ? solve_one<float> : solve_one<double>;
  const int64_t steps = order * order * (order + result.sizes().back());
  parallel_for(a.numel() / (order * order), steps_per_task / steps + 1,
               [&](int64_t begin, int64_t end) {
                 for (int64_t number = begin; number < end; ++number) {
                   check(solve_matrix(result, a, b, number),
                         "linalg.{}: the input matrix is singular", b ? "solve" : "inv");
                 }
               });
};

}  // namespace

void define_small_systems(Registry& registry) {
  registry.add(query("relight::is_small_system(Tensor A, Tensor? B=None) -> bool", is_small_system,
                     never_fails));
  // Without B, it gives the inverse.
  registry.add(opaque_into("relight::solve_small(Tensor A, Tensor? B=None) -> Tensor",
                           solution_layout, solve, {.checks_elements = true}));
}

}  // namespace relight
