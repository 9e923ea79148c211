// The expected results are those of PyTorch 2.13.

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Views, PickElements) {
  expect_results({
      {"a(2, 3)[1]", "int64[3] 3 4 5"},
      {"a(2, 3)[:, -1]", "int64[2] 2 5"},
      {"a(7)[1:-1:2]", "int64[3] 1 3 5"},
      {"a(7)[5:2]", "int64[0]"},
      {"a(7)[-100:100:1 << 62]", "int64[1] 0"},
      {"a(2, 4).narrow(1, -3, 2)", "int64[2, 2] 1 2 5 6"},
      {"a(5).unfold(0, 2, 2)", "int64[2, 2] 0 1 2 3"},
      {"a(3, 4).diagonal(1)", "int64[3] 1 6 11"},
      {"a(3, 4).diagonal(-2)", "int64[1] 8"},
      {"a(3, 4).diagonal(9)", "int64[0]"},
      {"a(2, 2, 2).diagonal(0, 2, 0)", "int64[2, 2] 0 5 2 7"},
  });
}

TEST(Views, RearrangeDimensions) {
  expect_results({
      {"a(2, 3).t()", "int64[3, 2] 0 3 1 4 2 5"},
      {"a(1, 2, 3).permute(2, 0, 1)", "int64[3, 1, 2] 0 3 1 4 2 5"},
      {"a(2, 1, 3).movedim([0, 2], [1, 0])", "int64[3, 2, 1] 0 3 1 4 2 5"},
      {"a(1, 2, 1).squeeze().size()", "[2]"},
      {"a(1, 2, 1).squeeze(1).size()", "[1, 2, 1]"},
      {"a(2).unsqueeze(-1).size()", "[2, 1]"},
      {"a(2, 1).expand(2, -1, 2)", "int64[2, 2, 2] 0 0 1 1 0 0 1 1"},
      {"a(1).expand_as(a(0))", "int64[0]"},
      {"x = a(1, 3); y = x; x.t_(); x.unsqueeze_(0); y.size()", "[1, 3, 1]"},
  });
}

TEST(Views, RegroupWithoutCopying) {
  expect_results({
      {"a(2, 6)[:, ::2].view(-1)", "int64[6] 0 2 4 6 8 10"},
      {"a(2, 4)[:, :2].view(2, 1, 2)", "int64[2, 1, 2] 0 1 4 5"},
      {"a(4, 3).t().view(3, 2, 2)", "int64[3, 2, 2] 0 3 6 9 1 4 7 10 2 5 8 11"},
      {"a(2, 4).t().unflatten(0, [-1, 2])", "int64[2, 2, 2] 0 4 1 5 2 6 3 7"},
      {"a(0, 3).view(3, 0, 5).size()", "[3, 0, 5]"},
      {"a(2, 3, 4).flatten(1).size()", "[2, 12]"},
      {"a(1)[0].flatten().size()", "[1]"},
      {"x = a(2, 2); x.reshape(4).zero_(); x", "int64[2, 2] 0 0 0 0"},
      {"x = a(2, 2); x.t().reshape(4).zero_(); x", "int64[2, 2] 0 1 2 3"},
  });
}

TEST(Views, Split) {
  expect_results({
      {"a(5).split(2)", "[int64[2] 0 1, int64[2] 2 3, int64[1] 4]"},
      {"a(5).split([1, 0, 4])", "[int64[1] 0, int64[0], int64[4] 1 2 3 4]"},
      {"a(0).split(3)", "[int64[0]]"},
      {"a(5).chunk(4)", "[int64[2] 0 1, int64[2] 2 3, int64[1] 4]"},
      {"a(6).chunk(3)", "[int64[2] 0 1, int64[2] 2 3, int64[2] 4 5]"},
      {"len(a(0).chunk(3))", "3"},
      {"a(5).tensor_split(3)", "[int64[2] 0 1, int64[2] 2 3, int64[1] 4]"},
      {"a(5).tensor_split([3, 1])", "[int64[3] 0 1 2, int64[0], int64[4] 1 2 3 4]"},
      {"a(2, 2).unbind(1)", "[int64[2] 0 2, int64[2] 1 3]"},
  });
}

TEST(Views, RefuseWhatDoesNotFit) {
  expect_errors({
      {"a(2, 3)[2]", "out of range"},
      {"a(3)[0][0]", "has no dimensions"},
      {"a(3)[::0]", "step must be positive"},
      {"a(3).narrow(0, 2, 2)", "do not fit"},
      {"a(2, 3).t().view(6)", "not compatible"},
      {"a(6).view(4, -1)", "is invalid for input of size 6"},
      {"a(4).view(4611686018427387905, 4)", "overflow"},
      {"a(1).expand(4611686018427387904, 4)", "overflow"},
      {"a(2, 2).permute(0, 0)", "multiple times"},
      {"a(5).split([1, 2])", "sum to 5"},
  });
}

TEST(TensorQueries, MatchPyTorch) {
  expect_results({
      {"torch.result_type(a(1), 0.5)", "6"},
      {"torch.result_type(f(1).half(), f(1).double()[0])", "5"},
      {"torch.result_type(True, 2)", "4"},
      {"torch.promote_types(0, 1)", "2"},
      {"torch.can_cast(6, 4)", "False"},
      {"a(3).is_signed()", "True"},
      {"a(3).is_same_size(f(3))", "True"},
      {"x = f(3); x.nbytes", "12"},
      {"x = f(3); x.itemsize", "4"},
      {"x = f(3); x.is_mps", "False"},
      {"x = f(3); x.get_device()", "-1"},
      {"x = f(3); torch._shape_as_tensor(x)", "int64[1] 3"},
      {"x = f(3); torch._cast_Long(x)", "int64[3] -1 0 0"},
  });
}

}  // namespace
}  // namespace relight
