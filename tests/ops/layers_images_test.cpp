// The expected results are those of PyTorch 2.13.

#include <string>

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Convolutions, MatchPyTorch) {
  expect_results({
      {"torch.conv1d(f(1, 2, 5), f(2, 2, 3), f(2), 2, 1)",
       "float32[1, 2, 3] -3.062 -0.75 -3.75 -1.062 1.75 0.8125"},
      {R"(torch.conv1d(f(1, 4), f(1, 1, 2), None, 1, "same"))",
       "float32[1, 4] 1.812 -0.875 1.25 -1.562"},
      {"torch.conv2d(f(1, 2, 4, 3), f(2, 1, 2, 2), None, [2, 1], [1, 0], [1, 2], 2)",
       "float32[1, 2, 3, 1] 0 -3.688 -1.562 0.5 -0.6875 -0.4375"},
      {"(torch.conv2d(f(2, 4, 21, 17).transpose(2, 3), f(6, 2, 3, 3), f(6), 1, 1, 1, 2) * f(2, 6, "
       "17, 21)).sum([0, 2, 3])",
       "float32[6] -5.156 7.359 10.83 -5.141 44.45 -24.19"},
  });
}

TEST(Convolutions, TakeShortcutsWithoutCopyingPatches) {
  expect_results({
      {"(torch.conv2d(f(2, 3, 19, 17), f(3, 1, 3, 3), f(3), [1, 2], 1, 1, 3) * f(2, 3, 19, "
       "9)).sum([0, 2, 3])",
       "float32[3] 14.86 -15.58 -28.34"},
      {"(torch.conv2d(f(2, 3, 19, 17), f(2, 3, 1, 1)) * f(2, 2, 19, 17)).sum([0, 2, 3])",
       "float32[2] -135.9 152.3"},
      {"torch.conv2d(f(1, 2, 2, 3)[:, :, :, 1:], f(1, 2, 1, 1))",
       "float32[1, 1, 2, 2] -0.625 0.125 -0.4375 0.3125"},
      {"torch.conv1d(f(1, 2, 2), f(1, 2, 1), None, 1, 1)", "float32[1, 1, 4] 0 1.312 0 0"},
      {"torch.conv_tbc(f(3, 1, 2), f(2, 2, 1), f(1), 1)", "float32[4, 1, 1] 0 2.375 -1.062 -1.938"},
  });
}

TEST(Pooling, TakesMaxima) {
  expect_results({
      {"torch.max_pool1d(f(1, 7), [2])", "float32[1, 3] 0.5 1.25 0.25"},
      {"torch.max_pool1d(f(1, 7), [2], [2], [0], [1], True)", "float32[1, 4] 0.5 1.25 0.25 1"},
      {"torch.max_pool1d(f(1, 5), [2], [2], [1], [1], True)", "float32[1, 3] -1.25 0.5 1.25"},
      {"torch.max_pool1d(f(1, 8), [2], [3], [1], [2], True)", "float32[1, 3] 0.5 0.25 0"},
      {"torch.max_pool2d(f(1, 4, 5), [3, 2], [2], [1, 0])", "float32[1, 2, 2] 1 1.25 1 1"},
  });
}

TEST(Pooling, ShiftsFractionalWindows) {
  expect_results({
      {"torch.fractional_max_pool2d(f(1, 1, 4, 7), [2, 2], [2, 4], torch.tensor([[[0.8, 0.1]]]))",
       "(float32[1, 1, 2, 4] 0.5 0.75 1.25 1 1.25 0.5 1.25 0.75, "
       "int64[1, 1, 2, 4] 1 9 3 6 14 23 25 20)"},
  });
}

