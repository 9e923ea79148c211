#include "runtime/ops/gemm.h"

#include <algorithm>
#include <limits>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include "runtime/thread_pool.h"

namespace relight {
namespace {

/// Small integers, so that every order of summation is exact.
template <class T>
Matrix<T> random_matrix(std::mt19937& random, std::vector<T>& buffer, int64_t rows,
                        int64_t columns) {
  const std::pair<int64_t, int64_t> strides[] = {
      {columns, 1}, {1, rows}, {columns + 3, 1}, {2 * columns, 2}, {0, 1}, {1, 0}, {1, 1}, {0, 0}};
  const auto [row_stride, column_stride] = strides[random() % std::size(strides)];
  buffer.resize(rows * row_stride + columns * column_stride + 1);
  std::ranges::generate(buffer, [&] { return static_cast<T>(random() % 9) - 4; });
  return {buffer.data(), rows, columns, row_stride, column_stride};
}

template <class T>
void expect_product(std::mt19937& random, int64_t rows, int64_t columns, int64_t inner) {
  std::vector<T> left_buffer;
  std::vector<T> right_buffer;
  const Matrix<T> left = random_matrix(random, left_buffer, rows, inner);
  const Matrix<T> right = random_matrix(random, right_buffer, inner, columns);
  const T beta = random() % 2 == 0 ? 0 : 3;
  std::vector<T> buffer(rows * columns, beta == 0 ? std::numeric_limits<T>::quiet_NaN() : 1);
  const Matrix<T> result = {buffer.data(), rows, columns, columns, 1};
  gemm<T>(result, left, right, 2, beta);

  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      T sum = 0;
      for (int64_t index = 0; index < inner; ++index)
        sum += left.at(row, index) * right.at(index, column);
      ASSERT_EQ(result.at(row, column), 2 * sum + beta)
          << rows << " x " << columns << " x " << inner;
    }
  }
}

TEST(Gemm, MatchesTheDefinitionForAnyStridesAndSizes) {
  ThreadPool pool(3);
  const ThreadPool::Scope scope(&pool);
  std::mt19937 random(1);
  constexpr int64_t sizes[] = {0, 1, 1, 2, 7, 20, 49, 300};
  const auto size = [&] { return sizes[random() % std::size(sizes)]; };
  for (int round = 0; round < 200; ++round) {
    const int64_t rows = size();
    const int64_t columns = size();
    const int64_t inner = std::min<int64_t>(size(), rows * columns > 5000 ? 20 : 300);
    (round % 2 == 0 ? expect_product<float> : expect_product<double>)(random, rows, columns, inner);
  }
}

}  // namespace
}  // namespace relight
