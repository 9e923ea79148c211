// The expected values are PyTorch's.

#include <cmath>

#include "runtime/tensor_copy.h"
#include "tests/ops/formula_calls.h"

namespace relight::formula_calls {
namespace {

using enum DType;

TEST(PointwiseFamilies, FunctionsOfOneTensor) {
  const std::vector<double> inputs = {-30, -1.5, -0.25, 0, 0.75, 4, 100, nan};
  const std::pair<const char*, std::vector<double>> cases[] = {
      {"aten::relu", {0, 0, 0, 0, 0.75, 4, 100, nan}},
      {"aten::relu6", {0, 0, 0, 0, 0.75, 4, 6, nan}},
      {"relight::hardtanh", {-1, -1, -0.25, 0, 0.75, 1, 1, nan}},
      {"aten::leaky_relu", {-0.3, -0.015, -0.0025, 0, 0.75, 4, 100, nan}},
      {"aten::elu", {-1, -0.7768698, -0.2211992, 0, 0.75, 4, 100, nan}},
      {"aten::softplus", {0, 0.2014133, 0.5759394, 0.6931472, 1.136871, 4.01815, 100, nan}},
      {"aten::sigmoid", {0, 0.1824255, 0.4378235, 0.5, 0.6791787, 0.9820138, 1, nan}},
      {"aten::log_sigmoid", {-30, -1.701413, -0.8259394, -0.6931472, -0.386871, -0.01815, 0, nan}},
      {"aten::silu", {0, -0.2736383, -0.1094559, 0, 0.509384, 3.928055, 100, nan}},
      {"aten::mish", {0, -0.2980998, -0.129927, 0, 0.6100184, 3.997413, 100, nan}},
      {"aten::hardsigmoid", {0, 0.25, 0.4583333, 0.5, 0.625, 1, 1, nan}},
      {"aten::hardswish", {0, -0.375, -0.1145833, 0, 0.46875, 4, 100, nan}},
      {"aten::hardshrink", {-30, -1.5, 0, 0, 0.75, 4, 100, nan}},
      {"aten::sign", {-1, -1, -1, 0, 1, 1, 1, 0}},
      {"aten::round", {-30, -2, 0, 0, 1, 4, 100, nan}},
      {"aten::frac", {0, -0.5, -0.25, 0, 0.75, 0, 0, nan}},
      {"aten::rsqrt", {nan, nan, nan, inf, 1.154701, 0.5, 0.1, nan}},
      {"aten::sinc", {0, -0.2122066, 0.9003163, 1, 0.3001054, 0, 0, nan}},
      {"aten::special_ndtr", {0, 0.06680721, 0.4012937, 0.5, 0.7733727, 0.9999683, 1, nan}},
      {"aten::asinh", {-4.094622, -1.194763, -0.2474665, 0, 0.6931472, 2.094712, 5.298342, nan}},
      {"aten::log2", {nan, nan, nan, -inf, -0.4150375, 2, 6.643856, nan}},
  };
  for (const auto& [name, expected] : cases) {
    for (const DType dtype : {float32, float64}) {
      EXPECT_THAT(call(name, {tensor(inputs, dtype)}), holds(dtype, expected, 1e-6)) << name;
    }
  }
}

TEST(PointwiseFamilies, QuotientsAndRemaindersOfNegatives) {
  for (const DType dtype : {int8, int64, bfloat16, float32}) {
    const std::vector<Value> operands = {tensor({7, -7, 7, -7, -8}, dtype),
                                         tensor({3, 3, -3, -3, 4}, dtype)};
    EXPECT_THAT(call("aten::floor_divide", operands), holds(dtype, {2, -3, -3, 2, -2}));
    EXPECT_THAT(call("aten::remainder.Tensor", operands), holds(dtype, {1, 2, -2, -1, 0}));
    EXPECT_THAT(call("relight::truncating_divide.Tensor", operands),
                holds(dtype, {2, -2, -2, 2, -2}));
    EXPECT_THAT(call("aten::fmod.Tensor", operands), holds(dtype, {1, -1, 1, -1, 0}));
  }
}

TEST(PointwiseFamilies, FloorDivisionOfFloatsIsPythons) {
  const Tensor a = tensor({1, 1, -1, inf}, float64);
  const Tensor b = tensor({0.1, 0, inf, 2}, float64);
  EXPECT_THAT(call("aten::floor_divide", {a, b}), holds(float64, {9, inf, -1, nan}));
}

TEST(PointwiseFamilies, IntegerPowersAreExact) {
  const Tensor bases = tensor({3, 0, 2, 1, -1, -1}, int64);
  const Value powers =
      call("aten::pow.Tensor_Tensor", {bases, tensor({39, 0, -1, -5, -5, -4}, int64)});
  EXPECT_THAT(std::span(powers.as_tensor().data<int64_t>(), 6),
              testing::ElementsAre(4052555153018976267, 1, 0, 1, -1, 1));
  EXPECT_THAT(call("aten::pow.Scalar", {3, tensor({5, 200}, uint8)}), holds(uint8, {243, 161}));
}

TEST(PointwiseFamilies, SelectionsKeepNanOnlyWhereItIsChosen) {
  const Tensor a = tensor({nan, 1, 5});
  const Tensor b = tensor({2, nan, 3});
  const Tensor mask = tensor({0, 1, 1}, boolean);
  EXPECT_THAT(call("aten::maximum", {a, b}), holds(float32, {nan, nan, 5}));
  EXPECT_THAT(call("aten::fmax", {a, b}), holds(float32, {2, 1, 5}));
  EXPECT_THAT(call("aten::where.self", {mask, a, b}), holds(float32, {2, 1, 5}));
  EXPECT_THAT(call("relight::masked_fill", {b, mask, number_tensor(-inf)}),
              holds(float32, {2, -inf, -inf}));
  EXPECT_THAT(call("aten::where.Scalar", {mask, 1, 2.5}), holds(float32, {2.5, 1, 1}));
}

TEST(PointwiseFamilies, TestsOfSpecialValues) {
  const Tensor x = tensor({nan, inf, -inf, -0.0}, float16);
  EXPECT_THAT(call("aten::isnan", {x}), holds(boolean, {1, 0, 0, 0}));
  EXPECT_THAT(call("aten::isfinite", {x}), holds(boolean, {0, 0, 0, 1}));
  EXPECT_THAT(call("aten::isneginf", {x}), holds(boolean, {0, 0, 1, 0}));
  EXPECT_THAT(call("aten::logical_not", {x}), holds(boolean, {0, 0, 0, 1}));
  EXPECT_THAT(call("aten::signbit", {tensor({-0.0, 0.0})}), holds(boolean, {1, 0}));
  EXPECT_THAT(call("aten::isfinite", {tensor({1, 2}, int32)}), holds(boolean, {1, 1}));
}

TEST(PointwiseFamilies, LogarithmsAtTheirLimits) {
  EXPECT_THAT(call("aten::logaddexp", {tensor({-inf, inf, 1000}), tensor({-inf, inf, 1000})}),
              holds(float32, {-inf, inf, 1000 + std::log(2)}, 1e-4));
  EXPECT_THAT(call("aten::xlogy.Tensor", {tensor({0, 0, 2}), tensor({0, nan, 1})}),
              holds(float32, {0, nan, 0}));
}

TEST(PointwiseFamilies, InterpolationIsExactAtBothEnds) {
  EXPECT_THAT(call("aten::lerp.Tensor", {tensor({1e10}), tensor({1}), tensor({0, 1})}),
              holds(float32, {1e10, 1}));
}

}  // namespace
}  // namespace relight::formula_calls
