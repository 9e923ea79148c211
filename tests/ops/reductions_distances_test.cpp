// The expected results are those of PyTorch 2.13.

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Distances, MatchPyTorch) {
  expect_results({
      {"torch.cdist(f(2, 1, 3), f(2, 3), 1.)", "float32[2, 1, 2] 0 3 3 0"},
      {"torch.cdist(f(1, 3), f(2, 3) + 1, 2., 1)", "float32[1, 2] 1.732 3.657"},
      {"torch.pdist(f(3, 2), 3.)", "float32[3] 0.9449 1.747 2.035"},
      {"torch.cosine_similarity(f(2, 3), f(3))", "float32[2] 1 -0.5002"},
      {"torch.pairwise_distance(f(2, 3), f(3) + 1)", "float32[2] 1.732 2.318"},
      {"f(2, 3).renorm(1, 0, 2.1)", "float32[2, 3] -1.167 0.4667 -0.4667 1.167 0.2333 -0.7"},
      {"f(2, 3).cov(fweights=a(3) + 1)", "float32[2, 2] 0.4604 -0.06667 -0.06667 0.6667"},
      {"f(2, 3).corrcoef()", "float32[2, 2] 1 -0.4271 -0.4271 1"},
      {"a(2).equal(a(2))", "True"},
      {"a(2).equal(a(1, 2))", "False"},
      {"f(2).allclose(f(2) + 0.1, 0., 0.2)", "True"},
      {"torch.isin(a(4), f(5) * 4)", "bool[4] 0 1 1 0"},
      {"torch.isin(3, a(4), invert=True)", "bool[] 0"},
      {"torch.isin(a(2) / 0, a(2) / 0)", "bool[2] 0 1"},
  });
}

}  // namespace
}  // namespace relight
