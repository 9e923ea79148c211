// The expected results are those of PyTorch 2.13.

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(BatchNorm, UsesOrUpdatesItsStatistics) {
  expect_results({
      {"torch.batch_norm(f(2, 2, 2), f(2), f(2), f(2), f(2).abs(), False, 0.1, 0.5, False)",
       "float32[2, 2, 2] -1.25 -2.904 0 0.875 -2.667 -1.722 0.75 0.25"},
      {"m, v = f(2), f(2).abs(); "
       "torch.batch_norm(f(3, 2), None, None, m, v, True, 0.1, 0.5, False), m, v",
       "(float32[3, 2] -0.8018 0.1534 0 0.8437 0.8018 -0.9971, float32[2] -1.175 0.4833, "
       "float32[2] 1.181 0.5521)"},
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

TEST(Layers, RefuseImpossibleGeometry) {
  expect_errors({
      {"torch.conv_transpose1d(f(1, 2, 2), f(2, 1, 2), None, 1, 0, 1)", "output padding"},
      {"torch.avg_pool2d(f(1, 4, 4), 2, 2, 2)", "at most half"},
      {"torch.avg_pool2d(f(4, 4), 2)", "tensor of rank 2"},
      {"torch.upsample_nearest1d(f(1, 1, 2), [0])", "greater than 0"},
      {"torch.grid_sampler(f(1, 1, 2, 2), f(1, 1, 2, 3), 0, 0, False)", "does not suit"},
      {"torch.group_norm(f(1, 3, 2), 2)", "divisible"},
      {"torch._pack_padded_sequence(f(3, 2, 1), torch.tensor([1, 3]), False)", "sorted"},
      {"ops.torchvision.roi_align(f(1, 1, 2, 2), f(1, 5) + 5, 1., 1, 1, 1, False)", "no image"},
  });
}

TEST(Normalization, GivesAndTracksMoments) {
  expect_results({
      {"torch.native_group_norm(f(1, 4, 2), f(4), f(4), 1, 4, 2, 2, 0.5)",
       "(float32[1, 4, 2] 0.06762 -1.777 0.2892 1.027 -0.5662 -0.03641 2.409 1.084, "
       "float32[1, 2] 0 0.125, float32[1, 2] 0.8433 1.06)"},
      {"m, v = f(2), f(2).abs(); "
       "torch.instance_norm(f(2, 2, 2), None, None, m, v, True, 0.1, 0.5, False), m, v",
       "(float32[2, 2, 2] -0.7778 0.7778 -0.7778 0.7778 0.5774 -0.5774 0.5774 -0.5774, "
       "float32[2] -1.156 0.4937, float32[2] 1.227 0.5516)"},
      {"torch._native_batch_norm_legit(f(3, 2), f(2), None, True, 0.1, 0.5)",
       "(float32[3, 2] 1.002 0.0767 0 0.4218 -1.002 -0.4985, float32[2] -0.5 0.3333, "
       "float32[2] 1.069 0.9204)"},
      {"torch._weight_norm(f(2, 3), f(2, 1))",
       "float32[2, 3] 1.088 -0.4352 0.4352 0.4226 0.08452 -0.2535"},
  });
}

}  // namespace
}  // namespace relight
