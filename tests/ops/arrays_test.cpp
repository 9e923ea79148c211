// The expected results are those of PyTorch 2.13.

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Arrangements, BroadcastAndStack) {
  expect_results({
      {"torch.broadcast_tensors([a(2, 1), a(2)]), a(2, 2, 3).sum_to_size([2, 1])",
       "([int64[2, 2] 0 0 1 1, int64[2, 2] 0 1 0 1], int64[2, 1] 24 42)"},
      {R"(torch.meshgrid([a(2), a(3)], indexing="xy"), torch.cartesian_prod([a(2), a(2) + 5]))",
       "([int64[3, 2] 0 1 0 1 0 1, int64[3, 2] 0 0 1 1 2 2], int64[4, 2] 0 5 0 6 1 5 1 6)"},
      {"torch.dstack([a(2), a(2)]), torch.column_stack([a(2), a(2, 2)]), torch.atleast_3d(a(1)[0])",
       "(int64[1, 2, 2] 0 0 1 1, int64[2, 3] 0 0 1 1 2 3, int64[1, 1, 1] 0)"},
  });
  expect_errors({
      {"torch.meshgrid([a(2), f(2)])", "one dtype"},
  });
}

TEST(Arrangements, CutAndRepeat) {
  expect_results({
      {"a(2, 4).hsplit(2), a(3, 1).vsplit([1]), a(4).tensor_split(a(2) + 1)",
       "([int64[2, 2] 0 1 4 5, int64[2, 2] 2 3 6 7], [int64[1, 1] 0, int64[2, 1] 1 2], [int64[1] "
       "0, int64[1] 1, int64[2] 2 3])"},
      {"a(2, 2).tile([2]), a(2, 2).repeat_interleave(2, -2), a(2).repeat_interleave(0)",
       "(int64[2, 4] 0 1 0 1 2 3 2 3, int64[4, 2] 0 1 0 1 2 3 2 3, int64[0])"},
      {"a(3, 1).repeat_interleave(a(3), 0), torch.repeat_interleave(a(3).to(3))",
       "(int64[3, 1] 1 2 2, int32[3] 1 2 2)"},
  });
  expect_errors({
      {"a(2, 3).hsplit(2)", "not divisible"},
      {"a(2).repeat_interleave(a(2) - 1)", "negative"},
  });
}

TEST(Arrangements, TurnAndShuffle) {
  expect_results({
      {"a(2, 3).rot90(), a(2, 3).rot90(2), a(2, 3).rot90(-1), a(2, 2).fliplr()",
       "(int64[3, 2] 2 5 1 4 0 3, int64[2, 3] 5 4 3 2 1 0, int64[3, 2] 3 0 4 1 5 2, int64[2, 2] 1 "
       "0 3 2)"},
      {"torch.pixel_shuffle(a(4, 1, 2), 2), torch.pixel_unshuffle(a(1, 2, 4), 2)",
       "(int64[1, 2, 4] 0 2 1 3 4 6 5 7, int64[4, 1, 2] 0 2 1 3 4 6 5 7)"},
      {"torch.channel_shuffle(a(1, 6, 1), 2), a(2, 2).t().ravel()",
       "(int64[1, 6, 1] 0 3 1 4 2 5, int64[4] 0 2 1 3)"},
  });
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
      {"x = a(8)[2:4]; x.as_strided([2, 2], [3, 1]), x.as_strided([2], [7], 0), x.storage_offset()",
       "(int64[2, 2] 2 3 5 6, int64[2] 0 7, 2)"},
      {"x = a(6); x.as_strided([2], [2], 1).zero_(); x.resize_([2, 2])", "int64[2, 2] 0 0 2 0"},
      {"x = a(2); x.resize_([2, 3]); x.size(), x[0, :2], torch.empty_strided([2, 3], [1, "
       "4]).stride()",
       "([2, 3], int64[2] 0 1, [1, 4])"},
  });
  expect_errors({
      {"a(4).as_strided([3], [2])", "out of bounds"},
  });
}

TEST(Diagonals, MatchPyTorch) {
  expect_results({
      {"a(2, 3).triu(1), a(2, 1, 2).tril(), a(3, 3).trace(), torch.tril_indices(3, 2, -1)",
       "(int64[2, 3] 0 1 2 0 0 5, int64[2, 1, 2] 0 0 2 0, int64[] 12, int64[2, 3] 1 2 2 0 0 1)"},
      {"a(2).diag(-1), a(3, 3).diag(1), (a(2, 1) + 1).diag_embed(1, 2, 0)",
       "(int64[3, 3] 0 0 0 0 0 0 0 1 0, int64[2] 1 5, int64[2, 2, 2] 0 0 0 0 1 0 2 0)"},
      {"torch.block_diag([a(1, 2) + 1, a(2, 1) + 3])", "int64[3, 3] 1 2 0 0 0 3 0 0 4"},
  });
}

