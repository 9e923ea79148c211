#include "runtime/shape/sym_int.h"

#include <array>
#include <random>

#include <gtest/gtest.h>

#include "runtime/error.h"
#include "runtime/shape/layout.h"

namespace relight {
namespace {

class Symbols : public testing::Test {
 protected:
  std::string assumed() const {
    std::string text;
    for (const Condition& condition : assumptions.conditions()) text += condition.str() + ";";
    return text;
  }

  SymbolTable table;
  Assumptions assumptions{table};
  const SymInt rows{table.add(5, {.min = 2})};
  const SymInt columns{table.add(3, {.min = 2})};
  const SymInt any{table.add(-4, {})};
};

TEST_F(Symbols, HaveOneFormForEachPolynomial) {
  EXPECT_EQ(((rows + 1) * (rows - 1)).str(), "s0*s0 - 1");
  EXPECT_TRUE(identical(rows * columns + rows, (columns + 1) * rows));
  EXPECT_TRUE((rows - rows + 7).is_constant());
  EXPECT_EQ(floor_div(rows * 8 + 9, 4).str(), "2*s0 + 2");
  EXPECT_EQ(floor_div(rows * columns * 6, columns * 2).str(), "3*s0");
  EXPECT_EQ(floor_div(rows + 7, 4).str(), "floordiv(s0 + 3, 4) + 1");
}

TEST_F(Symbols, ProveWhatTheirBoundsImply) {
  EXPECT_TRUE(rows != 1);
  EXPECT_TRUE(rows < rows + 1);
  EXPECT_TRUE(columns < rows * columns);
  EXPECT_TRUE(rows <= INT64_MAX);
  EXPECT_TRUE(floor_div(rows, 2) >= 1);
  EXPECT_TRUE(2 * floor_div(rows + 1, 2) - 1 <= rows);
  EXPECT_FALSE(provably_at_most(2 * floor_div(rows + 1, 2), rows));
  EXPECT_EQ(assumed(), "");
}

TEST_F(Symbols, DivideByASumThatGoesEvenly) {
  const SymInt padded = columns + 2;
  const auto [quotient, rest] = (3 * rows * padded + 1).split_multiples(padded);
  EXPECT_TRUE(identical(quotient, 3 * rows) && identical(rest, 1));
  EXPECT_TRUE(identical((rows * columns).split_multiples(padded).first, 0));
}

TEST_F(Symbols, AssumeTheRestAsTheHintsHaveIt) {
  EXPECT_TRUE(rows > columns);
  EXPECT_FALSE(rows == 9);
  EXPECT_TRUE(any < 0);
  EXPECT_TRUE(columns < rows);
  EXPECT_EQ(assumed(), "s1 < s0;s0 != 9;s2 < 0;");
}

TEST_F(Symbols, BroadcastWithoutEverStretchingASymbol) {
  EXPECT_TRUE(identical(broadcast_sizes<SymInt>({rows, 1}, {columns}), {rows, columns}));
  EXPECT_EQ(assumed(), "");
  EXPECT_TRUE(identical(broadcast_sizes<SymInt>({rows}, {5}), {5}));
  EXPECT_EQ(assumed(), "s0 == 5;");
  EXPECT_THROW(broadcast_sizes<SymInt>({rows - 4}, {5}), Error);
}

TEST_F(Symbols, AgreeWithPlainArithmeticOnRandomExpressions) {
  std::mt19937 dice(7);
  const auto between = [&](int low, int high) {
    return low + static_cast<int64_t>(dice() % (high - low + 1));
  };
  for (int round = 0; round < 2000; ++round) {
    const std::array values = {between(2, 9), between(2, 9), between(-9, 9)};
    std::vector<std::pair<SymInt, int64_t>> pool = {
        {rows, values[0]}, {columns, values[1]}, {any, values[2]}};
    for (int step = 0; step < 5; ++step) {
      const int64_t constant = between(-6, 6);
      const auto [a, x] = pool[dice() % pool.size()];
      const auto [b, y] =
          dice() % 2 == 0 ? pool[dice() % pool.size()] : std::pair(SymInt(constant), constant);
      const std::array<std::pair<SymInt, int64_t>, 4> results = {
          {{a + b, x + y}, {a - b, x - y}, {a * b, x * y}, {floor_div(a, b), floor_div(x, y)}}};
      const auto& [expression, expected] = pool.emplace_back(results[dice() % (y == 0 ? 3 : 4)]);
      ASSERT_EQ(expression.evaluate(values.data()), expected) << expression.str();
      ASSERT_TRUE(expression.bounds().contains(expected)) << expression.str();
      ASSERT_TRUE(x <= y || !provably_at_most(a, b)) << a.str() << " <= " << b.str();
    }
  }
}

TEST(SymbolsOutsideInference, RefuseToAssume) {
  SymbolTable table;
  const SymInt size(table.add(5, {}));
  EXPECT_THROW(static_cast<void>(size == 5), std::logic_error);
}

}  // namespace
}  // namespace relight
