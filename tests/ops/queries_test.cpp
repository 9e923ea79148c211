// The expected results are those of PyTorch 2.13.

#include <string>

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Elements, MustFitTheirDtype) {
  expect_results({
      {"a(2).to(0).fill_(-1), torch.full([2], -128, dtype=1), torch.full([2], 300, dtype=11), "
       "f(2).fill_(-float(\"inf\"))",
       "(uint8[2] 255 255, int8[2] -128 -128, bool[2] 1 1, float32[2] -inf -inf)"},
  });
  expect_errors({
      {"a(2).to(1).fill_(300)", "without overflow"},
      {"torch.full([2], 256, dtype=0)", "without overflow"},
      {"torch.full_like(a(2), 1e300)", "without overflow"},
      {R"(a(2).masked_fill(a(2) > 0, -float("inf")))", "without overflow"},
  });
}

TEST(Elements, MustFitWhereverTheyAreStoredOrBound) {
  for (const char* source : {
           "torch.where(x > 0, x, 300)",
           "torch.where(x > 0, -129, x)",
           "x.clamp_min(300)",
           "x.clamp_max_(300)",
           "x.clamp(0, 300)",
           "torch.hardtanh(x, -300, 5)",
           "torch.threshold(x, 5, 300)",
           "torch.constant_pad_nd(x, [0, 1], 300)",
           "x.scatter(0, a(1), 300)",
           "x.index_fill(0, a(1), 300)",
           "x.index_fill(0, a(1), torch.tensor(300))",
           "x.masked_fill(x > 0, torch.tensor(300))",
       }) {
    expect_errors({{std::string("x = a(2).to(1); ") + source, "without overflow"}});
  }
  expect_results({
      {"x = a(2).to(1); torch.where(x > 0, x, -128), torch.where(x > 0, x, 300.), "
       "torch.where(x > 0, x.to(0), -1), x.clamp(-0.5, 300), torch.constant_pad_nd(x, [0, -1], "
       "300)",
       "(int8[2] -128 1, float32[2] 300 1, uint8[2] 255 1, float32[2] 0 1, int8[1] 0)"},
  });
}

TEST(TensorQueries, MatchPyTorch) {
  expect_results({
      {"torch.result_type(a(1), 0.5), torch.result_type(f(1).half(), f(1).double()[0]), "
       "torch.result_type(True, 2)",
       "(6, 5, 4)"},
      {"torch.promote_types(0, 1), torch.can_cast(6, 4), a(3).is_signed(), a(3).is_same_size(f(3))",
       "(2, False, True, True)"},
      {"x = f(3); x.nbytes, x.itemsize, x.is_mps, x.get_device(), torch._shape_as_tensor(x), "
       "torch._cast_Long(x)",
       "(12, 4, False, -1, int64[1] 3, int64[3] -1 0 0)"},
  });
}

TEST(Builtins, FollowTorchScript) {
  expect_results({
      {"\"aB c1d\".title(), \"aB\".swapcase(), \"Ab Cd\".istitle(), \"AB\".istitle(), "
       "\"a\\n\".isprintable()",
       "('Ab C1D', 'Ab', True, False, False)"},
      {R"("a1".isidentifier(), "1a".isidentifier(), "".isidentifier(), "_a".isidentifier())",
       "(True, False, False, False)"},
      {R"("ab".center(5, "."), "a".center(4, "."), "abc".center(2), "a\tbcd\te".expandtabs(3))",
       "('..ab.', '.a..', 'abc', 'a  bcd   e')"},
      {"\"a,b,c\".rsplit(\",\", 1), \"a  b\".rsplit(), \"a,b,c\".rpartition(\",\"), "
       "\"a\".rpartition(\",\")",
       "(['a,b', 'c'], ['a', '', 'b'], ('a,b', ',', 'c'), ('', '', 'a'))"},
      {R"("a\n\nb\n".splitlines(), len("a\nb".splitlines(True)), "a\015\nb".splitlines())",
       "(['a', '', 'b'], 3, ['a', '', 'b'])"},
      {R"(hash(3), hash(True), hash((1, 2)), hash("a") == hash("a"), hash(0.) == hash(-0.))",
       "(3, 1, 175247769363, True, True)"},
      {"torch.lgamma(4), torch.mathremainder(5, 3), max([1, 2], [1, 3]), min([1., 2.], [1.])",
       "(1.792, -1, [1, 3], [1])"},
  });
}

}  // namespace
}  // namespace relight
