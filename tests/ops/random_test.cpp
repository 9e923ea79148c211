// The expected results are those of PyTorch 2.13.

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Sampling, RepeatsAfterTheSameSeed) {
  expect_results({
      {"torch.manual_seed(3); x = torch.randn([9]); y = torch.randn([9]); torch.manual_seed(3); "
       "x.equal(torch.randn([9])), x.equal(y)",
       "(True, False)"},
  });
}

TEST(Sampling, GivesPyTorchsRealsForItsSeed) {
  expect_results({
      {"torch.manual_seed(7); torch.rand([2]), torch.rand([1], dtype=torch.float64), "
       "torch.rand([2], dtype=torch.bfloat16)",
       "(float32[2] 0.5349 0.1988, float64[1] 0.2737, bfloat16[2] 0.2324 0.4258)"},
      {"torch.manual_seed(7); torch.rand([9999], dtype=torch.bfloat16).aminmax()",
       "(bfloat16[] 0, bfloat16[] 0.9961)"},
      {"torch.manual_seed(7); torch.randn([3]), torch.randn([1])",
       "(float32[3] -0.1468 0.7861 0.9468, float32[1] -1.114)"},
      {"torch.manual_seed(7); torch.randn([20])[::6], torch.rand([1])",
       "(float32[4] -0.8201 1.039 -2.061 -2.056, float32[1] 0.3887)"},
      {"torch.manual_seed(7); torch.randn([20], dtype=torch.float64)[::6], torch.rand([1])",
       "(float64[4] 0.06627 -1.442 1.742 2.03, float32[1] 0.7738)"},
      {"torch.manual_seed(7); torch.randn([20], dtype=torch.float16)[::6], torch.rand([1])",
       "(float16[4] -0.8203 1.927 -0.2094 -1.323, float32[1] 0.6267)"},
      {"torch.manual_seed(7); f(2).uniform_(1., 3.), f(2).exponential_(2.), f(2).log_normal_(), "
       "f(2).cauchy_()",
       "(float32[2] 2.07 1.398, float32[2] 0.1599 0.9906, float32[2] 0.2225 0.06278, "
       "float32[2] 1.813 -0.7522)"},
  });
}

TEST(Sampling, GivesPyTorchsIntegersForItsSeed) {
  expect_results({
      {"torch.manual_seed(7); torch.randint(-5, 5, [4]), torch.randint(1 << 28, [1]), "
       "torch.randperm(6)",
       "(int64[4] 0 -3 -4 1, int64[1] 174903507, int64[6] 5 0 2 1 4 3)"},
      {"torch.manual_seed(7); a(1).int().random_(), a(1).random_(), f(3).geometric_(0.2)",
       "(int32[1] 327741615, int64[1] 4193665736849801753, float32[3] 7 5 15)"},
      {"torch.manual_seed(7); torch.randint(512, [9999], dtype=torch.bfloat16).aminmax()",
       "(bfloat16[] 0, bfloat16[] 508)"},
      {"torch.manual_seed(7); torch.poisson(a(4) * 8.), torch.rand([1])",
       "(float32[4] 0 10 8 11, float32[1] 0.8559)"},
  });
}

TEST(Sampling, FillsInTheOrderOfMemory) {
  expect_results({
      {"torch.manual_seed(7); torch.rand_like(f(2, 2).t()), torch.randint_like(f(2, 2).t(), 99)",
       "(float32[2, 2] 0.5349 0.6592 0.1988 0.6569, float32[2, 2] 13 44 87 50)"},
      {"torch.manual_seed(7); torch.randn_like(f(4, 5).t())[0]",
       "float32[4] -0.1468 -0.8948 0.3177 1.347"},
  });
}

TEST(Sampling, MakesPyTorchsChoicesForItsSeed) {
  expect_results({
      {"torch.manual_seed(7); f(6).bernoulli_(0.4), (a(6) / 6).bernoulli(), "
       "(a(6) / 6).double().bernoulli()",
       "(float32[6] 1 1 0 0 0 0, float32[6] 0 0 0 1 0 1, float64[6] 0 1 1 1 1 1)"},
      {"torch.manual_seed(7); f(2, 9).abs().multinomial(1), f(9).abs().multinomial(3), "
       "f(2, 9).abs().multinomial(3, True)",
       "(int64[2, 1] 0 7, int64[3] 0 5 3, int64[2, 3] 6 0 8 5 0 5)"},
      {"torch.manual_seed(7); torch.dropout(f(2, 3).t(), 0.5, True), "
       "torch.feature_dropout(f(2, 3, 1), 0.5, True)",
       "(float32[3, 2] -2.5 0 1 0 -0 -0, float32[2, 3, 1] -2.5 0 -0 0 0.5 -1.5)"},
      {"torch.manual_seed(7); torch.native_dropout(f(6), 0.5, True)[0], "
       "torch.rrelu(f(4), 0.25, 0.75, True)",
       "(float32[6] -2.5 1 -0 0 0 -0, float32[4] -0.4967 0.5 -0.2652 1.25)"},
  });
}

