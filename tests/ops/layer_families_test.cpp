// The expected results are those of PyTorch 2.13.

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Pooling, ShiftsFractionalWindows) {
  expect_results({
      {"torch.fractional_max_pool2d(f(1, 1, 4, 7), [2, 2], [2, 4], torch.tensor([[[0.8, 0.1]]]))",
       "(float32[1, 1, 2, 4] 0.5 0.75 1.25 1 1.25 0.5 1.25 0.75, int64[1, 1, 2, 4] 1 9 3 6 14 23 "
       "25 20)"},
  });
}

TEST(Attention, GivesItsLogarithmicTotals) {
  expect_results({
      {"torch._scaled_dot_product_flash_attention_for_cpu(f(1, 2, 2, 2), f(1, 1, 3, 2), f(1, 1, 3, "
       "2), 0., True)",
       "(float32[1, 2, 2, 2] -1.25 0.5 -0.8014 0.9486 -1.25 0.5 -0.7778 0.9722, float32[1, 2, 2] "
       "1.282 1.796 -0.4861 0.1092)"},
  });
}

TEST(Padding, WrapsAroundWhatRemains) {
  expect_results({
      {"torch.pad(f(1, 4), [-1, 2], \"circular\")", "float32[1, 5] 0.5 -0.5 1.25 0.5 -0.5"},
  });
}

TEST(Convolutions, TakeShortcutsWithoutCopyingPatches) {
  expect_results({
      {"(torch.conv2d(f(2, 3, 19, 17), f(3, 1, 3, 3), f(3), [1, 2], 1, 1, 3) * f(2, 3, 19, "
       "9)).sum([0, 2, 3])",
       "float32[3] 14.86 -15.58 -28.34"},
      {"(torch.conv2d(f(2, 3, 19, 17), f(2, 3, 1, 1)) * f(2, 2, 19, 17)).sum([0, 2, 3])",
       "float32[2] -135.9 152.3"},
      {"torch.conv2d(f(1, 2, 2, 3)[:, :, :, 1:], f(1, 2, 1, 1)), torch.conv1d(f(1, 2, 2), f(1, 2, "
       "1), None, 1, 1)",
       "(float32[1, 1, 2, 2] -0.625 0.125 -0.4375 0.3125, float32[1, 1, 4] 0 1.312 0 0)"},
      {"torch.conv_tbc(f(3, 1, 2), f(2, 2, 1), f(1), 1)", "float32[4, 1, 1] 0 2.375 -1.062 -1.938"},
  });
}

TEST(TransposedConvolutions, AddOverlappingPatches) {
  expect_results({
      {"torch.conv_transpose1d(f(2, 3), f(2, 1, 3), f(1), 2, 1, 1), torch.conv_transpose1d(a(1, 2, "
       "2), a(2, 1, 2), None, 1, 0, 0, 2, 2)",
       "(float32[1, 6] -1.562 -1.875 -0.9375 -2 -1.688 -0.4375, int64[1, 2, 4] 0 0 0 1 4 6 6 9)"},
      {"(torch.conv_transpose2d(f(2, 4, 15, 14), f(4, 30, 3, 3), f(60), 2, 1, 0, 2) * f(2, 60, 29, "
       "27)).sum([0, 2, 3])[::12]",
       "float32[5] -20.66 0.1562 -2.781 -4.516 -6.609"},
  });
}

TEST(Pooling, Averages) {
  expect_results({
      {"torch.avg_pool1d(f(1, 6), 3, 2, 1, True), torch.avg_pool1d(f(1, 6), 3, 2, 1, True, False)",
       "(float32[1, 4] -0.25 0.4167 0.25 -0.375, float32[1, 4] -0.375 0.4167 0.25 -0.75)"},
      {"torch.avg_pool2d(a(1, 2, 4) - 5, 2, 2, 0, False, True, 3), torch.avg_pool3d(f(1, 2, 2, 3), "
       "2, 1)",
       "(int64[1, 1, 2] -3 0, float32[1, 1, 1, 2] 0.2812 -0.375)"},
      {"torch.adaptive_avg_pool2d(f(1, 3, 5), [2, 3]), torch.adaptive_avg_pool2d(f(2, 3, 5), 1)",
       "(float32[1, 2, 3] -0.125 0.2083 0.3125 -0.3125 -0.2083 0.125, float32[2, 1, 1] 0 0.03333)"},
  });
}