TEST(Contractions, FollowTheEquation) {
  expect_results({
      {R"(torch.einsum("ij,kj", [a(2, 3), a(2, 3)]), torch.einsum("ii", [a(3, 3)]))",
       "(int64[2, 2] 5 14 14 50, int64[] 12)"},
      {R"(torch.einsum("...i, ...ij -> j...", [a(2, 1, 2), a(2, 2, 2)]))",
       "int64[2, 2, 2] 2 6 6 26 3 7 11 31"},
      {"torch.einsum(\"ab,bc,cd->da\", [a(2, 2), a(2, 3), a(3, 1)]), torch.einsum(\"bA\", [a(1, "
       "2)])",
       "(int64[1, 2] 14 52, int64[2, 1] 0 1)"},
      {R"(torch.einsum("ij,jk->", [a(2, 1), a(3, 2)]), torch.einsum("i,j", [a(2), a(2)]))",
       "(int64[] 15, int64[2, 2] 0 0 0 1)"},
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
      {"torch.tensordot(a(2, 3, 2), a(3, 1, 2), [1, 0], [0, 2]), a(2, 2).inner(a(3, 2))",
       "(int64[2, 1] 100 115, int64[2, 3] 1 3 5 3 13 23)"},
      {"torch.bilinear(f(1, 2), f(1, 3), f(2, 2, 3), f(2)), torch.kron(a(2) + 1, a(2, 2))",
       "(float32[1, 2] -4.359 1.219, int64[2, 4] 0 1 0 2 2 3 4 6)"},
      {"f(2).addmv(f(2, 3), f(3), alpha=2), f(2).addbmm(f(2, 1, 3), f(2, 3, 2), beta=2)",
       "(float32[2] 2.875 -1.625, float32[1, 2] -0.125 2.5)"},
      {"(f(2) / 0).addr(f(2), f(2), beta=0), a(2).addr(a(2), a(2), beta=3, alpha=2)",
       "(float32[2, 2] 1.562 -0.625 -0.625 0.25, int64[2, 2] 0 3 0 5)"},
  });
}

TEST(Distances, MatchPyTorch) {
  expect_results({
      {"torch.cdist(f(2, 1, 3), f(2, 3), 1.), torch.cdist(f(1, 3), f(2, 3) + 1, 2., 1), "
       "torch.pdist(f(3, 2), 3.)",
       "(float32[2, 1, 2] 0 3 3 0, float32[1, 2] 1.732 3.657, float32[3] 0.9449 1.747 2.035)"},
      {"torch.cosine_similarity(f(2, 3), f(3)), torch.pairwise_distance(f(2, 3), f(3) + 1)",
       "(float32[2] 1 -0.5002, float32[2] 1.732 2.318)"},
      {"f(2, 3).renorm(1, 0, 2.1), f(2, 3).cov(fweights=a(3) + 1), f(2, 3).corrcoef()",
       "(float32[2, 3] -1.167 0.4667 -0.4667 1.167 0.2333 -0.7, float32[2, 2] 0.4604 -0.06667 "
       "-0.06667 0.6667, float32[2, 2] 1 -0.4271 -0.4271 1)"},
      {"a(2).equal(a(2)), a(2).equal(a(1, 2)), f(2).allclose(f(2) + 0.1, 0., 0.2)",
       "(True, False, True)"},
      {"torch.isin(a(4), f(5) * 4), torch.isin(3, a(4), invert=True), torch.isin(a(2) / 0, a(2) / "
       "0)",
       "(bool[4] 0 1 1 0, bool[] 0, bool[2] 0 1)"},
  });
}

