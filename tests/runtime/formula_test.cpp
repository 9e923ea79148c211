#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include <gmock/gmock.h>

#include "runtime/formula/evaluator.h"
#include "runtime/formula/expr.h"
#include "runtime/value.h"

namespace relight {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsNan;

constexpr float nan = std::numeric_limits<float>::quiet_NaN();
constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr int32_t least = std::numeric_limits<int32_t>::min();

Formula formula_of(Expr output) { return output.builder().finish({&output, 1}); }

template <class Result, class... Elements>
std::vector<Result> evaluate(Expr output, const std::vector<Elements>&... inputs) {
  const BlockProgram program(formula_of(output));
  BlockEvaluator evaluator(program);
  size_t index = 0;
  (evaluator.set_input(index++, inputs.data()), ...);
  std::vector<Result> result(std::max({inputs.size()...}));
  evaluator.set_output(0, result.data());
  evaluator.prepare(result.size());
  evaluator.run(result.size());
  return result;
}

TEST(FormulaBuilder, RecordsEachStepOnceAndDropsTheUnused) {
  FormulaBuilder builder;
  const Expr unused = builder.input(0, DType::float32);
  const Expr x = builder.input(1, DType::float32);
  exp(unused);
  EXPECT_EQ(formula_of(sin(x) * sin(x)).str(),
            "%0 : float32 = input(1)\n"
            "%1 : float32 = sin(%0)\n"
            "%2 : float32 = multiply(%1, %1)\n"
            "return (%2)\n");
}

TEST(FormulaBuilder, FoldsConstantsAndFactorsOfOne) {
  FormulaBuilder builder;
  const Expr x = builder.input(0, DType::int8);
  EXPECT_EQ((cast(builder.constant(255), DType::int8) + 3).constant_bits(), 2U);
  EXPECT_EQ((x * 1).step(), x.step());
  EXPECT_EQ(where(literal(x, 2) < 1, -x, x).step(), x.step());
}

TEST(FormulaBuilder, KeepsWhatOnlyRealNumbersWouldLose) {
  FormulaBuilder builder;
  const Expr x = builder.input(0, DType::float32);
  EXPECT_NE((x + 0).step(), x.step());
  EXPECT_EQ((x * 0).constant_bits(), std::nullopt);
  EXPECT_NE(cast(cast(x, DType::float16), DType::float32).step(), x.step());
  const Expr half = builder.input(1, DType::float16);
  EXPECT_EQ(cast(cast(half, DType::float32), DType::float16).step(), half.step());
}

TEST(FormulaBuilder, RefusesMixedDtypes) {
  FormulaBuilder builder;
  const Expr x = builder.input(0, DType::float32);
  EXPECT_THROW(x + builder.input(1, DType::float64), std::logic_error);
  EXPECT_THROW(x & x, std::logic_error);
}

TEST(Primitives, DivideIntegersWithoutTrapping) {
  FormulaBuilder builder;
  const Expr a = builder.input(0, DType::int32);
  const Expr b = builder.input(1, DType::int32);
  const std::vector<int32_t> dividends = {-7, 5, least};
  const std::vector<int32_t> divisors = {2, 0, -1};
  EXPECT_THAT(evaluate<int32_t>(a / b, dividends, divisors), ElementsAre(-3, 0, least));
  EXPECT_THAT(evaluate<int32_t>(a % b, dividends, divisors), ElementsAre(-1, 0, 0));
}

TEST(Primitives, ShiftAllBitsOutBeyondTheWidth) {
  FormulaBuilder builder;
  const Expr a = builder.input(0, DType::int8);
  const Expr b = builder.input(1, DType::int8);
  const std::vector<int8_t> values = {-4, -4, 5, 5, 1};
  const std::vector<int8_t> counts = {1, 8, -1, 100, 7};
  EXPECT_THAT(evaluate<int8_t>(a << b, values, counts), ElementsAre(-8, 0, 0, 0, -128));
  EXPECT_THAT(evaluate<int8_t>(a >> b, values, counts), ElementsAre(-2, -1, 0, 0, 0));
}

TEST(Primitives, CastFloatsOutOfRangeToTheLeastInteger) {
  FormulaBuilder builder;
  const Expr x = builder.input(0, DType::float32);
  const std::vector<float> values = {-1.9F, 300.5F, 3e9F, nan, -infinity};
  EXPECT_THAT(evaluate<int32_t>(cast(x, DType::int32), values),
              ElementsAre(-1, 300, least, least, least));
  EXPECT_THAT(evaluate<uint8_t>(cast(x, DType::uint8), values), ElementsAre(255, 44, 0, 0, 0));
  EXPECT_THAT(evaluate<uint8_t>(cast(x, DType::boolean), values), Each(1));
}

TEST(Primitives, ExtremaKeepNanFromEitherSide) {
  FormulaBuilder builder;
  const Expr a = builder.input(0, DType::float32);
  const Expr b = builder.input(1, DType::float32);
  const std::vector<float> left = {nan, 1, 1};
  const std::vector<float> right = {1, nan, 2};
  EXPECT_THAT(evaluate<float>(minimum(a, b), left, right), ElementsAre(IsNan(), IsNan(), 1));
  EXPECT_THAT(evaluate<float>(maximum(a, b), left, right), ElementsAre(IsNan(), IsNan(), 2));
}

TEST(Primitives, ElementaryResultsDoNotDependOnTheLength) {
  FormulaBuilder builder;
  const Expr output = sin(builder.input(0, DType::float32));
  std::vector<float> values(40);
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::pow(1.7F, static_cast<float>(i));
  const std::vector<float> whole = evaluate<float>(output, values);
  for (size_t length = 1; length <= values.size(); ++length) {
    const std::vector<float> part(values.begin(), values.begin() + length);
    EXPECT_EQ(evaluate<float>(output, part).back(), whole[length - 1]);
    EXPECT_NEAR(whole[length - 1], std::sin(double{part.back()}), 2e-7);
  }
}

TEST(Expr, Log1pKeepsSmallAndSpecialValues) {
  FormulaBuilder builder;
  const std::vector<float> values = {1e-20F, 1e-5F, -1, infinity, -2};
  EXPECT_THAT(evaluate<float>(log1p(builder.input(0, DType::float32)), values),
              ElementsAre(1e-20F, testing::FloatEq(9.99995e-6F), -infinity, infinity, IsNan()));
}

TEST(BlockEvaluator, ReusesABlockOnlyAfterItsLastReader) {
  FormulaBuilder builder;
  const Expr x = builder.input(0, DType::int64);
  const Expr early = x + 1;
  Expr chain = early;
  // More steps than a thread has blocks.
  for (int i = 0; i < 1000; ++i) chain = (chain + chain) - chain + x;
  EXPECT_THAT(evaluate<int64_t>(chain - early, std::vector<int64_t>{1, -2}),
              ElementsAre(1000, -2000));
}

TEST(BlockEvaluator, RepeatsUniformValuesAndFillsEveryOutput) {
  FormulaBuilder builder;
  const Expr scale = cast(builder.input(1, DType::float64), DType::float32) + 1;
  const std::array outputs = {builder.input(0, DType::float32) * scale, scale};
  const BlockProgram program(builder.finish(outputs), 0b10);
  EXPECT_EQ(program.block_length(), block_bytes / 4);

  const std::array<float, 3> x = {1, 2, 3};
  const double number = 0.5;
  std::array<float, 3> products = {};
  std::array<float, 3> scales = {};
  BlockEvaluator evaluator(program);
  evaluator.set_input(0, x.data());
  evaluator.set_input(1, &number);
  evaluator.set_output(0, products.data());
  evaluator.set_output(1, scales.data());
  evaluator.prepare(3);
  evaluator.run(3);
  EXPECT_THAT(products, ElementsAre(1.5, 3, 4.5));
  EXPECT_THAT(scales, Each(1.5));
}

}  // namespace
}  // namespace relight