TEST(Pooling, FindsTheFirstMaximum) {
  expect_results({
      {"torch.max_pool2d_with_indices(a(1, 3, 4) % 3, 2, 2, 1), torch.adaptive_max_pool1d(f(1, 7), "
       "3)",
       "((int64[1, 2, 3] 0 2 0 2 2 2, int64[1, 2, 3] 0 2 3 8 5 11), (float32[1, 3] 0.5 1.25 1, "
       "int64[1, 3] 1 3 6))"},
      {"torch.max_pool2d(-a(1, 2, 3), 2, 2, 1), torch.max_pool1d_with_indices(f(1, 6).log(), 2, 2, "
       "0, 2)",
       "(int64[1, 2, 2] 0 -1 -3 -4, (float32[1, 2] nan nan, int64[1, 2] 2 2))"},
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
      {"torch.upsample_nearest1d(f(1, 1, 3), [5]), torch._upsample_nearest_exact1d(f(1, 1, 3), "
       "None, [1.7])",
       "(float32[1, 1, 5] -1.25 -1.25 0.5 0.5 -0.5, float32[1, 1, 5] -1.25 -1.25 0.5 -0.5 -0.5)"},
      {"torch.upsample_linear1d(f(1, 1, 3), [4], False), torch.upsample_linear1d(f(1, 1, 3), [5], "
       "True)",
       "(float32[1, 1, 4] -1.25 -0.1562 0.125 -0.5, float32[1, 1, 5] -1.25 -0.375 0.5 0 -0.5)"},
      {"torch.upsample_bicubic2d(f(1, 1, 2, 3), [1, 4], False), torch.upsample_bilinear2d(f(1, 1, "
       "2, 2), None, False, [1., 2.])",
       "(float32[1, 1, 1, 4] -0.02692 0.3497 0.05585 -0.6968, float32[1, 1, 2, 4] -1.25 -0.8125 "
       "0.0625 0.5 -0.5 -0.0625 0.8125 1.25)"},
      {"x = f(1, 1, 4, 7); torch._upsample_bilinear2d_aa(x, [1, 3], False), "
       "torch._upsample_bicubic2d_aa(x, [1, 3], False)",
       "(float32[1, 1, 1, 3] -0.1421 0.1054 -0.07366, float32[1, 1, 1, 3] -0.1499 0.1147 "
       "-0.06766)"},
      {"torch.upsample_bicubic2d((a(1, 1, 2, 3) * 101).to(torch.uint8), [3, 4], False)",
       "uint8[1, 1, 3, 4] 0 50 144 205 20 78 172 232 43 105 199 255"},
  });
}

TEST(GridSampling, HasThreeWaysOutside) {
  expect_results({
      {"x, g = f(1, 1, 3, 4), f(1, 1, 3, 2) * 1.1; torch.grid_sampler(x, g, 0, 0, False), "
       "torch.grid_sampler(x, g, 1, 0, True), torch.grid_sampler(x, g, 2, 0, False)",
       "(float32[1, 1, 1, 3] 0 0 -0.3145, float32[1, 1, 1, 3] 0 0.75 -0.5, float32[1, 1, 1, 3] "
       "0.09191 0.01471 -0.5175)"},
      {"x, g = f(1, 1, 3, 4), f(1, 1, 3, 2) * 1.1; torch.grid_sampler(x, g, 0, 1, False), "
       "torch.grid_sampler(x, g, 1, 1, True), torch.grid_sampler(x, g, 2, 1, False)",
       "(float32[1, 1, 1, 3] -0.7812 -0.3 -0.4125, float32[1, 1, 1, 3] -1 0.75 -0.5, float32[1, 1, "
       "1, 3] -0.7822 -0.249 -0.6188)"},
      {"x, g = f(1, 1, 3, 4), f(1, 1, 3, 2) * 1.1; torch.grid_sampler(x, g, 0, 2, False), "
       "torch.grid_sampler(x, g, 1, 2, True), torch.grid_sampler(x, g, 2, 2, False)",
       "(float32[1, 1, 1, 3] -0.4641 -0.2906 -0.4125, float32[1, 1, 1, 3] 0.75 0.75 -0.5, "
       "float32[1, 1, 1, 3] -0.4732 -0.2491 -0.6667)"},
      {"torch.affine_grid_generator(f(1, 2, 3), [1, 1, 1, 2], False)",
       "float32[1, 1, 2, 2] 0.125 -1.375 -1.125 -0.125"},
  });
}

