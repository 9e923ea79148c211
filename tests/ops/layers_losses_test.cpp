// The expected results are those of PyTorch 2.13.

#include <string>

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Losses, MatchPyTorch) {
  const std::string with_x_y = "x, y = f(3), f(3).flip(0) * 3; ";
  expect_results({
      {with_x_y + "torch.mse_loss(x, y)", "float32[] 3.875"},
      {with_x_y + "torch.l1_loss(x, y, 2)", "float32[] 4.5"},
      {with_x_y + "torch.huber_loss(x, y, 0, 1.5)", "float32[3] 0.03125 0.5 3.75"},
      {with_x_y + "torch.smooth_l1_loss(x, y, 0, 1.5)", "float32[3] 0.02083 0.3333 2.5"},
      {"p = a(3) / 2; torch.binary_cross_entropy(p, p.flip(0), p, 0)", "float32[3] 0 0.3466 100"},
      {"p = a(3) / 2; torch.binary_cross_entropy_with_logits(f(3), p, None, p)",
       "float32[] 0.6105"},
      {"p = a(3) / 2; torch.kl_div(f(3), p)", "float32[] -0.03219"},
      {"torch.cross_entropy_loss(f(3, 4), a(3), f(4).abs(), 1, 1, 0.2)", "float32[] 2.468"},
      {"torch.nll_loss_nd(f(1, 3, 2), a(1, 2), None, 0)", "float32[1, 2] 1.25 -1.25"},
      {"torch.cross_entropy_loss(f(2, 3), a(2, 3) / 9, f(3).abs(), 1, -100, 0.2)",
       "float32[] 0.7365"},
      {"torch.cross_entropy_loss(f(3), a(2)[1])", "float32[] 0.4329"},
  });
  expect_errors({
      {"torch.nll_loss(f(2, 2), a(2) + 1)", "out of"},
  });
}

TEST(Losses, KeepMargins) {
  const std::string with_y = "y = torch.tensor([1., -1.]); ";
  expect_results({
      {with_y + "torch.soft_margin_loss(f(2), y)", "float32[] 1.238"},
      {with_y + "torch.margin_ranking_loss(f(2), -f(2), y, 0.5, 0)", "float32[2] 3 1.5"},
      {with_y + "torch.hinge_embedding_loss(f(2), y, 1., 0)", "float32[2] -1.25 0.5"},
      {with_y + "torch.cosine_embedding_loss(f(2, 3), f(3, 3)[1:], y, -1., 0)",
       "float32[2] 1.5 1.956"},
      {"torch.triplet_margin_loss(f(2, 3), -f(2, 3), f(3, 3)[1:], 1., 2., 1e-6, True, 0)",
       "float32[2] 2.415 3.525"},
  });
}

}  // namespace
}  // namespace relight
