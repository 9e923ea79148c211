// The expected results are those of PyTorch 2.13.

#include <string>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Sorting, OrdersEveryKindOfNumber) {
  expect_results({
      {"torch.tensor([0., float(\"inf\"), -0., float(\"nan\"), -float(\"inf\"), 1e-40, "
       "-2.]).argsort(stable=True)",
       "int64[7] 4 6 0 2 5 1 3"},
      {"torch.tensor([9007199254740993, 9007199254740992]).argsort()", "int64[2] 1 0"},
      {"(a(4) % 2 == 0).sort(stable=True, descending=True)", "(bool[4] 1 1 0 0, int64[4] 0 2 1 3)"},
      {"f(2, 2).msort()", "float32[2, 2] -1.25 0.5 -0.5 1.25"},
      {"torch.tensor(3).sort()", "(int64[] 3, int64[] 0)"},
      {"(a(40) * 7 % 41).topk(2)", "(int64[2] 40 39, int64[2] 35 29)"},
      {"f(3, 2).topk(2, 0, False)", "(float32[2, 2] -1.25 -0.75 -0.5 0.5, int64[2, 2] 0 2 1 0)"},
      {"a(3).topk(0)", "(int64[0], int64[0])"},
      {"v, i = torch.zeros(0), a(0); torch.topk(f(5), 2, values=v, indices=i); v, i",
       "(float32[2] 1.25 0.5, int64[2] 3 1)"},
  });
}

TEST(Sorting, IsStableOnLongLinesOfEachWidth) {
  for (const char* dtype : {"float32", "float64", "int16", "int64"}) {
    const std::string sorted = fmt::format(
        "x = (a(3000) * 37 % 101 - 50).to(torch.{}); v, i = x.sort(stable=True, descending=True); ",
        dtype);
    expect_results({
        {sorted + "((v[1:] < v[:-1]) | ((v[1:] == v[:-1]) & (i[1:] > i[:-1]))).all()", "bool[] 1"},
        {sorted + "(x.topk(40)[0] == v[:40]).all() & (x[i] == v).all()", "bool[] 1"},
    });
  }
}

TEST(Sorting, SelectsByRank) {
  const std::string with_x = R"(x = torch.tensor([1., float("nan"), 0., float("nan"), 3.]); )";
  expect_results({
      {"f(2, 3).kthvalue(2)", "(float32[2] -0.5 0.25, int64[2] 2 1)"},
      {"f(4, 2).median(0, True)", "(float32[1, 2] -0.5 0, int64[1, 2] 1 3)"},
      {"f(6).median()", "float32[] -0.5"},
      {"f(0).median()", "float32[] nan"},
      {with_x + "x.median(0)", "(float32[] nan, int64[] 1)"},
      {with_x + "x.nanmedian(0)", "(float32[] 1, int64[] 0)"},
      {with_x + "x.nanmedian()", "float32[] 1"},
      {with_x + "x[1::2].nanmedian(0)", "(float32[] nan, int64[] 0)"},
      {"torch.tensor([[2, 1, 1, 2, 0], [5, 4, 3, 5, 6]]).mode()", "(int64[2] 1 5, int64[2] 2 3)"},
  });
}

TEST(Sorting, RefusesBadArguments) {
  expect_errors({
      {"a(3).topk(4)", "out of range"},
      {"a(3).kthvalue(0)", "out of range"},
      {"a(0, 2).median(0)", "non-zero size"},
  });
}

TEST(Sorting, GivesValuesAndPositions) {
  expect_results({
      {R"(x = torch.tensor([1., float("nan"), -1., 1.]); x.sort())",
       "(float32[4] -1 1 1 nan, int64[4] 2 0 3 1)"},
      {R"(x = torch.tensor([1., float("nan"), -1., 1.]); x.argsort(0, True))", "int64[4] 1 0 3 2"},
      {"f(2, 3).sort(0)",
       "(float32[2, 3] -1.25 0.25 -0.75 1.25 0.5 -0.5, int64[2, 3] 0 1 1 1 0 0)"},
      {"f(5).topk(2)", "(float32[2] 1.25 0.5, int64[2] 3 1)"},
  });
}

TEST(Quantiles, Interpolate) {
  const std::string with_x =
      "x = torch.tensor([[1., float(\"nan\"), 2.], [float(\"nan\"), float(\"nan\"), "
      "float(\"nan\")]]); ";
  expect_results({
      {"[f(4).quantile(0.4, interpolation=how) for how in [\"linear\", \"lower\", \"higher\", "
       "\"midpoint\", \"nearest\"]]",
       "[float32[] -0.3, float32[] -0.5, float32[] 0.5, float32[] 0, float32[] -0.5]"},
      {"f(2, 3).quantile(torch.tensor([0., 0.75]), 0, True)",
       "float32[2, 1, 3] -1.25 0.25 -0.75 0.625 0.4375 -0.5625"},
      {"f(2, 3).quantile(0.5, keepdim=True)", "float32[1, 1] -0.125"},
      {"torch.tensor(2.).quantile(0.5, 0)", "float32[] 2"},
      {with_x + "x.quantile(0., 1)", "float32[2] nan nan"},
      {with_x + "x.nanquantile(0.5, 1)", "float32[2] 1.5 nan"},
  });
}