TEST(Normalization, GivesAndTracksMoments) {
  expect_results({
      {"torch.native_group_norm(f(1, 4, 2), f(4), f(4), 1, 4, 2, 2, 0.5)",
       "(float32[1, 4, 2] 0.06762 -1.777 0.2892 1.027 -0.5662 -0.03641 2.409 1.084, float32[1, 2] "
       "0 0.125, float32[1, 2] 0.8433 1.06)"},
      {"m, v = f(2), f(2).abs(); torch.instance_norm(f(2, 2, 2), None, None, m, v, True, 0.1, 0.5, "
       "False), m, v",
       "(float32[2, 2, 2] -0.7778 0.7778 -0.7778 0.7778 0.5774 -0.5774 0.5774 -0.5774, float32[2] "
       "-1.156 0.4937, float32[2] 1.227 0.5516)"},
      {"torch._native_batch_norm_legit(f(3, 2), f(2), None, True, 0.1, 0.5)",
       "(float32[3, 2] 1.002 0.0767 0 0.4218 -1.002 -0.4985, float32[2] -0.5 0.3333, float32[2] "
       "1.069 0.9204)"},
      {"torch._weight_norm(f(2, 3), f(2, 1))",
       "float32[2, 3] 1.088 -0.4352 0.4352 0.4226 0.08452 -0.2535"},
  });
}

TEST(Recurrent, StopAtTheEndOfEachPackedSequence) {
  expect_results({
      {"d, n = torch._pack_padded_sequence(f(3, 2, 1), torch.tensor([3, 1]), False); d, n, "
       "torch._pad_packed_sequence(d, n, True, 9., 4)",
       "(float32[4, 1] -1.25 0.5 -0.5 0.25, int64[3] 2 1 1, (float32[2, 4, 1] -1.25 -0.5 0.25 9 "
       "0.5 9 9 9, int64[2] 3 1))"},
      {"p = [f(3, 2), f(3, 1), -f(3, 2), f(3, 1)]; torch.gru(f(4, 2), torch.tensor([2, 1, 1]), "
       "f(2, 2, 1), p, False, 1, 0., False, True)",
       "(float32[4, 2] -0.8431 0.431 0.3487 0.8843 0.4176 -0.3467 0.3023 -0.2956, float32[2, 2, 1] "
       "0.3023 0.3487 0.431 0.8843)"},
      {"p = [f(4, 2), f(4, 1)]; torch.lstm(f(3, 2), torch.tensor([2, 1]), [f(1, 2, 1), f(1, 2, "
       "1)], p, False, 1, 0., False, False)",
       "(float32[3, 1] -0.03987 -0.06331 -0.01364, float32[1, 2, 1] -0.01364 -0.06331, float32[1, "
       "2, 1] -0.02482 -0.1198)"},
      {"torch.rnn_tanh(f(1, 3, 2), f(1, 1, 1), [f(1, 2), f(1, 1), f(1), f(1)], True, 1, 0., False, "
       "False, True)",
       "(float32[1, 3, 1] 0.7039 -0.9721 -0.962, float32[1, 1, 1] -0.962)"},
      {"torch.pad_sequence([f(1), f(3)], True, 9., \"left\")",
       "float32[2, 3] 9 9 -1.25 -1.25 0.5 -0.5"},
  });
}