TEST(Scans, MatchPyTorch) {
  expect_results({
      {"(a(2, 3) + 1).cumprod(0), f(2, 3).cumsum(-1), f(3).logcumsumexp(0)",
       "(int64[2, 3] 1 2 3 4 10 18, float32[2, 3] -1.25 -0.75 -1.25 1.25 1.5 0.75, float32[3] "
       "-1.25 0.6602 0.9329)"},
      {"(a(5) // 2).cummax(0), (f(4) * (a(4) - 2) / (a(4) - 2)).cummin(0)[1]",
       "((int64[5] 0 0 1 1 2, int64[5] 0 1 2 3 4), int64[4] 0 0 2 2)"},
      {"f(4).diff(2), a(2).diff(1, 0, a(1) + 5, a(1)), (a(3) > 0).diff(), a(2).diff(5)",
       "(float32[2] -2.75 2.75, int64[3] -5 1 -1, bool[2] 1 0, int64[0])"},
      {"torch.trapezoid(f(2, 3), f(3)), torch.cumulative_trapezoid(a(3), dx=3)",
       "(float32[2] -0.6562 1.562, float32[2] 1.5 6)"},
  });
}

TEST(Progressions, MatchPyTorch) {
  expect_results({
      {"torch.linspace(-1, 2, 4), torch.linspace(0.9, 7.9, 3, dtype=4), torch.logspace(0, 3, 2, "
       "2.)",
       "(float32[4] -1 0 1 2, int64[3] 0 3 7, float32[2] 1 8)"},
      {"torch.linspace(3, 4, 1), torch.linspace(a(2)[1], 2, 0), torch.range(1, 2, 0.5)",
       "(float32[1] 3, float32[0], float32[3] 1 1.5 2)"},
      {"torch.arange(0, 2.5, dtype=4), torch.arange(0, 2.5, dtype=3), torch.arange(-1.5, 3.1, 1.5, "
       "dtype=3)",
       "(int64[2] 0 1, int32[3] 0 1 2, int32[4] -1 0 1 2)"},
      {"torch.hann_window(4), torch.hamming_window(3, False), torch.bartlett_window(1)",
       "(float32[4] 0 0.5 1 0.5, float32[3] 0.08 1 0.08, float32[1] 1)"},
      {"torch.blackman_window(4)[1:], torch.kaiser_window(3, True, 2.), torch.bartlett_window(3)",
       "(float32[3] 0.34 1 0.34, float32[3] 0.4387 0.9243 0.9243, float32[3] 0 0.6667 0.6667)"},
  });
}

TEST(SpecialFunctions, MatchPyTorch) {
  expect_results({
      {"(f(4) + 0.25).erfinv(), f(4).lgamma(), (a(3) - 1).digamma().nan_to_num(7.), f(3).digamma()",
       "(float32[4] -inf 0.8134 -0.2253 nan, float32[4] 1.366 0.5724 1.266 -0.09827, float32[3] 7 "
       "-3.403e+38 -0.5772, float32[3] 3.714 -1.964 0.03649)"},
      {"torch.polygamma(1, f(3)), torch.polygamma(2, f(3)), torch.special_zeta(a(3) + 1, 0.5), "
       "(f(2) + 3).mvlgamma(3)",
       "(float32[3] 19.18 4.935 8.935, float32[3] 123.7 -16.83 -0.8288, float32[3] inf 4.935 "
       "8.414, float32[2] 1.738 3.896)"},
      {"x = f(4).double() * 30; x.i0(), torch.special_i1e(x), torch.special_erfcx(x[1:]), "
       "torch.special_log_ndtr(x)",
       "(float64[4] 1.263e+15 3.396e+05 3.396e+05 1.263e+15, float64[4] -0.06449 0.1004 -0.1004 "
       "0.06449, float64[3] 0.03753 1.041e+98 0.01504, float64[4] -707.7 -3.671e-51 -116.1 "
       "-4.605e-308)"},
      {"torch.igamma(a(3) * 1., a(3) + 0.5), torch.igammac(a(2) + 1., a(2) * 1.), "
       "torch.special_ndtri(a(4) / 3)",
       "(float32[3] 1 0.7769 0.7127, float32[2] 1 0.7358, float32[4] -inf -0.4307 0.4307 inf)"},
      {"(a(4) * 4 - 4).gcd(a(1) + 6), a(4).lcm(-a(4) * 2), f(2).frexp(), f(1).nextafter(f(1) * 0) "
       "- f(1)",
       "(int64[4] 2 6 2 2, int64[4] 0 2 4 6, (float32[2] -0.625 0.5, int32[2] 1 0), float32[1] "
       "1.192e-07)"},
  });
}

