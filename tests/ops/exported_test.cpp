// The expected results are those of PyTorch 2.13.

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(ExportedOperators, AnswerQueries) {
  expect_results({
      {"x = a(2, 3).t(); torch.sym_size(x, 0), torch.sym_stride(x, 1), torch.sym_numel(x), "
       "torch.sym_is_contiguous(x)",
       "(3, 3, 6, False)"},
      {"torch._local_scalar_dense(a(3)[2]), torch._local_scalar_dense(f(1))", "(2, -1.25)"},
  });
}

TEST(ExportedOperators, FailOnlyWhereAnAssertionDoes) {
  expect_results({
      {R"(torch._assert_scalar(2, "no"); torch._assert_async(a(2)[1]); )"
       "torch.sym_constrain_range(3, min=3, max=3); torch._assert_tensor_metadata(a(2), [2], None, "
       "torch.int64); 1",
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
      {"torch.permute_copy(a(2, 3), [1, 0]).stride(), torch.expand_copy(a(3), [2, 3]).stride(), "
       "torch.empty_permuted([2, 3, 4], [2, 0, 1]).stride()",
       "([2, 1], [3, 1], [3, 1, 6])"},
      {"torch._safe_softmax(torch.tensor([[-inf, -inf], [0., -inf]]), 1)", "float32[2, 2] 0 0 1 0"},
  });
}

}  // namespace
}  // namespace relight
