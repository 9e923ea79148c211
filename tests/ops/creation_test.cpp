// The expected results are those of PyTorch 2.13.

#include <string>

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Conversions, CopyOnlyWhenTheyMust) {
  expect_results({
      {"x = f(2); x.to(torch.float32).zero_(); x", "float32[2] 0 0"},
      {"x = f(2); x.to(torch.float32, False, True).zero_(); x.double().zero_(); x",
       "float32[2] -1.25 0.5"},
      {"x = f(2); y = torch.dropout(x, 0.5, False); y.zero_(); x, y",
       "(float32[2] 0 0, float32[2] 0 0)"},
      {"x = a(2, 3).t(); x.clone().stride()", "[1, 3]"},
      {"x = a(2, 3).t(); x.float().stride()", "[1, 3]"},
      {"x = a(2, 3).t(); x.contiguous().stride()", "[2, 1]"},
      {"f(2, 3, 2, 2).contiguous(memory_format=2).stride()", "[12, 1, 6, 3]"},
      {"(f(4) * 3).to(torch.int8)", "int8[4] -3 1 -1 3"},
      {"f(4).to(11)", "bool[4] 1 1 1 1"},
      {"(a(2) + 2049).half()", "float16[2] 2048 2050"},
      {"(a(2) + 255).byte()", "uint8[2] 255 0"},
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

TEST(WideUnsigned, AreConvertedViewedAndPicked) {
  const std::string x = "x = torch.tensor([1, 60000, -1]).to(torch.uint16); ";
  expect_results({
      {x + "x == -1", "bool[3] 0 0 1"},
      {x + "x != torch.tensor(65537)", "bool[3] 0 1 1"},
      {x + "x.is_signed()", "False"},
      {x + "x", "uint16[3] 1 60000 65535"},
      {x + "x.int()", "int32[3] 1 60000 65535"},
      {x + "x[1:].clone()", "uint16[2] 60000 65535"},
      {x + "x.view(dtype=torch.int16)", "int16[3] 1 -5536 -1"},
      {x + "x[a(2).flip(0)]", "uint16[2] 60000 1"},
      {x + "torch.cat([x[:1], x[2:]])", "uint16[2] 1 65535"},
      {x + "int(x[1])", "60000"},
      {x + "x / 1000", "float32[3] 0.001 60 65.54"},
      {x + "x * 0.001", "float32[3] 0.001 60 65.54"},
      {x + "x == 60000", "bool[3] 0 1 0"},
      {"torch.full([1], 4e9, dtype=torch.uint32).long()", "int64[1] 4000000000"},
      {"torch.tensor([-1]).to(torch.uint64).double() > 1e19", "bool[1] 1"},
  });
  expect_errors(
      {{x + "x + x", "cannot compute in uint16"}, {x + "x.sum()", "cannot compute in uint16"}});
}

TEST(Factories, InferDtypes) {
  expect_results({
      {"torch.zeros(2)", "float32[2] 0 0"},
      {"torch.full([1], 7)", "int64[1] 7"},
      {"torch.ones(1, dtype=torch.int8)", "int8[1] 1"},
      {"a(2).new_full([1], 2.5)", "int64[1] 2"},
      {"torch.ones_like(a(2))", "int64[2] 1 1"},
      {"torch.zeros_like(a(2, 3).t()).stride()", "[1, 3]"},
      {"torch.tensor([[1, 2], [3, 4]])", "int64[2, 2] 1 2 3 4"},
      {"torch.tensor(0.1)", "float32[] 0.1"},
      {"torch.tensor([True])", "bool[1] 1"},
      {"torch.eye(2, 3)", "float32[2, 3] 1 0 0 0 1 0"},
      {"torch.arange(5, 0, -2)", "int64[3] 5 3 1"},
      {"torch.arange(0, 1, 0.3)", "float32[4] 0 0.3 0.6 0.9"},
      {"torch.arange(2, dtype=torch.float64)", "float64[2] 0 1"},
      {"x = torch.rand(4000); bool(x.min() >= 0), bool(x.max() < 1), round(float(x.mean()) * 10)",
       "(True, True, 5)"},
      {"x = torch.dropout(torch.ones(9000), 0.75, True); float(x.max()), "
       "round(float(x.mean()) * 3)",
       "(4, 3)"},
  });
}

TEST(Factories, ComputeInTheDtypeOfOut) {
  expect_results({
      {"x = f(1).double(); torch.linspace(0.1, 0.1, 1, out=x); x == 0.1, "
       "torch.zeros([2], out=a(2))",
       "(bool[1] 1, int64[2] 0 0)"},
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

TEST(Progressions, MatchPyTorch) {
  expect_results({
      {"torch.linspace(-1, 2, 4)", "float32[4] -1 0 1 2"},
      {"torch.linspace(0.9, 7.9, 3, dtype=4)", "int64[3] 0 3 7"},
      {"torch.logspace(0, 3, 2, 2.)", "float32[2] 1 8"},
      {"torch.linspace(3, 4, 1)", "float32[1] 3"},
      {"torch.linspace(a(2)[1], 2, 0)", "float32[0]"},
      {"torch.range(1, 2, 0.5)", "float32[3] 1 1.5 2"},
      {"torch.arange(0, 2.5, dtype=4)", "int64[2] 0 1"},
      {"torch.arange(0, 2.5, dtype=3)", "int32[3] 0 1 2"},
      {"torch.arange(-1.5, 3.1, 1.5, dtype=3)", "int32[4] -1 0 1 2"},
      {"torch.hann_window(4)", "float32[4] 0 0.5 1 0.5"},
      {"torch.hamming_window(3, False)", "float32[3] 0.08 1 0.08"},
      {"torch.bartlett_window(1)", "float32[1] 1"},
      {"torch.blackman_window(4)[1:]", "float32[3] 0.34 1 0.34"},
      {"torch.kaiser_window(3, True, 2.)", "float32[3] 0.4387 0.9243 0.9243"},
      {"torch.bartlett_window(3)", "float32[3] 0 0.6667 0.6667"},
  });
}

TEST(Elements, MustFitTheirDtype) {
  expect_results({
      {"a(2).to(0).fill_(-1)", "uint8[2] 255 255"},
      {"torch.full([2], -128, dtype=1)", "int8[2] -128 -128"},
      {"torch.full([2], 300, dtype=11)", "bool[2] 1 1"},
      {R"(f(2).fill_(-float("inf")))", "float32[2] -inf -inf"},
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
      {"x = a(2).to(1); torch.where(x > 0, x, -128)", "int8[2] -128 1"},
      {"x = a(2).to(1); torch.where(x > 0, x, 300.)", "float32[2] 300 1"},
      {"x = a(2).to(1); torch.where(x > 0, x.to(0), -1)", "uint8[2] 255 1"},
      {"x = a(2).to(1); x.clamp(-0.5, 300)", "float32[2] 0 1"},
      {"x = a(2).to(1); torch.constant_pad_nd(x, [0, -1], 300)", "int8[1] 0"},
  });
}

TEST(Creation, RoundsAFloatToFloat32WhateverDtypeIsAskedFor) {
  expect_results({
      {"torch.tensor(16777217., dtype=torch.float64) - 16777216", "float64[] 0"},
      {"torch.tensor([16777217.], dtype=torch.int64)", "int64[1] 16777216"},
      {"torch.scalar_tensor(16777217., dtype=torch.float64) - 16777216", "float64[] 1"},
      {"torch.tensor(-float('inf'), dtype=torch.float64).isinf()", "bool[] 1"},
  });
  expect_errors({{"torch.tensor(-1e39, dtype=torch.float64)", "without overflow"}});
}

}  // namespace
}  // namespace relight