TEST(Losses, MatchPyTorch) {
  expect_results({
      {"x, y = f(3), f(3).flip(0) * 3; torch.mse_loss(x, y), torch.l1_loss(x, y, 2), "
       "torch.huber_loss(x, y, 0, 1.5), torch.smooth_l1_loss(x, y, 0, 1.5)",
       "(float32[] 3.875, float32[] 4.5, float32[3] 0.03125 0.5 3.75, float32[3] 0.02083 0.3333 "
       "2.5)"},
      {"p = a(3) / 2; torch.binary_cross_entropy(p, p.flip(0), p, 0), "
       "torch.binary_cross_entropy_with_logits(f(3), p, None, p), torch.kl_div(f(3), p)",
       "(float32[3] 0 0.3466 100, float32[] 0.6105, float32[] -0.03219)"},
      {"torch.cross_entropy_loss(f(3, 4), a(3), f(4).abs(), 1, 1, 0.2), torch.nll_loss_nd(f(1, 3, "
       "2), a(1, 2), None, 0)",
       "(float32[] 2.468, float32[1, 2] 1.25 -1.25)"},
      {"torch.cross_entropy_loss(f(2, 3), a(2, 3) / 9, f(3).abs(), 1, -100, 0.2), "
       "torch.cross_entropy_loss(f(3), a(2)[1])",
       "(float32[] 0.7365, float32[] 0.4329)"},
  });
  expect_errors({
      {"torch.nll_loss(f(2, 2), a(2) + 1)", "out of"},
  });
}

TEST(Restriding, ReinterpretsAndScatters) {
  expect_results({
      {"x = f(2, 2); x.view(dtype=torch.int32).bitwise_and_(2147483647); x, "
       "x[1].view(dtype=torch.int16), a(2, 4).to(torch.uint8).view(dtype=torch.int32)",
       "(float32[2, 2] 1.25 0.5 0.5 1.25, int16[4] 0 16128 0 16288, int32[2, 1] 50462976 "
       "117835012)"},
      {"x = f(6); torch.as_strided_scatter(x, a(2, 2) + 7., [2, 2], [3, 1], 1), x[1]",
       "(float32[6] -1.25 7 8 1.25 9 10, float32[] 0.5)"},
  });
  expect_errors({
      {"f(3).view(dtype=torch.float64)", "whole elements of float64"},
      {"f(2, 2).t().view(dtype=torch.uint8)", "stride 1"},
      {"a(2).view(dtype=torch.bool)", "numbers as bools"},
      {"torch.as_strided_scatter(f(2), f(2), [2], [2])", "out of bounds"},
  });
}

TEST(Arrangements, Combine) {
  expect_results({
      {"torch.combinations(a(4), 3), torch.combinations(f(2), 2, True), torch.combinations(a(2), "
       "3), torch.combinations(a(2), 0)",
       "(int64[4, 3] 0 1 2 0 1 3 0 2 3 1 2 3, float32[3, 2] -1.25 -1.25 -1.25 0.5 0.5 0.5, "
       "int64[0, 3], int64[0])"},
  });
}

TEST(Differences, EstimateGradients) {
  expect_results({
      {"torch.gradient(a(2, 3) ** 2), torch.gradient(f(4), spacing=0.5, edge_order=2)",
       "([float32[2, 3] 9 15 21 9 15 21, float32[2, 3] 1 2 3 7 8 9], [float32[4] 6.25 0.75 0.75 "
       "6.25])"},
      {"torch.gradient(f(2, 4), spacing=[a(4) ** 2.], dim=[1], edge_order=2), torch.gradient(f(2, "
       "2), spacing=[2., 4.])",
       "([float32[2, 4] 2.271 1.229 -0.07708 0.7771 -1.396 -0.6042 0.2896 -0.6896], [float32[2, 2] "
       "0.375 0.375 0.375 0.375, float32[2, 2] 0.4375 0.4375 0.4375 0.4375])"},
  });
}

TEST(Losses, KeepMargins) {
  expect_results({
      {"y = torch.tensor([1., -1.]); torch.soft_margin_loss(f(2), y), "
       "torch.margin_ranking_loss(f(2), -f(2), y, 0.5, 0), torch.hinge_embedding_loss(f(2), y, 1., "
       "0)",
       "(float32[] 1.238, float32[2] 3 1.5, float32[2] -1.25 0.5)"},
      {"y = torch.tensor([1., -1.]); torch.cosine_embedding_loss(f(2, 3), f(3, 3)[1:], y, -1., 0), "
       "torch.triplet_margin_loss(f(2, 3), -f(2, 3), f(3, 3)[1:], 1., 2., 1e-6, True, 0)",
       "(float32[2] 1.5 1.956, float32[2] 2.415 3.525)"},
  });
}

}  // namespace
}  // namespace relight