TEST(Sampling, DrawsIntegersInRange) {
  expect_results({
      {"torch.manual_seed(0); x = torch.randint(-2, 3, [999]); x.min(), x.max(), "
       "torch.randint_like(f(99), 2).max()",
       "(int64[] -2, int64[] 2, float32[] 1)"},
      {"torch.manual_seed(0); x = torch.randperm(99); x.equal(a(99)), x.sort()[0].equal(a(99))",
       "(False, True)"},
      {"torch.manual_seed(0); a(9999).to(1).random_().aminmax(), f(999).random_(2, 5).aminmax()",
       "((int8[] 0, int8[] 127), (float32[] 2, float32[] 4))"},
  });
  expect_errors({
      {"torch.randint(3, 3, [1])", "less than"},
      {"torch.randint(300, [1], dtype=1)", "overflow"},
  });
}

TEST(Sampling, HasTheRightMoments) {
  expect_results({
      {"torch.manual_seed(0); x = f(40000); x.uniform_(1., 5.).mean().round(), "
       "x.normal_(3., 2.).std().round(), x.exponential_(0.25).mean().round()",
       "(float32[] 3, float32[] 2, float32[] 4)"},
      {"torch.manual_seed(0); x = f(40000); x.geometric_(0.2).mean().round(), "
       "x.log_normal_(2., 1.).log().mean().round(), "
       "(x.cauchy_(3., 2.) < 5).float().mean().mul(4).round()",
       "(float32[] 5, float32[] 2, float32[] 3)"},
      {"torch.manual_seed(0); x = torch.full([40000], 0.3); (x.bernoulli().mean() * 10).round(), "
       "(x.poisson().var() * 10).round(), (x.bernoulli_().mean() * 10).round()",
       "(float32[] 3, float32[] 3, float32[] 5)"},
  });
  expect_errors({
      {"f(2).bernoulli()", "[0, 1]"},
      {"torch.normal(f(2), f(2))", "std >= 0"},
  });
}

TEST(Sampling, ChoosesCategoriesByWeight) {
  expect_results({
      {"torch.manual_seed(0); x = a(3).float().multinomial(9999, True); x.min(), "
       "((x == 2).float().mean() * 9).round()",
       "(int64[] 1, float32[] 6)"},
      {"torch.manual_seed(0); x = a(3).float().expand([9999, 3]).multinomial(2); "
       "x.sum(1).aminmax(), ((x[:, 0] == 2).float().mean() * 9).round()",
       "((int64[] 3, int64[] 3), float32[] 6)"},
  });
  expect_errors({
      {"torch.zeros([2]).multinomial(1)", "probability"},
      {"torch.ones([2]).multinomial(3)", "cannot sample"},
  });
}

TEST(Dropout, KeepsTheMeanInTraining) {
  expect_results({
      {"torch.manual_seed(0); x = torch.ones([99, 99, 2]); "
       "y = torch.feature_dropout(x, 0.75, True); y.max(), y.mean().round(), "
       "y[..., 0].equal(y[..., 1])",
       "(float32[] 4, float32[] 1, True)"},
      {"torch.manual_seed(0); torch.alpha_dropout(torch.ones([999]), 0.25, True).aminmax(), "
       "torch.alpha_dropout(f(2), 0.25, False)",
       "((float32[] -1.144, float32[] 1.248), float32[2] -1.25 0.5)"},
      {"torch.manual_seed(0); torch.rrelu(-torch.ones([9999]), 1, 5, True).mean().round(), "
       "torch.rrelu(f(2), 0.25, 0.75)",
       "(float32[] -3, float32[2] -0.625 0.5)"},
  });
}

TEST(Sampling, TakesFromAsAKeyword) {
  expect_results({
      {"f(1).uniform_(from=2., to=2.)", "float32[1] 2"},
      {"a(1).random_(from=4, to=5)", "int64[1] 4"},
  });
}

}  // namespace
}  // namespace relight
