#include "runtime/shape/sym_int.h"

#include <algorithm>
#include <array>
#include <random>

#include <gtest/gtest.h>

#include "runtime/shape/dims.h"
#include "runtime/shape/layout.h"
#include "runtime/support/error.h"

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

TEST_F(Symbols, LeaveRoomForTheirValuesToGrow) {
  EXPECT_TRUE(columns < rows * columns);
  EXPECT_TRUE(table[0].bounds.contains(1 << 24) && table[1].bounds.contains(1 << 24));
  EXPECT_FALSE(table[0].bounds.contains(INT64_MAX / 2));
  EXPECT_EQ(table[2].bounds, Interval());
}

/// Random expressions with constants of all magnitudes, beside their values by plain arithmetic.
class WrappingRound {
 public:
  static constexpr size_t valuations = 6;
  using Values = std::array<int64_t, valuations>;

  explicit WrappingRound(uint32_t seed) : dice_(seed) {
    for (const Interval bounds : {Interval{.min = 2}, Interval{.min = 0}, Interval()}) {
      Values values{};
      for (int64_t& value : values) value = std::max(number(), bounds.min);
      symbols_.push_back(values);
      pool_.push_back({SymInt(table_.add(values.front(), bounds)), values});
    }
  }

  void step() {
    const Known a = pool_[dice_() % pool_.size()];
    Known b = pool_[dice_() % pool_.size()];
    if (dice_() % 2 == 0) {
      b.values.fill(number());
      b.expression = b.values.front();
    }
    const auto operation = dice_() % 5;
    Known result = {apply(operation, a.expression, b.expression)};
    for (size_t index = 0; index < valuations; ++index) {
      is_excluded_[index] = is_excluded_[index] || (operation >= 3 && b.values[index] == 0);
      result.values[index] = apply(operation, a.values[index], b.values[index]);
    }
    const bool is_at_most = provably_at_most(a.expression, result.expression);
    const Assumptions assumptions(table_);
    const bool is_less = result.expression < b.expression;
    const bool is_equal = result.expression == a.expression;
    for (size_t index = 0; index < valuations; ++index) {
      if (!passes_guards(index)) continue;
      const std::array symbols = {symbols_[0][index], symbols_[1][index], symbols_[2][index]};
      const int64_t value = result.values[index];
      ASSERT_EQ(result.expression.evaluate(symbols.data()), value) << result.expression.str();
      ASSERT_TRUE(result.expression.bounds().contains(value)) << result.expression.str();
      ASSERT_TRUE(!is_at_most || a.values[index] <= value) << result.expression.str();
      const auto holds = [&](const Condition& each) { return each.holds(symbols.data()); };
      if (!std::ranges::all_of(assumptions.conditions(), holds)) continue;
      ASSERT_EQ(is_less, value < b.values[index]) << result.expression.str();
      ASSERT_EQ(is_equal, value == a.values[index]) << result.expression.str();
    }
    for (size_t index = 0; index < table_.size(); ++index)
      ASSERT_TRUE(table_[index].bounds.contains(table_[index].hint));
    pool_.push_back(result);
  }

 private:
  struct Known {
    SymInt expression;
    Values values{};
  };

  template <class Size>
  static Size apply(uint64_t operation, const Size& a, const Size& b) {
    if (operation == 0) return wrapping_add(a, b);
    if (operation == 1) return wrapping_sub(a, b);
    if (operation == 2) return wrapping_mul(a, b);
    return operation == 3 ? floor_div(a, b) : floor_mod(a, b);
  }

  /// Mostly small, or else close to a power of two, or of any magnitude.
  int64_t number() {
    const auto small = static_cast<int64_t>(dice_() % 13) - 4;
    const auto kind = dice_() % 4;
    if (kind < 2) return small;
    const auto shift = dice_() % 64;
    if (kind == 2) return wrapping_add(static_cast<int64_t>(uint64_t{1} << shift), small / 4);
    return static_cast<int64_t>(dice_()) >> shift;
  }

  bool passes_guards(size_t valuation) const {
    for (size_t index = 0; index < symbols_.size(); ++index) {
      if (!table_[index].bounds.contains(symbols_[index][valuation])) return false;
    }
    return !is_excluded_[valuation];
  }

  std::mt19937_64 dice_;
  SymbolTable table_;
  std::vector<Values> symbols_;
  std::vector<Known> pool_;
  /// A program would have failed on a division by zero.
  std::array<bool, valuations> is_excluded_{};
};

TEST(SymbolsThatWrap, AgreeWithPlainArithmeticWhereverTheirGuardsPass) {
  for (uint32_t seed = 0; seed < 5000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    WrappingRound round(seed);
    for (int step = 0; step < 6; ++step) round.step();
  }
}

TEST(SymbolsOutsideInference, RefuseToAssume) {
  SymbolTable table;
  const SymInt size(table.add(5, {}));
  EXPECT_THROW(static_cast<void>(size == 5), std::logic_error);
}

}  // namespace
}  // namespace relight
