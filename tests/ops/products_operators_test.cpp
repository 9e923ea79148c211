// The expected results are those of PyTorch 2.13.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Products, HandleEveryRank) {
  expect_results({
      {"a(3) @ a(3)", "int64[] 5"},
      {"a(2, 3) @ a(3)", "int64[2] 5 14"},
      {"a(2) @ a(2, 3)", "int64[3] 3 4 5"},
      {"a(2, 0) @ a(0, 1)", "int64[2, 1] 0 0"},
      {"a(2, 1, 1, 3) @ a(2, 3, 1)", "int64[2, 2, 1, 1] 5 14 14 50"},
      {"a(2) @ a(2, 2, 2)", "int64[2, 2] 2 3 6 7"},
      {"a(2, 2, 2).transpose(0, 1) @ a(2, 1)", "int64[2, 2, 1] 1 5 3 7"},
      {"torch.linear(f(2, 1, 3), f(2, 3), f(2))", "float32[2, 1, 2] 0.8125 -0.5625 -2.312 2.688"},
      {"torch.linear(f(300), f(2, 300))", "float32[2] 187.7 91.75"},
      {"torch.addmm(f(2), f(2, 3), f(3, 2), beta=0.5, alpha=2)",
       "float32[2, 2] 1.75 1 -4.375 3.25"},
      {"f(1, 9).half().mm(f(9, 1).half())", "float16[1, 1] 6.25"},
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

// PyTorch's order of nibbles depends on the processor. These filters are all alike, so that any
// order gives the same.
TEST(WeightsOfFourBits, HaveAScaleAndAZeroForEachGroupOfEachFilter) {
  for (const std::string_view dtype : {"float", "bfloat16", "half"}) {
    const std::string source = fmt::format(
        "x, pairs = f(3, 64), torch.stack([f(2, 80), f(80, 2).t()], 2); "
        "levels = torch.full([80, 32], 11 * 17, dtype=torch.uint8); "
        "w = (3 * pairs[..., 0] + pairs[..., 1]).t().repeat_interleave(32, 1); "
        "y = torch._weight_int4pack_mm_for_cpu(x.{0}(), levels, 32, pairs.{0}()); "
        "(y == torch.linear(x, w).{0}()).all()",
        dtype);
    expect_results({{source, "bool[] 1"}});
  }
}

TEST(Grids, FollowATensorThroughOrdinaryOperators) {
  expect_results({
      {"torch.quantize_per_tensor(f(4), 0.5, 2, torch.quint8).dequantize()",
       "float32[4] -1 0.5 -0.5 1"},
      {"torch.quantize_per_tensor(f(4), 0.5, 2, torch.quint8).relu().view(2, 2).int_repr()",
       "uint8[2, 2] 2 3 2 4"},
      {"torch.quantize_per_tensor(f(4), 0.5, 9, torch.quint8).mean().dequantize()", "float32[] 0"},
  });
  const auto on_grid = [](std::string_view expression) {
    return fmt::format(
        "q = torch.quantize_per_tensor(f(1, 1, 4), 0.25, 0, torch.qint8); r = "
        "torch.quantize_per_tensor(f(1, 1, 4), 0.5, 1, torch.qint8); {}.int_repr().flatten()",
        expression);
  };
  expect_results({
      {on_grid("torch.max_pool1d(q, [2])"), "int8[2] 2 5"},
      {on_grid("torch.cat([q, r])[:, :, 1]"), "int8[2] 2 2"},
      {on_grid("ops.quantized.cat([q, r], 0, 0.5, 0)[:, :, 2]"), "int8[2] -1 -1"},
      {on_grid("q.tanh()[:, :, 0]"), "int8[1] -109"},
      {on_grid("q.sigmoid_()[:, :, 0]"), "int8[1] -71"},
      {on_grid("q.copy_(r); q"), "int8[4] -1 2 0 3"},
  });
  expect_errors({{"torch.tensor(f(2).q_scale())", "knows the scale only"}});
}

TEST(FakeQuantization, RoundsToLevels) {
  expect_results({
      {"torch.fake_quantize_per_tensor_affine(f(5), 0.3, 2, 0, 5)",
       "float32[5] -0.6 0.6 -0.6 0.9 0.3"},
      {"torch.fake_quantize_per_channel_affine(f(2, 3), torch.tensor([0.2, 0.7]), a(2).int(), 0, "
       "-3, 3)",
       "float32[2, 3] -0.6 0.4 -0.4 1.4 0 -0.7"},
  });
}

TEST(Contractions, FollowTheEquation) {
  expect_results({
      {R"(torch.einsum("ij,kj", [a(2, 3), a(2, 3)]))", "int64[2, 2] 5 14 14 50"},
      {R"(torch.einsum("ii", [a(3, 3)]))", "int64[] 12"},
      {R"(torch.einsum("...i, ...ij -> j...", [a(2, 1, 2), a(2, 2, 2)]))",
       "int64[2, 2, 2] 2 6 6 26 3 7 11 31"},
      {R"(torch.einsum("ab,bc,cd->da", [a(2, 2), a(2, 3), a(3, 1)]))", "int64[1, 2] 14 52"},
      {R"(torch.einsum("bA", [a(1, 2)]))", "int64[2, 1] 0 1"},
      {R"(torch.einsum("ij,jk->", [a(2, 1), a(3, 2)]))", "int64[] 15"},
      {R"(torch.einsum("i,j", [a(2), a(2)]))", "int64[2, 2] 0 0 0 1"},
  });
  expect_errors({
      {R"(torch.einsum("ij,j", [a(2, 3), a(2)]))", "size"},
      {R"(torch.einsum("i->ii", [a(2)]))", "output subscript"},
      {R"(torch.einsum("i.", [a(2, 2)]))", "[a-zA-Z]"},
      {R"(torch.einsum("ii", [a(2, 3)]))", "repeated"},
  });
}

TEST(Contractions, MatchPyTorch) {
  expect_results({
      {"torch.tensordot(a(2, 3, 2), a(3, 1, 2), [1, 0], [0, 2])", "int64[2, 1] 100 115"},
      {"a(2, 2).inner(a(3, 2))", "int64[2, 3] 1 3 5 3 13 23"},
      {"torch.bilinear(f(1, 2), f(1, 3), f(2, 2, 3), f(2))", "float32[1, 2] -4.359 1.219"},
      {"torch.kron(a(2) + 1, a(2, 2))", "int64[2, 4] 0 1 0 2 2 3 4 6"},
      {"f(2).addmv(f(2, 3), f(3), alpha=2)", "float32[2] 2.875 -1.625"},
      {"f(2).addbmm(f(2, 1, 3), f(2, 3, 2), beta=2)", "float32[1, 2] -0.125 2.5"},
      {"(f(2) / 0).addr(f(2), f(2), beta=0)", "float32[2, 2] 1.562 -0.625 -0.625 0.25"},
      {"a(2).addr(a(2), a(2), beta=3, alpha=2)", "int64[2, 2] 0 3 0 5"},
  });
}

}  // namespace
}  // namespace relight
