// The expected results are those of PyTorch 2.13.

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Products, HandleEveryRank) {
  expect_results({
      {"a(3) @ a(3), a(2, 3) @ a(3), a(2) @ a(2, 3), a(2, 0) @ a(0, 1)",
       "(int64[] 5, int64[2] 5 14, int64[3] 3 4 5, int64[2, 1] 0 0)"},
      {"a(2, 1, 1, 3) @ a(2, 3, 1), a(2) @ a(2, 2, 2), a(2, 2, 2).transpose(0, 1) @ a(2, 1)",
       "(int64[2, 2, 1, 1] 5 14 14 50, int64[2, 2] 2 3 6 7, int64[2, 2, 1] 1 5 3 7)"},
      {"torch.linear(f(2, 1, 3), f(2, 3), f(2)), torch.linear(f(300), f(2, 300))",
       "(float32[2, 1, 2] 0.8125 -0.5625 -2.312 2.688, float32[2] 187.7 91.75)"},
      {"torch.addmm(f(2), f(2, 3), f(3, 2), beta=0.5, alpha=2), f(1, 9).half().mm(f(9, 1).half())",
       "(float32[2, 2] 1.75 1 -4.375 3.25, float16[1, 1] 6.25)"},
  });
}

TEST(Convolutions, MatchPyTorch) {
  expect_results({
      {"torch.conv1d(f(1, 2, 5), f(2, 2, 3), f(2), 2, 1), torch.conv1d(f(1, 4), f(1, 1, 2), None, "
       "1, \"same\")",
       "(float32[1, 2, 3] -3.062 -0.75 -3.75 -1.062 1.75 0.8125, float32[1, 4] 1.812 -0.875 1.25 "
       "-1.562)"},
      {"torch.conv2d(f(1, 2, 4, 3), f(2, 1, 2, 2), None, [2, 1], [1, 0], [1, 2], 2)",
       "float32[1, 2, 3, 1] 0 -3.688 -1.562 0.5 -0.6875 -0.4375"},
      {"(torch.conv2d(f(2, 4, 21, 17).transpose(2, 3), f(6, 2, 3, 3), f(6), 1, 1, 1, 2) * f(2, 6, "
       "17, 21)).sum([0, 2, 3])",
       "float32[6] -5.156 7.359 10.83 -5.141 44.45 -24.19"},
  });
}

TEST(Pooling, TakesMaxima) {
  expect_results({
      {"torch.max_pool1d(f(1, 7), [2]), torch.max_pool1d(f(1, 7), [2], [2], [0], [1], True)",
       "(float32[1, 3] 0.5 1.25 0.25, float32[1, 4] 0.5 1.25 0.25 1)"},
      {"torch.max_pool1d(f(1, 5), [2], [2], [1], [1], True), torch.max_pool1d(f(1, 8), [2], [3], "
       "[1], [2], True)",
       "(float32[1, 3] -1.25 0.5 1.25, float32[1, 3] 0.5 0.25 0)"},
      {"torch.max_pool2d(f(1, 4, 5), [3, 2], [2], [1, 0])", "float32[1, 2, 2] 1 1.25 1 1"},
  });
}

TEST(BatchNorm, UsesOrUpdatesItsStatistics) {
  expect_results({
      {"torch.batch_norm(f(2, 2, 2), f(2), f(2), f(2), f(2).abs(), False, 0.1, 0.5, False)",
       "float32[2, 2, 2] -1.25 -2.904 0 0.875 -2.667 -1.722 0.75 0.25"},
      {"m, v = f(2), f(2).abs(); torch.batch_norm(f(3, 2), None, None, m, v, True, 0.1, 0.5, "
       "False), m, v",
       "(float32[3, 2] -0.8018 0.1534 0 0.8437 0.8018 -0.9971, float32[2] -1.175 0.4833, "
       "float32[2] 1.181 0.5521)"},
  });
}

TEST(Recurrent, MatchPyTorch) {
  expect_results({
      {"torch.lstm_cell(f(1, 3), [f(1, 2), f(1, 2)], f(8, 3), f(8, 2), f(8), f(8))",
       "(float32[1, 2] 0.1852 -0.04693, float32[1, 2] 0.3422 -0.4162)"},
      {"torch.gru_cell(f(1, 3), f(1, 2), f(6, 3), f(6, 2), f(6), f(6))",
       "float32[1, 2] 0.1218 0.04146"},
      {"p = [f(4, 2), f(4, 1), f(4), f(4), -f(4, 2), f(4, 1), -f(4), f(4)] * 2; torch.lstm(f(1, 3, "
       "2), [f(4, 1, 1), f(4, 1, 1)], p, True, 2, 0., False, True, True)",
       "(float32[1, 3, 2] -0.3897 0.09919 -0.4307 0.2362 -0.4468 0.53, float32[4, 1, 1] -0.5156 "
       "0.08815 -0.4468 0.09919, float32[4, 1, 1] -0.6971 0.1106 -0.6213 0.1503)"},
      {"p = [f(8, 3), f(8, 1), f(1, 2)]; torch.lstm(f(2, 1, 3), [f(1, 1, 1), f(1, 1, 2)], p, "
       "False, 1, 0., False, False, False)",
       "(float32[2, 1, 1] 0.1248 0.3048, float32[1, 1, 1] 0.3048, float32[1, 1, 2] -1.407 "
       "-0.5386)"},
  });
}

TEST(Attention, Masks) {
  expect_results({
      {"torch.scaled_dot_product_attention(f(1, 2, 3), f(1, 3, 3), f(1, 3, 1), None, 0., True)",
       "float32[1, 2, 1] -1.25 0.2676"},
      {"torch.scaled_dot_product_attention(f(1, 2, 3), f(1, 2, 3), f(1, 2, 1), a(2, 2) > 1)",
       "float32[1, 2, 1] 0 0.2676"},
  });
}

TEST(Layers, RefuseMismatchedOperands) {
  expect_errors({
      {"f(2, 3) @ f(2, 3)", "cannot be multiplied"},
      {"f(2, 2) @ a(2, 2)", "one dtype"},
      {"torch.conv1d(f(1, 2, 5), f(1, 3, 2))", "does not suit"},
      {"torch.conv1d(f(1, 1, 2), f(1, 1, 3))", "does not fit"},
      {"torch.reflection_pad1d(f(1, 2), [2, 0])", "too wide"},
      {"torch.batch_norm(f(2, 3), None, None, f(2), f(2), False, 0.1, 0.5, False)",
       "expected 3 elements"},
      {"torch.scaled_dot_product_attention(f(2, 2), f(2, 2).double(), f(2, 2))", "one dtype"},
      {"torch.scaled_dot_product_attention(f(2, 2), f(2, 2), f(2, 2), a(2, 2))", "must be bool"},
  });
}

}  // namespace
}  // namespace relight
