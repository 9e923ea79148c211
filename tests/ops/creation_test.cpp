// The expected results are those of PyTorch 2.13.

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Joining, PromotesAndSkipsEmptyVectors) {
  expect_results({
      {"torch.cat([a(2, 1), f(2, 2), torch.zeros(0)], -1)",
       "float32[2, 3] 0 -1.25 0.5 1 -0.5 1.25"},
      {"torch.stack([a(2), a(2) > 0], 1), torch.cat([a(0), a(0)], 1)",
       "(int64[2, 2] 0 0 1 1, int64[0])"},
      {"torch.vstack([a(2), a(1, 2)]), torch.hstack([a(2), a(1)[0]])",
       "(int64[2, 2] 0 1 0 1, int64[3] 0 1 0)"},
      {"x = f(1, 2, 2, 1).contiguous(memory_format=2); torch.cat([x, x]).is_contiguous()", "False"},
  });
}

TEST(Conversions, CopyOnlyWhenTheyMust) {
  expect_results({
      {"x = f(2); x.to(torch.float32).zero_(); x", "float32[2] 0 0"},
      {"x = f(2); x.to(torch.float32, False, True).zero_(); x.double().zero_(); x",
       "float32[2] -1.25 0.5"},
      {"x = f(2); y = torch.dropout(x, 0.5, False); y.zero_(); x, y",
       "(float32[2] 0 0, float32[2] 0 0)"},
      {"x = a(2, 3).t(); x.clone().stride(), x.float().stride(), x.contiguous().stride()",
       "([1, 3], [1, 3], [2, 1])"},
      {"f(2, 3, 2, 2).contiguous(memory_format=2).stride()", "[12, 1, 6, 3]"},
      {"(f(4) * 3).to(torch.int8), f(4).to(11), (a(2) + 2049).half(), (a(2) + 255).byte()",
       "(int8[4] -3 1 -1 3, bool[4] 1 1 1 1, float16[2] 2048 2050, uint8[2] 255 0)"},
  });
}

TEST(Out, ResizesAViewWithinItsStorage) {
  expect_results({
      {"x = a(4); torch.mul(a(2), 9, out=x[1:3].view(1, 2)); x", "int64[4] 0 0 9 3"},
      {"x = a(5); y = x[1:2]; torch.mul(a(3), 9, out=y); y.add_(1); x", "int64[5] 0 1 10 19 4"},
      {"x = a(3); y = x[1:]; torch.mul(a(4), 9, out=y); x, y, y.storage_offset()",
       "(int64[3] 0 0 9, int64[4] 0 9 18 27, 1)"},
  });
}

TEST(Products, ScaledByZeroAreNotComputed) {
  expect_results({
      {"torch.addmm(f(1, 1), f(1, 2) * nan, f(2, 1), alpha=0)", "float32[1, 1] -1.25"},
      {"torch.addmv(f(1), f(1, 400) * nan, f(400), beta=2, alpha=0)", "float32[1] -2.5"},
      {"torch.addmm(f(1, 1) * nan, f(1, 2) * inf, f(2, 1), beta=0, alpha=0)", "float32[1, 1] 0"},
  });
}

TEST(Products, ScaledByZeroShowTheirNaNsWherePyTorchDoesWithoutBlas) {
  expect_results({
      {"x = f(1, 1).half(); torch.addmm(x, x * nan, x, alpha=0)", "float16[1, 1] nan"},
      {"x = f(1, 7, 7); torch.baddbmm(x, x * nan, x, alpha=0).isnan().sum()", "int64[] 49"},
      {"x = f(1, 8, 8); torch.baddbmm(x, x * nan, x, alpha=0).isnan().sum()", "int64[] 0"},
  });
}

TEST(WideUnsigned, AreConvertedViewedAndPicked) {
  const std::string x = "x = torch.tensor([1, 60000, -1]).to(torch.uint16); ";
  expect_results({
      {x + "x, x.int(), x[1:].clone(), x.view(dtype=torch.int16)",
       "(uint16[3] 1 60000 65535, int32[3] 1 60000 65535, uint16[2] 60000 65535, int16[3] 1 "
       "-5536 -1)"},
      {x + "x[a(2).flip(0)], torch.cat([x[:1], x[2:]]), int(x[1])",
       "(uint16[2] 60000 1, uint16[2] 1 65535, 60000)"},
      {x + "x / 1000, x * 0.001, x == 60000",
       "(float32[3] 0.001 60 65.54, float32[3] 0.001 60 65.54, bool[3] 0 1 0)"},
      {"torch.full([1], 4e9, dtype=torch.uint32).long(), "
       "torch.tensor([-1]).to(torch.uint64).double() > 1e19",
       "(int64[1] 4000000000, bool[1] 1)"},
  });
  expect_errors(
      {{x + "x + x", "cannot compute in uint16"}, {x + "x.sum()", "cannot compute in uint16"}});
}

