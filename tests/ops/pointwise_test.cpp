// What the pointwise form does for every operator: promotion, layouts, checks and inference.

#include "runtime/operator/pointwise.h"

#include <thread>

#include "runtime/support/thread_pool.h"
#include "tests/ops/formula_calls.h"

namespace relight::formula_calls {
namespace {

using enum DType;
using testing::ElementsAre;

const Operator& op(std::string_view name) { return Registry::builtin().get(name); }

Fact matrix_fact(DType dtype) { return symbolic(contiguous_layout<int64_t>(dtype, {2, 3})); }

TEST(Pointwise, WeakOperandsPromoteOnlyAcrossCategories) {
  const Tensor bytes = tensor({200, 3}, uint8);
  EXPECT_THAT(call("aten::add.Scalar", {bytes, 100}), holds(uint8, {44, 103}));
  EXPECT_THAT(call("aten::add.Scalar", {bytes, 0.5}), holds(float32, {200.5, 3.5}));
  EXPECT_THAT(call("aten::add.Tensor", {bytes, scalar(100, int64)}), holds(uint8, {44, 103}));
  EXPECT_THAT(call("aten::add.Tensor", {bytes, tensor({100}, int64)}), holds(int64, {300, 103}));
  EXPECT_THAT(call("aten::add.Tensor", {bytes, scalar(1, float64)}), holds(float64, {201, 4}));
  EXPECT_THAT(call("aten::div.Scalar", {bytes, 2}), holds(float32, {100, 1.5}));
}

TEST(Pointwise, APlanForOneIsNotUsedForOtherNumbers) {
  const Tensor x = tensor({1, 2});
  EXPECT_THAT(call("aten::add.Tensor", {x, x, 1}), holds(float32, {2, 4}));
  EXPECT_THAT(call("aten::add.Tensor", {x, x, 3}), holds(float32, {4, 8}));
  EXPECT_THAT(call("aten::add.Tensor", {x, x, 0.5}), holds(float32, {1.5, 3}));
}

TEST(Pointwise, AFactorIsNotRoundedToHalfButAnAddendIs) {
  const Tensor x = tensor({0, -0.125}, float16);
  EXPECT_THAT(call("aten::mul.Scalar", {x, 262144.0}), holds(float16, {0, -32768}));
  EXPECT_THAT(call("aten::add.Scalar", {tensor({-60000}, float16), 70000.0}),
              holds(float16, {inf}));
  EXPECT_THAT(call("aten::eq.Scalar", {tensor({0.1}, float16), 0.1}), holds(boolean, {1}));
}

TEST(Pointwise, BoolsStayBools) {
  const Tensor a = tensor({0, 0, 1, 1}, boolean);
  const Tensor b = tensor({0, 1, 0, 1}, boolean);
  EXPECT_THAT(call("aten::add.Tensor", {a, b}), holds(boolean, {0, 1, 1, 1}));
  EXPECT_THAT(call("aten::lt.Tensor", {a, b}), holds(boolean, {0, 1, 0, 0}));
  EXPECT_THAT(call("aten::bitwise_not", {a}), holds(boolean, {1, 1, 0, 0}));
  EXPECT_THAT(call("aten::mul.Scalar", {a, -3}), holds(int64, {0, 0, -3, -3}));
}

TEST(Pointwise, RefusesWhatPyTorchRefuses) {
  const Tensor flags = tensor({1}, boolean);
  const Tensor whole = tensor({1}, int64);
  const Tensor real = tensor({1, 2});
  EXPECT_THAT([&] { call("aten::rsub.Scalar", {flags, 1}); }, fails_with("bool tensor"));
  EXPECT_THAT([&] { call("aten::add.Tensor", {whole, whole, 1.0}); }, fails_with("alpha"));
  EXPECT_THAT([&] { call("aten::silu", {whole}); }, fails_with("not implemented for 'Long'"));
  EXPECT_THAT([&] { call("aten::bitwise_not", {real}); }, fails_with("'Float'"));
  EXPECT_THAT([&] { call("aten::where.Scalar", {real, 1, 2}); }, fails_with("boolean tensor"));
  EXPECT_THAT([&] { call("relight::masked_fill", {real, flags, real}); },
              fails_with("0-dimensional"));
  EXPECT_THROW(call("aten::mul.Tensor", {real, tensor({1, 2, 3})}), Error);
}

TEST(Pointwise, FindsAZeroDivisorInAnyBlock) {
  std::vector<double> divisors(3001, 2);
  const Tensor one = scalar(1, int32);
  EXPECT_NO_THROW(call("aten::remainder.Tensor", {one, tensor(divisors, int32)}));
  divisors.back() = 0;
  EXPECT_THAT([&] { call("aten::remainder.Tensor", {one, tensor(divisors, int32)}); },
              fails_with("ZeroDivisionError"));
  EXPECT_THAT([] { call("aten::floor_divide.Scalar", {tensor({1}, uint8), 256}); },
              fails_with("ZeroDivisionError"));
  EXPECT_THAT(call("aten::floor_divide.Scalar", {tensor({}, int64), 0}), holds(int64, {}));
}

TEST(Pointwise, ChecksElementsUnlessTheDivisorIsKnownToBeHarmless) {
  const auto checks = [](const Fact& dividend, const Fact& divisor) {
    return op("aten::floor_divide.Scalar").pointwise->checks_elements({{dividend, divisor}});
  };
  EXPECT_FALSE(checks(matrix_fact(int64), Value(3)));
  EXPECT_FALSE(checks(matrix_fact(float32), Unknown{Type::integer()}));
  EXPECT_TRUE(checks(matrix_fact(int64), Unknown{Type::integer()}));
  EXPECT_TRUE(checks(matrix_fact(uint8), Value(256)));
}

TEST(Pointwise, InfersFromTheStaticTypeOfANumber) {
  const auto dtype = [](const Fact& factor) {
    return std::get<SymLayout>(op("aten::mul.Scalar").infer({{matrix_fact(int8), factor}})[0])
        .dtype;
  };
  EXPECT_EQ(dtype(SymInt(7)), int8);
  EXPECT_EQ(dtype(Unknown{Type::floating()}), float32);
  EXPECT_THROW(dtype(Unknown{Type::number()}), NotInferable);
}

TEST(Pointwise, ConversionsKeepOrDropTheStrideOrder) {
  const Tensor transposed = tensor({1.5, 2.5, 3.5, 4.5, 5.5, 6.5}).view({float32, {3, 2}, {1, 3}});
  const Value converted = call("relight::convert", {transposed, int16});
  EXPECT_THAT(converted, holds(int16, {1, 4, 2, 5, 3, 6}));
  EXPECT_THAT(converted.as_tensor().strides(), ElementsAre(1, 3));
  EXPECT_THAT(call("relight::compact", {transposed}).as_tensor().strides(), ElementsAre(2, 1));

  const Value spread = call("relight::convert_like", {transposed, tensor({7, 8}, int8), float64});
  EXPECT_THAT(spread, holds(float64, {7, 8, 7, 8, 7, 8}));
  EXPECT_THAT(spread.as_tensor().strides(), ElementsAre(1, 3));
  EXPECT_THAT(call("relight::scalar_tensor", {2049, float16}), holds(float16, {2048}));
}

TEST(Pointwise, AnyLayoutsGiveTheSameElementsAndTheInferredStrides) {
  ThreadPool pool(3);
  const ThreadPool::Scope scope(&pool);
  std::mt19937 random(1);
  const Sizes shapes[] = {{},           {5},      {3, 1, 4}, {2, 0, 3},
                          {7, 3, 5, 2}, {5, 130}, {3, 700},  {9, 3, 2600}};
  for (int round = 0; round < 64; ++round) {
    const Sizes& sizes = shapes[round % std::size(shapes)];
    Sizes smaller(sizes.begin() + random() % (sizes.size() + 1), sizes.end());
    for (int64_t& size : smaller) size = random() % 3 == 0 ? 1 : size;
    const Tensor a = random_view(random, float32, sizes);
    const Tensor b = random_view(random, round % 3 == 0 ? int16 : float32, smaller);

    std::vector<double> expected = elements(a);
    std::ranges::transform(expected, elements(b.view(broadcast_layout(b.layout(), sizes))),
                           expected.begin(), std::minus());
    const Value result = call("aten::sub.Tensor", {a, b});
    ASSERT_EQ(elements(result), expected) << round;

    const Fact inferred =
        op("aten::sub.Tensor").infer({{symbolic(a.layout()), symbolic(b.layout()), Value(1)}})[0];
    EXPECT_TRUE(expected.empty() || same_shape_and_strides(std::get<SymLayout>(inferred),
                                                           symbolic(result.as_tensor().layout())));
  }
}

TEST(Pointwise, ThreadsMayMeetNewDtypesAtOnce) {
  const Operator twice = pointwise("test::twice(Tensor self) -> Tensor",
                                   {.domain = Domain::numeric}, [](Expr x) { return x + x; });
  const auto run_all = [&] {
    for (const DType dtype : std::span(all_dtypes).subspan(1)) {
      EXPECT_THAT(twice.call({{Value(tensor({3}, dtype))}}), holds(dtype, {6}));
    }
  };
  const std::jthread other(run_all);
  run_all();
}

}  // namespace
}  // namespace relight::formula_calls
