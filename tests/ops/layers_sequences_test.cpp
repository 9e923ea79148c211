// The expected results are those of PyTorch 2.13.

#include <string>

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Recurrent, MatchPyTorch) {
  expect_results({
      {"torch.lstm_cell(f(1, 3), [f(1, 2), f(1, 2)], f(8, 3), f(8, 2), f(8), f(8))",
       "(float32[1, 2] 0.1852 -0.04693, float32[1, 2] 0.3422 -0.4162)"},
      {"torch.gru_cell(f(1, 3), f(1, 2), f(6, 3), f(6, 2), f(6), f(6))",
       "float32[1, 2] 0.1218 0.04146"},
      {"p = [f(4, 2), f(4, 1), f(4), f(4), -f(4, 2), f(4, 1), -f(4), f(4)] * 2; "
       "torch.lstm(f(1, 3, 2), [f(4, 1, 1), f(4, 1, 1)], p, True, 2, 0., False, True, True)",
       "(float32[1, 3, 2] -0.3897 0.09919 -0.4307 0.2362 -0.4468 0.53, "
       "float32[4, 1, 1] -0.5156 0.08815 -0.4468 0.09919, "
       "float32[4, 1, 1] -0.6971 0.1106 -0.6213 0.1503)"},
      {"p = [f(8, 3), f(8, 1), f(1, 2)]; "
       "torch.lstm(f(2, 1, 3), [f(1, 1, 1), f(1, 1, 2)], p, False, 1, 0., False, False, False)",
       "(float32[2, 1, 1] 0.1248 0.3048, float32[1, 1, 1] 0.3048, "
       "float32[1, 1, 2] -1.407 -0.5386)"},
  });
}

TEST(Recurrent, StopAtTheEndOfEachPackedSequence) {
  const std::string with_d_n =
      "d, n = torch._pack_padded_sequence(f(3, 2, 1), torch.tensor([3, 1]), False); ";
  expect_results({
      {with_d_n + "d", "float32[4, 1] -1.25 0.5 -0.5 0.25"},
      {with_d_n + "n", "int64[3] 2 1 1"},
      {with_d_n + "torch._pad_packed_sequence(d, n, True, 9., 4)",
       "(float32[2, 4, 1] -1.25 -0.5 0.25 9 0.5 9 9 9, int64[2] 3 1)"},
      {"p = [f(3, 2), f(3, 1), -f(3, 2), f(3, 1)]; "
       "torch.gru(f(4, 2), torch.tensor([2, 1, 1]), f(2, 2, 1), p, False, 1, 0., False, True)",
       "(float32[4, 2] -0.8431 0.431 0.3487 0.8843 0.4176 -0.3467 0.3023 -0.2956, "
       "float32[2, 2, 1] 0.3023 0.3487 0.431 0.8843)"},
      {"p = [f(4, 2), f(4, 1)]; "
       "torch.lstm(f(3, 2), torch.tensor([2, 1]), [f(1, 2, 1), f(1, 2, 1)], p, False, 1, 0., "
       "False, False)",
       "(float32[3, 1] -0.03987 -0.06331 -0.01364, float32[1, 2, 1] -0.01364 -0.06331, "
       "float32[1, 2, 1] -0.02482 -0.1198)"},
      {"torch.rnn_tanh(f(1, 3, 2), f(1, 1, 1), [f(1, 2), f(1, 1), f(1), f(1)], True, 1, 0., False, "
       "False, True)",
       "(float32[1, 3, 1] 0.7039 -0.9721 -0.962, float32[1, 1, 1] -0.962)"},
      {R"(torch.pad_sequence([f(1), f(3)], True, 9., "left"))",
       "float32[2, 3] 9 9 -1.25 -1.25 0.5 -0.5"},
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

TEST(Attention, GivesItsLogarithmicTotals) {
  expect_results({
      {"torch._scaled_dot_product_flash_attention_for_cpu(f(1, 2, 2, 2), f(1, 1, 3, 2), f(1, 1, 3, "
       "2), 0., True)",
       "(float32[1, 2, 2, 2] -1.25 0.5 -0.8014 0.9486 -1.25 0.5 -0.7778 0.9722, "
       "float32[1, 2, 2] 1.282 1.796 -0.4861 0.1092)"},
  });
}

TEST(Transformers, HideWhatTheMaskMarks) {
  expect_results({
      {"x = f(2, 2, 4); "
       "torch._native_multi_head_attention(x, x, x, 4, 2, f(12, 4), f(12), f(4, 4), f(4), a(2, 2) "
       "== 1, True, True, 1)",
       "(float32[2, 2, 4] 5.641 -2.188 -0.2188 -1.516 5.641 -2.188 -0.2188 -1.516 -1.836 -0.7249 "
       "1.456 -0.3636 -4.575 1.202 2.686 1.764, "
       "float32[2, 2, 2] 1 0 1 0 0.5278 0.4722 0.0008304 0.9992)"},
      {"g = f(4); "
       "torch._transformer_encoder_layer_fwd(f(1, 2, 4), 4, 2, f(12, 4), f(12), f(4, 4), f(4), "
       "True, False, 0.5, g, g, g, g, f(3, 4), f(3), f(4, 3), g)",
       "float32[1, 2, 4] 0.6189 0.7964 -0.4048 2.616 0.861 0.8574 -0.6323 2.137"},
  });
}

TEST(NestedTensors, HideTheirPadding) {
  const std::string with_x =
      "g = f(4); x = torch._nested_tensor_from_mask(f(2, 3, 4), a(3) < a(2, 1) + 1); "
      "x = torch._transformer_encoder_layer_fwd(x, 4, 2, f(12, 4), f(12), f(4, 4), f(4), True, "
      "False, 0.5, g, g, g, g, f(3, 4), f(3), f(4, 3), g) if g.dim() == 1 else g; ";
  expect_results({
      {with_x + "x.to_padded_tensor(0., [2, 3, 4])",
       "float32[2, 3, 4] 0.8718 0.8932 -0.666 1.974 0 0 0 0 0 0 0 0 0.1034 0.7507 -0.1448 2.864 "
       "-0.1826 0.8473 -0.02916 2.626 0 0 0 0"},
      {with_x + "x.to_padded_tensor(9.)[0]", "float32[2, 4] 0.8718 0.8932 -0.666 1.974 9 9 9 9"},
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

}  // namespace
}  // namespace relight
