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
      {"torch.manual_seed(0); x = f(40000); x.uniform_(1., 5.).mean().round(), x.normal_(3., "
       "2.).std().round(), x.exponential_(0.25).mean().round()",
       "(float32[] 3, float32[] 2, float32[] 4)"},
      {"torch.manual_seed(0); x = f(40000); x.geometric_(0.2).mean().round(), x.log_normal_(2., "
       "1.).log().mean().round(), (x.cauchy_(3., 2.) < 5).float().mean().mul(4).round()",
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
      {"torch.manual_seed(0); x = a(3).float().multinomial(9999, True); x.min(), ((x == "
       "2).float().mean() * 9).round()",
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
      {"torch.manual_seed(0); x = torch.ones([99, 99, 2]); y = torch.feature_dropout(x, 0.75, "
       "True); y.max(), y.mean().round(), y[..., 0].equal(y[..., 1])",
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
      {"f(1).uniform_(from=2., to=2.), a(1).random_(from=4, to=5)", "(float32[1] 2, int64[1] 4)"},
  });
}

}  // namespace
}  // namespace relight
