// The expected results are those of PyTorch 2.13.

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Scans, SumInEachDtype) {
  expect_results({
      {"a(2, 3).cumsum(0)", "int64[2, 3] 0 1 2 3 5 7"},
      {"(a(3) > 0).cumsum(0)", "int64[3] 0 1 2"},
      {"f(3).half().cumsum(-1)", "float16[3] -1.25 -0.75 -1.25"},
  });
}

TEST(Scans, MatchPyTorch) {
  expect_results({
      {"(a(2, 3) + 1).cumprod(0)", "int64[2, 3] 1 2 3 4 10 18"},
      {"f(2, 3).cumsum(-1)", "float32[2, 3] -1.25 -0.75 -1.25 1.25 1.5 0.75"},
      {"f(3).logcumsumexp(0)", "float32[3] -1.25 0.6602 0.9329"},
      {"(a(5) // 2).cummax(0)", "(int64[5] 0 0 1 1 2, int64[5] 0 1 2 3 4)"},
      {"(f(4) * (a(4) - 2) / (a(4) - 2)).cummin(0)[1]", "int64[4] 0 0 2 2"},
      {"f(4).diff(2)", "float32[2] -2.75 2.75"},
      {"a(2).diff(1, 0, a(1) + 5, a(1))", "int64[3] -5 1 -1"},
      {"(a(3) > 0).diff()", "bool[2] 1 0"},
      {"a(2).diff(5)", "int64[0]"},
      {"torch.trapezoid(f(2, 3), f(3))", "float32[2] -0.6562 1.562"},
      {"torch.cumulative_trapezoid(a(3), dx=3)", "float32[2] 1.5 6"},
  });
}

TEST(Differences, EstimateGradients) {
  expect_results({
      {"torch.gradient(a(2, 3) ** 2)",
       "[float32[2, 3] 9 15 21 9 15 21, float32[2, 3] 1 2 3 7 8 9]"},
      {"torch.gradient(f(4), spacing=0.5, edge_order=2)", "[float32[4] 6.25 0.75 0.75 6.25]"},
      {"torch.gradient(f(2, 4), spacing=[a(4) ** 2.], dim=[1], edge_order=2)",
       "[float32[2, 4] 2.271 1.229 -0.07708 0.7771 -1.396 -0.6042 0.2896 -0.6896]"},
      {"torch.gradient(f(2, 2), spacing=[2., 4.])",
       "[float32[2, 2] 0.375 0.375 0.375 0.375, float32[2, 2] 0.4375 0.4375 0.4375 0.4375]"},
  });
}

}  // namespace
}  // namespace relight