TEST(Pooling, Averages) {
  expect_results({
      {"torch.avg_pool1d(f(1, 6), 3, 2, 1, True)", "float32[1, 4] -0.25 0.4167 0.25 -0.375"},
      {"torch.avg_pool1d(f(1, 6), 3, 2, 1, True, False)", "float32[1, 4] -0.375 0.4167 0.25 -0.75"},
      {"torch.avg_pool2d(a(1, 2, 4) - 5, 2, 2, 0, False, True, 3)", "int64[1, 1, 2] -3 0"},
      {"torch.avg_pool3d(f(1, 2, 2, 3), 2, 1)", "float32[1, 1, 1, 2] 0.2812 -0.375"},
      {"torch.adaptive_avg_pool2d(f(1, 3, 5), [2, 3])",
       "float32[1, 2, 3] -0.125 0.2083 0.3125 -0.3125 -0.2083 0.125"},
      {"torch.adaptive_avg_pool2d(f(2, 3, 5), 1)", "float32[2, 1, 1] 0 0.03333"},
  });
}

TEST(Pooling, FindsTheFirstMaximum) {
  expect_results({
      {"torch.max_pool2d_with_indices(a(1, 3, 4) % 3, 2, 2, 1)",
       "(int64[1, 2, 3] 0 2 0 2 2 2, int64[1, 2, 3] 0 2 3 8 5 11)"},
      {"torch.adaptive_max_pool1d(f(1, 7), 3)", "(float32[1, 3] 0.5 1.25 1, int64[1, 3] 1 3 6)"},
      {"torch.max_pool2d(-a(1, 2, 3), 2, 2, 1)", "int64[1, 2, 2] 0 -1 -3 -4"},
      {"torch.max_pool1d_with_indices(f(1, 6).log(), 2, 2, 0, 2)",
       "(float32[1, 2] nan nan, int64[1, 2] 2 2)"},
  });
}

TEST(TransposedConvolutions, AddOverlappingPatches) {
  expect_results({
      {"torch.conv_transpose1d(f(2, 3), f(2, 1, 3), f(1), 2, 1, 1)",
       "float32[1, 6] -1.562 -1.875 -0.9375 -2 -1.688 -0.4375"},
      {"torch.conv_transpose1d(a(1, 2, 2), a(2, 1, 2), None, 1, 0, 0, 2, 2)",
       "int64[1, 2, 4] 0 0 0 1 4 6 6 9"},
      {"(torch.conv_transpose2d(f(2, 4, 15, 14), f(4, 30, 3, 3), f(60), 2, 1, 0, 2) * f(2, 60, 29, "
       "27)).sum([0, 2, 3])[::12]",
       "float32[5] -20.66 0.1562 -2.781 -4.516 -6.609"},
  });
}

TEST(Patches, UnfoldAndFold) {
  expect_results({
      {"torch.im2col(f(1, 2, 3), [2, 2], [1, 2], [0, 1], [1, 2])",
       "float32[4, 2] 0 0.5 0.5 0 0 0.25 0.25 0"},
      {"torch.col2im(f(4, 4), [3, 3], 2, 1, 0, 1)",
       "float32[1, 3, 3] -1.25 0.75 -0.75 -1.5 3.5 -0.5 -0.25 0 0.25"},
  });
}

