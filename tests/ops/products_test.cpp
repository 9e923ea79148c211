#include <random>
#include <vector>

#include <gtest/gtest.h>

#include "runtime/ops/products/tiled_gemm.h"
#include "runtime/support/thread_pool.h"

namespace relight {
namespace {

/// Small integers, on which products are exact, in rows or in columns.
struct RandomMatrix {
  RandomMatrix(std::mt19937& dice, int64_t rows, int64_t columns) : elements(rows * columns) {
    for (float& element : elements) element = static_cast<float>(dice() % 7) - 3;
    matrix = dice() % 2 == 0 ? Matrix<float>{elements.data(), rows, columns, columns, 1}
                             : Matrix<float>{elements.data(), rows, columns, 1, rows};
  }

  std::vector<float> elements;
  Matrix<float> matrix{};
};

TEST(TiledGemm, AgreesWithPlainLoopsOnAnySizesAndOrders) {
  ThreadPool pool(3);
  const ThreadPool::Scope threads(&pool);
  std::mt19937 dice(1);
  for (int trial = 0; trial < 16; ++trial) {
    const int64_t rows = 1 + dice() % 90;
    const int64_t columns = 1 + dice() % 150;
    const int64_t depth = 1 + dice() % 700;
    const RandomMatrix left(dice, rows, depth);
    const RandomMatrix right(dice, depth, columns);
    const RandomMatrix result(dice, rows, columns);
    const auto beta = static_cast<float>(trial % 3);
    std::vector<float> expected = result.elements;
    Matrix<float> sums = result.matrix;
    sums.data = expected.data();
    for (int64_t index = 0; index < rows * columns; ++index) {
      float& sum = sums.at(index / columns, index % columns);
      sum *= beta;
      for (int64_t term = 0; term < depth; ++term)
        sum += 2 * left.matrix.at(index / columns, term) * right.matrix.at(term, index % columns);
    }
    tiled_gemm(result.matrix, left.matrix, right.matrix, 2, beta);
    EXPECT_TRUE(result.elements == expected) << rows << "x" << columns << "x" << depth;
  }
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
