// The expected results are those of PyTorch 2.13.

#include <string>

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Restriding, ShowsNoMoreOfAGrownStorageThanWasAskedFor) {
  const std::string x = "x = a(1); x.resize_([4]); x.resize_([5]); ";
  expect_results({{x + "x.fill_(3); x.resize_([6])", "int64[6] 3 3 3 3 3 0"}});
  expect_errors({{x + "x.as_strided([6], [1])", "out of bounds"}});
}

TEST(Restriding, GrowsAStorageForAllItsViews) {
  expect_results({
      {"x = a(4); v = x[:2]; x.resize_([64]); x.fill_(7); v", "int64[2] 7 7"},
      {"x = a(4); v = x[1:]; torch.mul(a(9), 2, out=x); x.resize_([10]); v.add_(1); v, x[:5]",
       "(int64[3] 3 5 7, int64[5] 0 3 5 7 8)"},
  });
}

TEST(Restriding, SeesTheWholeStorage) {
  expect_results({
      {"x = a(8)[2:4]; x.as_strided([2, 2], [3, 1])", "int64[2, 2] 2 3 5 6"},
      {"x = a(8)[2:4]; x.as_strided([2], [7], 0)", "int64[2] 0 7"},
      {"x = a(8)[2:4]; x.storage_offset()", "2"},
      {"x = a(6); x.as_strided([2], [2], 1).zero_(); x.resize_([2, 2])", "int64[2, 2] 0 0 2 0"},
      {"x = a(2); x.resize_([2, 3]); x.size(), x[0, :2], "
       "torch.empty_strided([2, 3], [1, 4]).stride()",
       "([2, 3], int64[2] 0 1, [1, 4])"},
  });
  expect_errors({
      {"a(4).as_strided([3], [2])", "out of bounds"},
  });
}

TEST(Restriding, ReinterpretsAndScatters) {
  const std::string with_x = "x = f(2, 2); x.view(dtype=torch.int32).bitwise_and_(2147483647); ";
  expect_results({
      {with_x + "x", "float32[2, 2] 1.25 0.5 0.5 1.25"},
      {with_x + "x[1].view(dtype=torch.int16)", "int16[4] 0 16128 0 16288"},
      {"a(2, 4).to(torch.uint8).view(dtype=torch.int32)", "int32[2, 1] 50462976 117835012"},
      {"x = f(6); torch.as_strided_scatter(x, a(2, 2) + 7., [2, 2], [3, 1], 1)",
       "float32[6] -1.25 7 8 1.25 9 10"},
      {"x = f(6); x[1]", "float32[] 0.5"},
  });
  expect_errors({
      {"f(3).view(dtype=torch.float64)", "whole elements of float64"},
      {"f(2, 2).t().view(dtype=torch.uint8)", "stride 1"},
      {"a(2).view(dtype=torch.bool)", "numbers as bools"},
      {"torch.as_strided_scatter(f(2), f(2), [2], [2])", "out of bounds"},
  });
}

}  // namespace
}  // namespace relight