TEST(Resampling, PicksOrBlends) {
  expect_results({
      {"torch.upsample_nearest1d(f(1, 1, 3), [5])", "float32[1, 1, 5] -1.25 -1.25 0.5 0.5 -0.5"},
      {"torch._upsample_nearest_exact1d(f(1, 1, 3), None, [1.7])",
       "float32[1, 1, 5] -1.25 -1.25 0.5 -0.5 -0.5"},
      {"torch.upsample_linear1d(f(1, 1, 3), [4], False)",
       "float32[1, 1, 4] -1.25 -0.1562 0.125 -0.5"},
      {"torch.upsample_linear1d(f(1, 1, 3), [5], True)",
       "float32[1, 1, 5] -1.25 -0.375 0.5 0 -0.5"},
      {"torch.upsample_bicubic2d(f(1, 1, 2, 3), [1, 4], False)",
       "float32[1, 1, 1, 4] -0.02692 0.3497 0.05585 -0.6968"},
      {"torch.upsample_bilinear2d(f(1, 1, 2, 2), None, False, [1., 2.])",
       "float32[1, 1, 2, 4] -1.25 -0.8125 0.0625 0.5 -0.5 -0.0625 0.8125 1.25"},
      {"x = f(1, 1, 4, 7); torch._upsample_bilinear2d_aa(x, [1, 3], False)",
       "float32[1, 1, 1, 3] -0.1421 0.1054 -0.07366"},
      {"x = f(1, 1, 4, 7); torch._upsample_bicubic2d_aa(x, [1, 3], False)",
       "float32[1, 1, 1, 3] -0.1499 0.1147 -0.06766"},
      {"torch.upsample_bicubic2d((a(1, 1, 2, 3) * 101).to(torch.uint8), [3, 4], False)",
       "uint8[1, 1, 3, 4] 0 50 144 205 20 78 172 232 43 105 199 255"},
  });
}

TEST(GridSampling, HasThreeWaysOutside) {
  const std::string with_x_g = "x, g = f(1, 1, 3, 4), f(1, 1, 3, 2) * 1.1; ";
  expect_results({
      {with_x_g + "torch.grid_sampler(x, g, 0, 0, False)", "float32[1, 1, 1, 3] 0 0 -0.3145"},
      {with_x_g + "torch.grid_sampler(x, g, 1, 0, True)", "float32[1, 1, 1, 3] 0 0.75 -0.5"},
      {with_x_g + "torch.grid_sampler(x, g, 2, 0, False)",
       "float32[1, 1, 1, 3] 0.09191 0.01471 -0.5175"},
      {with_x_g + "torch.grid_sampler(x, g, 0, 1, False)",
       "float32[1, 1, 1, 3] -0.7812 -0.3 -0.4125"},
      {with_x_g + "torch.grid_sampler(x, g, 1, 1, True)", "float32[1, 1, 1, 3] -1 0.75 -0.5"},
      {with_x_g + "torch.grid_sampler(x, g, 2, 1, False)",
       "float32[1, 1, 1, 3] -0.7822 -0.249 -0.6188"},
      {with_x_g + "torch.grid_sampler(x, g, 0, 2, False)",
       "float32[1, 1, 1, 3] -0.4641 -0.2906 -0.4125"},
      {with_x_g + "torch.grid_sampler(x, g, 1, 2, True)", "float32[1, 1, 1, 3] 0.75 0.75 -0.5"},
      {with_x_g + "torch.grid_sampler(x, g, 2, 2, False)",
       "float32[1, 1, 1, 3] -0.4732 -0.2491 -0.6667"},
      {"torch.affine_grid_generator(f(1, 2, 3), [1, 1, 1, 2], False)",
       "float32[1, 1, 2, 2] 0.125 -1.375 -1.125 -0.125"},
  });
}

TEST(Detection, SuppressesAndAligns) {
  expect_results({
      {"boxes = torch.tensor([[0., 0., 4., 4.], [1., 0., 5., 4.], [3., 0., 7., 4.]]); "
       "ops.torchvision.nms(boxes, torch.tensor([3., 2., 4.]), 0.5)",
       "int64[2] 2 0"},
      {"r = torch.tensor([[1., 0.5, 1., 7., 5.]]); "
       "ops.torchvision.roi_align(f(2, 1, 4, 4), r, 0.5, 1, 2, -1, True)",
       "float32[1, 1, 1, 2] 0.2734 -0.3418"},
      {"r = torch.tensor([[1., 0.5, 1., 7., 5.]]); "
       "ops.torchvision.roi_align(f(2, 1, 4, 4), r, 1., 1, 2, 2, False)",
       "float32[1, 1, 1, 2] 0.1445 0"},
  });
}

}  // namespace
}  // namespace relight