TEST(Quantiles, RefuseBadArguments) {
  expect_errors({
      {"f(3).quantile(1.5)", "range [0, 1]"},
      {"a(3).quantile(0.5)", "float32 or float64"},
  });
}

TEST(Uniques, GroupElementsAndSlices) {
  expect_results({
      {"torch._unique2(torch.tensor([[float(\"nan\"), 1.], [float(\"nan\"), 1.]]), True, True, "
       "True)",
       "(float32[3] 1 nan nan, int64[2, 2] 1 0 2 0, int64[3] 2 1 1)"},
      {"torch._unique(a(4) % 2)", "(int64[2] 0 1, int64[0])"},
      {"x = torch.tensor([[2, 1, 1, 2], [0, 5, 5, 0]]); torch.unique_dim(x, 1)",
       "(int64[2, 2] 1 2 5 0, int64[4] 1 0 0 1, int64[2] 2 2)"},
      {"x = torch.tensor([[2, 1, 1, 2], [0, 5, 5, 0]]); "
       "torch.unique_consecutive(x, True, True, -1)",
       "(int64[2, 3] 2 1 2 0 5 0, int64[4] 0 1 1 2, int64[3] 1 2 1)"},
      {"torch.unique_consecutive(torch.tensor([1, 1, 2, 1]), False, True)",
       "(int64[3] 1 2 1, int64[0], int64[3] 2 1 1)"},
      {"torch._unique2(a(0, 2), True, True, True)", "(int64[0], int64[0, 2], int64[0])"},
  });
}

TEST(Searching, FindsBins) {
  expect_results({
      {R"(torch.searchsorted(a(2, 3), torch.tensor([[1., 2.5], [0., 4.]]), side="right"))",
       "int64[2, 2] 2 3 0 2"},
      {"torch.searchsorted(a(3), 1.5)", "int64[] 2"},
      {"torch.searchsorted(torch.tensor([5, 1, 3]), a(5), sorter=torch.tensor([1, 2, 0]), "
       "out_int32=True)",
       "int32[5] 0 0 1 1 2"},
      {R"(torch.bucketize(torch.tensor([float("nan"), 1.]), a(3)))", "int64[2] 3 1"},
  });
}

TEST(Searching, CountsInBins) {
  expect_results({
      {"torch.tensor([1, 3, 1]).bincount()", "int64[4] 0 2 0 1"},
      {"torch.tensor([1, 1]).bincount(f(2), 3)", "float32[3] 0 -0.75 0"},
      {"a(2).bincount(a(2))", "float64[2] 0 1"},
      {"f(11).histc(3)", "float32[3] 4 3 4"},
      {R"(torch.tensor([1., float("nan"), 3., 4.]).histc(2, 0, 3))", "float32[2] 1 1"},
      {"torch.ones(2).histc(4)", "float32[4] 0 0 2 0"},
      {"torch.histogram(f(11), torch.tensor([-1., 0., 0.5]), weight=f(11).abs(), density=True)",
       "(float32[2] 0.7692 0.4615, float32[3] -1 0 0.5)"},
      {"torch.histogram(f(11), 2)", "(float32[2] 5 6, float32[3] -1.25 0 1.25)"},
      {"torch.histogramdd(f(6, 2), 1, [0., 1., -1., 1.])",
       "(float32[1, 1] 2, [float32[2] 0 1, float32[2] -1 1])"},
      {"torch.histogramdd(f(6, 2), [torch.tensor([-2., 0., 2.]), torch.tensor([-1., 0., 1.])], "
       "density=True)[0]",
       "float32[2, 2] 0 0.25 0.125 0.125"},
      {"[torch.segment_reduce(f(4), how, lengths=torch.tensor([1, 0, 3])) for how in [\"max\", "
       "\"prod\", \"sum\"]]",
       "[float32[3] -1.25 -inf 1.25, float32[3] -1.25 1 -0.3125, float32[3] -1.25 0 1.25]"},
      {R"(torch.segment_reduce(f(4, 2), "mean", offsets=torch.tensor([1, 1, 3]), initial=1))",
       "float32[2, 2] 1 1 0.375 0.75"},
  });
}

TEST(Searching, RefusesBadArguments) {
  expect_errors({
      {"torch.searchsorted(a(2, 3), a(3, 3))", "must be a vector, or match"},
      {"torch.searchsorted(a(3), 1, right=True, side=\"left\")", "agree with right"},
      {"torch.tensor([-1, 2]).bincount()", "out of bounds"},
      {"torch.tensor([1., float(\"inf\")]).histc()", "must be finite"},
  });
}

}  // namespace
}  // namespace relight
