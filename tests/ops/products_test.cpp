#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <vector>

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "runtime/ops/products/gemm.h"
#include "runtime/support/thread_pool.h"

namespace relight {
namespace {

/// Small integers, on which products are exact, in rows or in columns, with or without gaps.
template <class T>
struct RandomMatrix {
  RandomMatrix(std::mt19937& dice, int64_t rows, int64_t columns) {
    const int64_t step = dice() % 4 == 0 ? 2 : 1;
    elements.resize(rows * columns * step);
    for (T& element : elements) element = static_cast<T>(dice() % 7) - 3;
    matrix = dice() % 2 == 0 ? Matrix<T>{elements.data(), rows, columns, columns * step, step}
                             : Matrix<T>{elements.data(), rows, columns, step, rows * step};
  }

  std::vector<T> elements;
  Matrix<T> matrix{};
};

template <class T>
void compare_with_plain_loops(std::mt19937& dice) {
  const auto size = [&](uint32_t most) -> int64_t {
    return 1 + dice() % std::array{2U, 14U, 40U, most}[dice() % 4];
  };
  const int64_t rows = size(90);
  const int64_t columns = size(300);
  const int64_t depth = size(700);
  const RandomMatrix<T> left(dice, rows, depth);
  const RandomMatrix<T> right(dice, depth, columns);
  const RandomMatrix<T> result(dice, rows, columns);
  const auto beta = static_cast<T>(dice() % 3);
  std::vector<T> expected = result.elements;
  Matrix<T> sums = result.matrix;
  sums.data = expected.data();
  for (int64_t index = 0; index < rows * columns; ++index) {
    T& sum = sums.at(index / columns, index % columns);
    sum *= beta;
    for (int64_t term = 0; term < depth; ++term)
      sum += 2 * left.matrix.at(index / columns, term) * right.matrix.at(term, index % columns);
  }
  gemm<T>(result.matrix, left.matrix, right.matrix, 2, beta);
  EXPECT_TRUE(result.elements == expected) << rows << "x" << columns << "x" << depth;
}

TEST(Gemm, AgreesWithPlainLoopsOnAnySizesAndOrdersWithEachInstructionSet) {
  ThreadPool pool(3);
  const ThreadPool::Scope threads(&pool);
  std::mt19937 dice(1);
  for (const int64_t disabled : std::array<int64_t, 3>{HWY_AVX3 | HWY_AVX2, HWY_AVX3, 0}) {
    hwy::DisableTargets(disabled);
    for (int trial = 0; trial < 120; ++trial) {
      compare_with_plain_loops<float>(dice);
      compare_with_plain_loops<double>(dice);
    }
  }
}

TEST(Gemm, GivesEqualColumnsEqualResults) {
  constexpr int64_t depth = 512;
  constexpr int64_t columns = 43;
  std::vector<float> row(depth);
  std::vector<float> weights(depth * columns);
  for (int64_t term = 0; term < depth; ++term) {
    row[term] = std::sin(static_cast<float>(term));
    std::fill_n(&weights[term * columns], columns, std::cos(static_cast<float>(term * term)));
  }
  std::vector<float> sums(columns);
  gemm<float>({sums.data(), 1, columns, columns, 1}, {row.data(), 1, depth, depth, 1},
              {weights.data(), depth, columns, columns, 1}, 1, 0);
  EXPECT_EQ(sums, std::vector(columns, sums.front()));
}

TEST(Gemm, KeepsItsDigitsOverManyTerms) {
  constexpr int64_t depth = 200'001;
  constexpr int64_t side = 3;
  constexpr float term = 100.3F;
  std::vector<float> ones(side * depth, 1);
  std::vector<float> terms(side * depth, term);
  for (int choices = 0; choices < 8; ++choices) {
    const int64_t rows = (choices & 1) != 0 ? side : 1;
    const int64_t columns = (choices & 2) != 0 ? side : 1;
    const Matrix<float> right = (choices & 4) != 0
                                    ? Matrix<float>{terms.data(), depth, columns, columns, 1}
                                    : Matrix<float>{terms.data(), depth, columns, 1, depth};
    std::vector<float> sums(rows * columns, 1e6F);
    gemm<float>({sums.data(), rows, columns, columns, 1}, {ones.data(), rows, depth, depth, 1},
                right, 2, 3);
    const double expected = 2.0 * depth * term + 3e6;
    for (const float sum : sums) EXPECT_NEAR(sum, expected, 1e-5 * expected) << choices;
  }
}

}  // namespace
}  // namespace relight