TEST(Factories, InferDtypes) {
  expect_results({
      {"torch.zeros(2), torch.full([1], 7), torch.ones(1, dtype=torch.int8)",
       "(float32[2] 0 0, int64[1] 7, int8[1] 1)"},
      {"a(2).new_full([1], 2.5), torch.ones_like(a(2)), torch.zeros_like(a(2, 3).t()).stride()",
       "(int64[1] 2, int64[2] 1 1, [1, 3])"},
      {"torch.tensor([[1, 2], [3, 4]]), torch.tensor(0.1), torch.tensor([True]), torch.eye(2, 3)",
       "(int64[2, 2] 1 2 3 4, float32[] 0.1, bool[1] 1, float32[2, 3] 1 0 0 0 1 0)"},
      {"torch.arange(5, 0, -2), torch.arange(0, 1, 0.3), torch.arange(2, dtype=torch.float64)",
       "(int64[3] 5 3 1, float32[4] 0 0.3 0.6 0.9, float64[2] 0 1)"},
      {"x = torch.rand(4000); bool(x.min() >= 0), bool(x.max() < 1), round(float(x.mean()) * 10)",
       "(True, True, 5)"},
      {"x = torch.dropout(torch.ones(9000), 0.75, True); float(x.max()), round(float(x.mean()) * "
       "3)",
       "(4, 3)"},
  });
}

TEST(Assignment, BroadcastsAndConverts) {
  expect_results({
      {"x = a(2, 2); x.copy_(f(2) * 4); x[0].fill_(9); x", "int64[2, 2] 9 9 -5 2"},
      {"x = a(5); x[1:] = x[:-1].clone(); x", "int64[5] 0 0 1 2 3"},
      {"x = torch.zeros(0); torch.add(f(2), a(2), out=x); x", "float32[2] -1.25 1.5"},
  });
}

TEST(Assignment, RefusesWhatPyTorchRefuses) {
  expect_errors({
      {"a(2).add_(a(2, 2))", "doesn't match the broadcast shape"},
      {"a(2).mul_(0.5)", "can't be cast"},
      {"a(1).expand(2).copy_(a(2))", "single memory location"},
      {"torch.cat([a(2, 2), a(3, 3)])", "must match except in dimension 0"},
      {"torch.stack([a(2), a(3)])", "equal size"},
      {"torch.zeros(-1)", "negative dimension"},
      {"torch.tensor([[1], [2, 3]])", "Expected sequence of length 1"},
  });
}

TEST(Rearranging, Pads) {
  expect_results({
      {"torch.constant_pad_nd(a(2, 3), [1, -1, 0, 1], 9)", "int64[3, 3] 9 0 1 9 3 4 9 9 9"},
      {"torch.reflection_pad1d(f(1, 4), [2, 1]), torch.replication_pad1d(f(1, 3), [-1, 2])",
       "(float32[1, 7] -0.5 0.5 -1.25 0.5 -0.5 1.25 -0.5, float32[1, 4] 0.5 -0.5 -0.5 -0.5)"},
      {"torch.pad(f(1, 1, 3), [2, 1], \"circular\"), torch.pad(f(2), [0, 1])",
       "(float32[1, 1, 6] 0.5 -0.5 -1.25 0.5 -0.5 -1.25, float32[3] -1.25 0.5 0)"},
  });
}

TEST(Rearranging, FlipsRollsAndRepeats) {
  expect_results({
      {"a(2, 3).flip([0, -1]), a(2, 3).roll([1], [1]), a(2, 3).roll([-2])",
       "(int64[2, 3] 5 4 3 2 1 0, int64[2, 3] 2 0 1 5 3 4, int64[2, 3] 2 3 4 5 0 1)"},
      {"a(2).repeat(2, 2), a(2, 2).t().repeat(1, 2), a(2, 3).tril(), a(2, 3).triu(1)",
       "(int64[2, 4] 0 1 0 1 0 1 0 1, int64[2, 4] 0 2 0 2 1 3 1 3, int64[2, 3] 0 0 0 3 4 0, "
       "int64[2, 3] 0 1 2 0 0 5)"},
  });
}

TEST(Ordering, SortsAndSums) {
  expect_results({
      {"x = torch.tensor([1., float(\"nan\"), -1., 1.]); x.sort(), x.argsort(0, True)",
       "((float32[4] -1 1 1 nan, int64[4] 2 0 3 1), int64[4] 1 0 3 2)"},
      {"f(2, 3).sort(0), f(5).topk(2)",
       "((float32[2, 3] -1.25 0.25 -0.75 1.25 0.5 -0.5, int64[2, 3] 0 1 1 1 0 0), (float32[2] 1.25 "
       "0.5, int64[2] 3 1))"},
      {"a(2, 3).cumsum(0), (a(3) > 0).cumsum(0), f(3).half().cumsum(-1)",
       "(int64[2, 3] 0 1 2 3 5 7, int64[3] 0 1 2, float16[3] -1.25 -0.75 -1.25)"},
  });
}

TEST(Factories, ComputeInTheDtypeOfOut) {
  expect_results({
      {"x = f(1).double(); torch.linspace(0.1, 0.1, 1, out=x); x == 0.1, torch.zeros([2], "
       "out=a(2))",
       "(bool[1] 1, int64[2] 0 0)"},
  });
}

}  // namespace
}  // namespace relight