TEST(Transformers, HideWhatTheMaskMarks) {
  expect_results({
      {"x = f(2, 2, 4); torch._native_multi_head_attention(x, x, x, 4, 2, f(12, 4), f(12), f(4, "
       "4), f(4), a(2, 2) == 1, True, True, 1)",
       "(float32[2, 2, 4] 5.641 -2.188 -0.2188 -1.516 5.641 -2.188 -0.2188 -1.516 -1.836 -0.7249 "
       "1.456 -0.3636 -4.575 1.202 2.686 1.764, float32[2, 2, 2] 1 0 1 0 0.5278 0.4722 0.0008304 "
       "0.9992)"},
      {"g = f(4); torch._transformer_encoder_layer_fwd(f(1, 2, 4), 4, 2, f(12, 4), f(12), f(4, 4), "
       "f(4), True, False, 0.5, g, g, g, g, f(3, 4), f(3), f(4, 3), g)",
       "float32[1, 2, 4] 0.6189 0.7964 -0.4048 2.616 0.861 0.8574 -0.6323 2.137"},
  });
}

TEST(Detection, SuppressesAndAligns) {
  expect_results({
      {"boxes = torch.tensor([[0., 0., 4., 4.], [1., 0., 5., 4.], [3., 0., 7., 4.]]); "
       "ops.torchvision.nms(boxes, torch.tensor([3., 2., 4.]), 0.5)",
       "int64[2] 2 0"},
      {"r = torch.tensor([[1., 0.5, 1., 7., 5.]]); ops.torchvision.roi_align(f(2, 1, 4, 4), r, "
       "0.5, 1, 2, -1, True), ops.torchvision.roi_align(f(2, 1, 4, 4), r, 1., 1, 2, 2, False)",
       "(float32[1, 1, 1, 2] 0.2734 -0.3418, float32[1, 1, 1, 2] 0.1445 0)"},
  });
}

TEST(Layers, MayGatherTheirOutputsInAnEmptyDict) {
  expect_results(
      {{"d = torch.dict(); d[\"x\"] = a(2); d[\"x\"], len(torch.dict())", "(int64[2] 0 1, 0)"}});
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

TEST(NestedTensors, HideTheirPadding) {
  expect_results({
      {"g = f(4); x = torch._nested_tensor_from_mask(f(2, 3, 4), a(3) < a(2, 1) + 1); x = "
       "torch._transformer_encoder_layer_fwd(x, 4, 2, f(12, 4), f(12), f(4, 4), f(4), True, False, "
       "0.5, g, g, g, g, f(3, 4), f(3), f(4, 3), g) if g.dim() == 1 else g; x.to_padded_tensor(0., "
       "[2, 3, 4]), x.to_padded_tensor(9.)[0]",
       "(float32[2, 3, 4] 0.8718 0.8932 -0.666 1.974 0 0 0 0 0 0 0 0 0.1034 0.7507 -0.1448 2.864 "
       "-0.1826 0.8473 -0.02916 2.626 0 0 0 0, float32[2, 4] 0.8718 0.8932 -0.666 1.974 9 9 9 9)"},
  });
  expect_errors({
      {"torch._nested_tensor_from_mask(f(1, 2, 2), a(1, 2) > 0)", "left-aligned"},
      {"x = torch._nested_tensor_from_mask(f(1, 2, 2), a(1, 2) < 1); "
       "x.softmax(1).to_padded_tensor(0.)",
       "nested tensors only between"},
      {"torch._nested_tensor_from_mask(f(1, 2, 2), a(1, 2) < 2).to_padded_tensor(0., [1, 1, 2])",
       "does not hold the sequences"},
  });
}

TEST(FakeQuantization, RoundsToLevels) {
  expect_results({
      {"torch.fake_quantize_per_tensor_affine(f(5), 0.3, 2, 0, 5), "
       "torch.fake_quantize_per_channel_affine(f(2, 3), torch.tensor([0.2, 0.7]), a(2).int(), 0, "
       "-3, 3)",
       "(float32[5] -0.6 0.6 -0.6 0.9 0.3, float32[2, 3] -0.6 0.4 -0.4 1.4 0 -0.7)"},
  });
}

}  // namespace
}  // namespace relight
