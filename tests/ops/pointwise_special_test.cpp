// The expected results are those of PyTorch 2.13.

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(SpecialFunctions, MatchPyTorch) {
  expect_results({
      {"(f(4) + 0.25).erfinv()", "float32[4] -inf 0.8134 -0.2253 nan"},
      {"f(4).lgamma()", "float32[4] 1.366 0.5724 1.266 -0.09827"},
      {"(a(3) - 1).digamma().nan_to_num(7.)", "float32[3] 7 -3.403e+38 -0.5772"},
      {"f(3).digamma()", "float32[3] 3.714 -1.964 0.03649"},
      {"torch.polygamma(1, f(3))", "float32[3] 19.18 4.935 8.935"},
      {"torch.polygamma(2, f(3))", "float32[3] 123.7 -16.83 -0.8288"},
      {"torch.special_zeta(a(3) + 1, 0.5)", "float32[3] inf 4.935 8.414"},
      {"(f(2) + 3).mvlgamma(3)", "float32[2] 1.738 3.896"},
      {"x = f(4).double() * 30; x.i0()", "float64[4] 1.263e+15 3.396e+05 3.396e+05 1.263e+15"},
      {"x = f(4).double() * 30; torch.special_i1e(x)",
       "float64[4] -0.06449 0.1004 -0.1004 0.06449"},
      {"x = f(4).double() * 30; torch.special_erfcx(x[1:])",
       "float64[3] 0.03753 1.041e+98 0.01504"},
      {"x = f(4).double() * 30; torch.special_log_ndtr(x)",
       "float64[4] -707.7 -3.671e-51 -116.1 -4.605e-308"},
      {"torch.igamma(a(3) * 1., a(3) + 0.5)", "float32[3] 1 0.7769 0.7127"},
      {"torch.igammac(a(2) + 1., a(2) * 1.)", "float32[2] 1 0.7358"},
      {"torch.special_ndtri(a(4) / 3)", "float32[4] -inf -0.4307 0.4307 inf"},
      {"(a(4) * 4 - 4).gcd(a(1) + 6)", "int64[4] 2 6 2 2"},
      {"a(4).lcm(-a(4) * 2)", "int64[4] 0 2 4 6"},
      {"f(2).frexp()", "(float32[2] -0.625 0.5, int32[2] 1 0)"},
      {"f(1).nextafter(f(1) * 0) - f(1)", "float32[1] 1.192e-07"},
  });
}

}  // namespace
}  // namespace relight
