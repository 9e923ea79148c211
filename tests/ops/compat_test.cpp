// The expected results are those of PyTorch 2.13.

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(ExportedOperators, AnswerQueries) {
  expect_results({
      {"x = a(2, 3).t(); torch.sym_size(x, 0)", "3"},
      {"x = a(2, 3).t(); torch.sym_stride(x, 1)", "3"},
      {"x = a(2, 3).t(); torch.sym_numel(x)", "6"},
      {"x = a(2, 3).t(); torch.sym_is_contiguous(x)", "False"},
      {"torch._local_scalar_dense(a(3)[2])", "2"},
      {"torch._local_scalar_dense(f(1))", "-1.25"},
  });
}

TEST(ExportedOperators, FailOnlyWhereAnAssertionDoes) {
  expect_results({
      {R"(torch._assert_scalar(2, "no"); torch._assert_async(a(2)[1]); )"
       "torch.sym_constrain_range(3, min=3, max=3); "
       "torch._assert_tensor_metadata(a(2), [2], None, torch.int64); 1",
       "1"},
  });
  expect_errors({
      {R"(torch._assert_scalar(False, "too long"); 1)", "too long"},
      {R"(torch._assert_scalar(0, "too long"); 1)", "too long"},
      {R"(torch._assert_async(a(1), "is zero"); 1)", "is zero"},
      {"torch.sym_constrain_range(4, max=3); 1", "4 is not in the range"},
      {"torch.sym_constrain_range_for_size(-1); 1", "-1 is not in the range"},
      {"torch._assert_tensor_metadata(a(2), [3]); 1", "size [3], but got [2]"},
      {"torch._assert_tensor_metadata(a(2), dtype=torch.float32); 1", "dtype"},
  });
}

TEST(ExportedOperators, LeaveTheirArgumentsAsTheyWere) {
  expect_results({
      {"x = a(2, 2); torch.copy(x, f(2)), torch.fill(x, 7), torch.zero(x), x",
       "(int64[2, 2] -1 0 -1 0, int64[2, 2] 7 7 7 7, int64[2, 2] 0 0 0 0, int64[2, 2] 0 1 2 3)"},
      {"x = a(2); torch._to_copy(x).add_(1), torch.lift_fresh_copy(x).add_(2), "
       "torch.alias_copy(x).add_(3), torch.unbind_copy(x)[1].add_(4), x",
       "(int64[2] 1 2, int64[2] 2 3, int64[2] 3 4, int64[] 5, int64[2] 0 1)"},
      {"torch.native_dropout(f(2), 0.5, False), torch.native_dropout(f(2), 1., True)[1]",
       "((float32[2] -1.25 0.5, bool[2] 1 1), bool[2] 0 0)"},
  });
}

TEST(ExportedOperators, LayOutTheirResultsAsPyTorchDoes) {
  expect_results({
      {"torch.permute_copy(a(2, 3), [1, 0]).stride()", "[2, 1]"},
      {"torch.expand_copy(a(3), [2, 3]).stride()", "[3, 1]"},
      {"torch.empty_permuted([2, 3, 4], [2, 0, 1]).stride()", "[3, 1, 6]"},
      {"torch._safe_softmax(torch.tensor([[-inf, -inf], [0., -inf]]), 1)", "float32[2, 2] 0 0 1 0"},
  });
}

TEST(InternalForms, GiveWhatBackwardPassesNeed) {
  expect_results({
      {"torch._scaled_dot_product_attention_math(f(1, 2, 2), f(1, 3, 2), f(1, 3, 1), f(2, 3))",
       "(float32[1, 2, 1] 0.0961 -0.6286, "
       "float32[1, 2, 3] 0.1913 0.7396 0.06913 0.6353 0.3479 0.01676)"},
      {"torch._scaled_dot_product_attention_math(f(1, 2, 2), f(1, 3, 2), f(1, 3, 1), f(2, 3) > "
       "0)[0]",
       "float32[1, 2, 1] -0.1409 -0.2116"},
      {"torch._fused_rms_norm(f(2, 2), [2], f(2), None)",
       "(float32[2, 2] 1.641 0.2626 0.6565 0.6565, float32[2, 1] 1.05 1.05)"},
      {"torch._batch_norm_impl_index(f(2, 2), None, None, None, None, True, 0.1, 0.5, False)",
       "(float32[2, 2] -0.4685 -0.4685 0.4685 0.4685, float32[2] -0.875 0.875, "
       "float32[2] 1.249 1.249, uint8[0], 0)"},
  });
}

TEST(InternalForms, StandForPublicOperators) {
  expect_results({
      {"[torch._pad_enum(f(1, 3), [2, 0], mode) for mode in range(4)]",
       "[float32[1, 5] -0.5 0.5 -1.25 0.5 -0.5, float32[1, 5] -1.25 -1.25 -1.25 0.5 -0.5, "
       "float32[1, 5] 0.5 -0.5 -1.25 0.5 -0.5, float32[1, 5] 0 0 -1.25 0.5 -0.5]"},
      {"torch._add_relu(f(3), f(3), alpha=2)", "float32[3] 0 1.5 0"},
      {"torch._is_all_true(f(3) > 0)", "bool[] 0"},
      {"torch._is_any_true(f(3) > 0)", "bool[] 1"},
      {"x = f(2, 2); torch._no_grad_embedding_renorm_(x, a(1), 1., 2.); x",
       "float32[2, 2] -0.9285 0.3714 -0.5 1.25"},
      {"torch._no_grad_fill_(f(1), 2.)", "float32[1] 2"},
      {"torch._no_grad_uniform_(f(1), 3., 3.)", "float32[1] 3"},
      {"x = f(1, 1, 1, 2); torch.__upsample_nearest(x, None, 2)",
       "float32[1, 1, 2, 4] -1.25 -1.25 0.5 0.5 -1.25 -1.25 0.5 0.5"},
      {"x = f(1, 1, 1, 2); torch.__upsample_bilinear(x, [1, 3])",
       "float32[1, 1, 1, 3] -1.25 -0.375 0.5"},
      {R"(x = f(1, 1, 1, 2); torch.__upsample(x, [1, 4], None, "bilinear", False))",
       "float32[1, 1, 1, 4] -1.25 -0.8125 0.0625 0.5"},
  });
}

TEST(Decompositions, LeaveTheseBehind) {
  expect_results({
      {"torch._trilinear(f(2, 3), f(2, 3, 2), f(2, 2), [1, 3], [0], [1, 2], [2, 3])",
       "float32[2, 2] -1.297 2.531 2.812 0.8125"},
      {"torch.rrelu_with_noise_functional(f(2), f(2), 0.25, 0.25, True)",
       "(float32[2] -0.3125 0.5, float32[2] 0.25 1)"},
      {"torch.rrelu_with_noise(f(2), f(2), 0.25, 0.75)", "float32[2] -0.625 0.5"},
      {"torch._conj_physical(f(1) + 1j)", "complex64[1] -1.25 -1"},
  });
}

}  // namespace
}  // namespace relight
