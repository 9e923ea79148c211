// Kernels with inner loops, in every style, against the same loops in plain C++.

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include <gmock/gmock.h>

#include "tests/codegen/draft.h"
#include "tests/codegen/runner.h"

namespace relight {
namespace {

constexpr DType float32 = DType::float32;
constexpr double infinity = std::numeric_limits<double>::infinity();

class Loops : public testing::TestWithParam<Style> {
 protected:
  /// A matrix whose rows are the points of one axis, and whose columns those of loop 0. It is laid
  /// out so that the vectors are dense.
  struct Matrix {
    int64_t rows;
    int64_t columns;
    bool is_row_major = GetParam().vectorizes_loops;

    int64_t size() const { return rows * columns; }
    int64_t at(int64_t row, int64_t column) const {
      return is_row_major ? row * columns + column : column * rows + row;
    }
    Draft::Place place() const { return {{at(1, 0)}, 0, {at(0, 1)}}; }
    void start(Draft& draft) const { draft.loop({columns}); }
  };

  /// Long along the vectors, and short across them.
  static Matrix with_vector_extent(int64_t extent) {
    return GetParam().vectorizes_loops ? Matrix{3, extent} : Matrix{extent, 11};
  }

  const Draft::Place for_each_row_ = {{1}};
};

TEST_P(Loops, SpareLanesJoinNoReduction) {
  for (const int64_t extent : {1, 3, 8, 21, 32, 75}) {
    const Matrix matrix = with_vector_extent(extent);
    const Array x(float32, matrix.size(), [](int64_t index) { return index % 7 + 1; });
    const Array sums(float32, matrix.rows);
    const Array least(float32, matrix.rows);
    Draft draft(GetParam(), {matrix.rows});
    matrix.start(draft);
    const Expr element = draft.read(x, matrix.place());
    draft.write(sums, for_each_row_, draft.sum(0, element + 1));
    draft.write(least, for_each_row_, draft.reduce(0, element, Primitive::minimum, infinity));
    draft.run();

    for (int64_t row = 0; row < matrix.rows; ++row) {
      double sum = 0;
      double minimum = infinity;
      for (int64_t column = 0; column < matrix.columns; ++column) {
        sum += x[matrix.at(row, column)] + 1;
        minimum = std::min(minimum, x[matrix.at(row, column)]);
      }
      ASSERT_EQ(sums[row], sum) << extent;
      ASSERT_EQ(least[row], minimum) << extent;
    }
  }
}

TEST_P(Loops, AnEmptyLoopReadsNothingAndGivesTheInitialValue) {
  for (const Draft::Numbers& extents : {Draft::Numbers{0, 5}, Draft::Numbers{5, 0}}) {
    const Array nothing(float32, 0);
    const Array untouched(float32, 0);
    const Array sums(float32, 3);
    const Array most(float32, 3);
    Draft draft(GetParam(), {3});
    const uint32_t loop = draft.loop(extents);
    const Expr term = draft.read(nothing, {{0}, loop, {0, 0}}) *
                      draft.read(nothing, {{0}, loop, {1, 0}}) *
                      draft.read(nothing, {{1}, loop, {5, 1}});
    draft.write(sums, for_each_row_, draft.sum(loop, term));
    draft.write(most, for_each_row_, draft.reduce(loop, term, Primitive::maximum, -infinity));
    draft.write(untouched, {{25}, loop, {5, 1}}, term);
    draft.run();
    EXPECT_EQ(sums[2], 0);
    EXPECT_EQ(most[2], -infinity);
  }
}

TEST_P(Loops, ANanWinsAMinimumAndAMaximumFromAnyColumn) {
  const Matrix matrix = {46, 45};
  const Array x = Array::random(matrix.size(), 1);
  for (int64_t column = 0; column < matrix.columns; ++column) x.set(matrix.at(column, column), NAN);
  const Array least(float32, matrix.rows);
  const Array most(float32, matrix.rows);
  Draft draft(GetParam(), {matrix.rows});
  matrix.start(draft);
  const Expr element = draft.read(x, matrix.place());
  draft.write(least, for_each_row_, draft.reduce(0, element, Primitive::minimum, infinity));
  draft.write(most, for_each_row_, draft.reduce(0, element, Primitive::maximum, -infinity));
  draft.run();
  for (int64_t row = 0; row < matrix.rows; ++row) {
    EXPECT_EQ(std::isnan(least[row]), row < matrix.columns);
    EXPECT_EQ(std::isnan(most[row]), row < matrix.columns);
  }
}

TEST_P(Loops, ReducesIntegersAndBools) {
  const Matrix matrix = with_vector_extent(37);
  const Array x(DType::int32, matrix.size(), [](int64_t index) { return index * 37 % 101 - 110; });
  const Array sums(DType::int64, matrix.rows);
  const Array most(DType::int32, matrix.rows);
  const Array all(DType::boolean, matrix.rows);
  Draft draft(GetParam(), {matrix.rows});
  matrix.start(draft);
  const Expr element = draft.read(x, matrix.place());
  draft.write(sums, for_each_row_, draft.sum(0, cast(element, DType::int64) * 0x1p30));
  draft.write(most, for_each_row_, draft.reduce(0, element, Primitive::maximum, -0x1p31));
  draft.write(all, for_each_row_, draft.reduce(0, element < -11, Primitive::bit_and, 1));
  draft.run();

  for (int64_t row = 0; row < matrix.rows; ++row) {
    double sum = 0;
    double maximum = -infinity;
    for (int64_t column = 0; column < matrix.columns; ++column) {
      sum += x[matrix.at(row, column)] * 0x1p30;
      maximum = std::max(maximum, x[matrix.at(row, column)]);
    }
    EXPECT_EQ(sums[row], sum);
    EXPECT_EQ(most[row], maximum);
    EXPECT_EQ(all[row], maximum < -11);
  }
}

TEST_P(Loops, ComputesASoftmaxInPlace) {
  for (const Matrix& matrix : {with_vector_extent(77), Matrix{2, 20'001}}) {
    const Array x = Array::random(matrix.size(), 2);
    const Array before = Array::random(matrix.size(), 2);
    Draft draft(GetParam(), {matrix.rows});
    matrix.start(draft);
    const Expr score = draft.read(x, matrix.place()) / 0.25;
    const Expr weight = exp(score - draft.reduce(0, score, Primitive::maximum, -infinity));
    draft.write(x, matrix.place(), weight / draft.sum(0, weight));
    draft.run();

    for (int64_t row = 0; row < matrix.rows; ++row) {
      const auto growth = [&](int64_t column) {
        return std::exp(4 * before[matrix.at(row, column)]);
      };
      double sum = 0;
      for (int64_t column = 0; column < matrix.columns; ++column) sum += growth(column);
      for (int64_t column = 0; column < matrix.columns; ++column) {
        ASSERT_NEAR(x[matrix.at(row, column)] * sum / growth(column), 1, 3e-6);
      }
    }
  }
}

TEST_P(Loops, NormalizesOverTwoExtentsWithGapsBetweenRows) {
  constexpr int64_t groups = 5;
  constexpr int64_t channels = 3;
  constexpr int64_t length = 19;
  const Array x = Array::random(groups * channels * (length + 1), 3, DType::float64);
  const Array gain = Array::random(channels, 4, DType::float64);
  const Array y(DType::float64, groups * channels * length);
  Draft draft(GetParam(), {groups});
  const uint32_t loop = draft.loop({channels, length});
  const Expr element = tanh(draft.read(x, {{channels * (length + 1)}, loop, {length + 1, 1}}));
  const Expr centered = element - draft.sum(loop, element) / (channels * length);
  const Expr norm = sqrt(draft.dot(loop, centered, centered));
  draft.write(y, {{channels * length}, loop, {length, 1}},
              centered / norm * draft.read(gain, {{0}, loop, {1, 0}}));
  if (!can_compile(draft.kernel().body)) GTEST_SKIP() << "needs the CUDA toolkit";
  draft.run();

  constexpr int64_t size = channels * length;
  for (int64_t group = 0; group < groups; ++group) {
    const auto at = [&](int64_t point) {
      return std::tanh(x[(group * channels + point / length) * (length + 1) + point % length]);
    };
    double mean = 0;
    double squares = 0;
    for (int64_t point = 0; point < size; ++point) mean += at(point) / size;
    for (int64_t point = 0; point < size; ++point) squares += std::pow(at(point) - mean, 2);
    for (int64_t point = 0; point < size; ++point) {
      ASSERT_NEAR(y[group * size + point],
                  (at(point) - mean) / std::sqrt(squares) * gain[point / length], 1e-13);
    }
  }
}

TEST_P(Loops, AddsProductsFromLoopsOfDifferentLengths) {
  constexpr int64_t columns = 24;
  for (const auto [first, second] : {std::pair<int64_t, int64_t>{3, 13}, {64, 2500}}) {
    const int64_t depth = first + second;
    const Array x = Array::random(2 * depth, 5);
    const Array weights = Array::random(depth * columns, 6);
    const Array y(float32, 2 * columns);
    Draft draft(GetParam(), {2, columns});
    const auto product = [&](int64_t extent, int64_t start) {
      const uint32_t loop = draft.loop({extent});
      const Expr any = draft.read(x, {{0, 0}});
      const auto number = [&](int64_t value) { return literal(cast(any, DType::int64), value); };
      const Expr term = draft.read(x, {{depth, 0}, loop, {1}}, number(start));
      return draft.dot(loop, term,
                       draft.read(weights, {{0, 1}, loop, {columns}}, number(start * columns)));
    };
    const Expr head = product(first, 0);
    draft.write(y, {{columns, 1}}, head + product(second, first));
    draft.run();

    for (int64_t index = 0; index < 2 * columns; ++index) {
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k) {
        sum += x[index / columns * depth + k] * weights[k * columns + index % columns];
      }
      ASSERT_NEAR(y[index], sum, 1e-7 * depth + 2e-6);
    }
  }
}

TEST_P(Loops, UsesAReductionOfOuterAxesAndOneOfAnInvariantTerm) {
  const Array x(float32, int64_t{2} * 41, [](int64_t index) { return index; });
  const Array scale(float32, 13, [](int64_t index) { return index + 1; });
  const Array y(float32, int64_t{2} * 13);
  Draft draft(GetParam(), {2, 13});
  const uint32_t row = draft.loop({41});
  const uint32_t repeat = draft.loop({2, 7});
  const Expr total = draft.sum(row, draft.read(x, {{41, 0}, row, {1}}));
  draft.write(y, {{13, 1}}, draft.sum(repeat, total * draft.read(scale, {{0, 1}})));
  draft.run();
  for (int64_t column = 0; column < 13; ++column) {
    EXPECT_EQ(y[column], 14 * 820 * scale[column]);
    EXPECT_EQ(y[13 + column], 14 * (820 + 41 * 41) * scale[column]);
  }
}

TEST_P(Loops, SumsMillionsOfTermsAccurately) {
  const Array x(float32, 1003, [](int64_t) { return 0.1; });
  for (const Draft::Numbers& extents :
       {Draft::Numbers{3001, 1001}, Draft::Numbers{1'000'003, 3}, Draft::Numbers{1, 3'000'001}}) {
    const Array sums(float32, 2);
    Draft draft(GetParam(), {2});
    const uint32_t loop = draft.loop(extents);
    const int64_t stride = extents[1] < 1003 ? 1 : 0;
    draft.write(sums, for_each_row_, draft.sum(loop, draft.read(x, {{1}, loop, {0, stride}})));
    draft.run();
    EXPECT_NEAR(sums[1] / (x[0] * extents[0] * extents[1]), 1, 5e-6);
  }
}

// A spare lane would look up element -1'000'000'000.
TEST_P(Loops, LooksUpRowsAndElements) {
  constexpr double bias = 1e9;
  const Matrix matrix = {13, 21};
  const Array table = Array::random(50 * matrix.columns, 7);
  const Array rows(DType::int64, matrix.rows, [](int64_t row) { return row * 17 % 50; });
  const Array picks(DType::int64, matrix.size(), [&](int64_t at) { return at * 29 % 997 + bias; });
  const Array y(float32, matrix.size());
  Draft draft(GetParam(), {matrix.rows});
  matrix.start(draft);
  const Expr embedded =
      draft.read(table, {{0}, 0, {1}}, draft.read(rows, for_each_row_) * matrix.columns);
  const Expr picked = draft.read(table, {{0}, 0, {0}}, draft.read(picks, matrix.place()) - bias);
  draft.write(y, matrix.place(), embedded + picked);
  draft.run();

  for (int64_t row = 0; row < matrix.rows; ++row) {
    for (int64_t column = 0; column < matrix.columns; ++column) {
      const int64_t at = matrix.at(row, column);
      const double sum = table[rows[row] * matrix.columns + column] + table[picks[at] - bias];
      ASSERT_EQ(y[at], static_cast<float>(sum));
    }
  }
}

TEST_P(Loops, SwapsTwoArraysInPlace) {
  constexpr int64_t size = 203;
  const Array a(float32, size, [](int64_t index) { return index; });
  const Array b(float32, size, [](int64_t index) { return -index; });
  Draft draft(GetParam(), {size});
  const Expr old_a = draft.read(a, for_each_row_);
  const Expr old_b = draft.read(b, for_each_row_);
  draft.write(a, for_each_row_, old_b);
  draft.write(b, for_each_row_, old_a + 1);
  draft.run();
  for (int64_t index = 0; index < size; ++index) {
    ASSERT_EQ(a[index], -index);
    ASSERT_EQ(b[index], index + 1);
  }
}

INSTANTIATE_TEST_SUITE_P(Style, Loops, testing::ValuesIn(Style::all()),
                         [](const auto& test) { return test.param.name(); });

}  // namespace
}  // namespace relight
