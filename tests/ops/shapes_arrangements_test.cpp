// The expected results are those of PyTorch 2.13.

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Joining, PromotesAndSkipsEmptyVectors) {
  expect_results({
      {"torch.cat([a(2, 1), f(2, 2), torch.zeros(0)], -1)",
       "float32[2, 3] 0 -1.25 0.5 1 -0.5 1.25"},
      {"torch.stack([a(2), a(2) > 0], 1)", "int64[2, 2] 0 0 1 1"},
      {"torch.cat([a(0), a(0)], 1)", "int64[0]"},
      {"torch.vstack([a(2), a(1, 2)])", "int64[2, 2] 0 1 0 1"},
      {"torch.hstack([a(2), a(1)[0]])", "int64[3] 0 1 0"},
      {"x = f(1, 2, 2, 1).contiguous(memory_format=2); torch.cat([x, x]).is_contiguous()", "False"},
  });
}

TEST(Rearranging, Pads) {
  expect_results({
      {"torch.constant_pad_nd(a(2, 3), [1, -1, 0, 1], 9)", "int64[3, 3] 9 0 1 9 3 4 9 9 9"},
      {"torch.reflection_pad1d(f(1, 4), [2, 1])",
       "float32[1, 7] -0.5 0.5 -1.25 0.5 -0.5 1.25 -0.5"},
      {"torch.replication_pad1d(f(1, 3), [-1, 2])", "float32[1, 4] 0.5 -0.5 -0.5 -0.5"},
      {R"(torch.pad(f(1, 1, 3), [2, 1], "circular"))",
       "float32[1, 1, 6] 0.5 -0.5 -1.25 0.5 -0.5 -1.25"},
      {"torch.pad(f(2), [0, 1])", "float32[3] -1.25 0.5 0"},
  });
}

TEST(Rearranging, FlipsRollsAndRepeats) {
  expect_results({
      {"a(2, 3).flip([0, -1])", "int64[2, 3] 5 4 3 2 1 0"},
      {"a(2, 3).roll([1], [1])", "int64[2, 3] 2 0 1 5 3 4"},
      {"a(2, 3).roll([-2])", "int64[2, 3] 2 3 4 5 0 1"},
      {"a(2).repeat(2, 2)", "int64[2, 4] 0 1 0 1 0 1 0 1"},
      {"a(2, 2).t().repeat(1, 2)", "int64[2, 4] 0 2 0 2 1 3 1 3"},
      {"a(2, 3).tril()", "int64[2, 3] 0 0 0 3 4 0"},
      {"a(2, 3).triu(1)", "int64[2, 3] 0 1 2 0 0 5"},
  });
}

TEST(Padding, WrapsAroundWhatRemains) {
  expect_results({
      {R"(torch.pad(f(1, 4), [-1, 2], "circular"))", "float32[1, 5] 0.5 -0.5 1.25 0.5 -0.5"},
  });
}

TEST(Arrangements, BroadcastAndStack) {
  expect_results({
      {"torch.broadcast_tensors([a(2, 1), a(2)])", "[int64[2, 2] 0 0 1 1, int64[2, 2] 0 1 0 1]"},
      {"a(2, 2, 3).sum_to_size([2, 1])", "int64[2, 1] 24 42"},
      {R"(torch.meshgrid([a(2), a(3)], indexing="xy"))",
       "[int64[3, 2] 0 1 0 1 0 1, int64[3, 2] 0 0 1 1 2 2]"},
      {"torch.cartesian_prod([a(2), a(2) + 5])", "int64[4, 2] 0 5 0 6 1 5 1 6"},
      {"torch.dstack([a(2), a(2)])", "int64[1, 2, 2] 0 0 1 1"},
      {"torch.column_stack([a(2), a(2, 2)])", "int64[2, 3] 0 0 1 1 2 3"},
      {"torch.atleast_3d(a(1)[0])", "int64[1, 1, 1] 0"},
  });
  expect_errors({
      {"torch.meshgrid([a(2), f(2)])", "one dtype"},
  });
}

TEST(Arrangements, CutAndRepeat) {
  expect_results({
      {"a(2, 4).hsplit(2)", "[int64[2, 2] 0 1 4 5, int64[2, 2] 2 3 6 7]"},
      {"a(3, 1).vsplit([1])", "[int64[1, 1] 0, int64[2, 1] 1 2]"},
      {"a(4).tensor_split(a(2) + 1)", "[int64[1] 0, int64[1] 1, int64[2] 2 3]"},
      {"a(2, 2).tile([2])", "int64[2, 4] 0 1 0 1 2 3 2 3"},
      {"a(2, 2).repeat_interleave(2, -2)", "int64[4, 2] 0 1 0 1 2 3 2 3"},
      {"a(2).repeat_interleave(0)", "int64[0]"},
      {"a(3, 1).repeat_interleave(a(3), 0)", "int64[3, 1] 1 2 2"},
      {"torch.repeat_interleave(a(3).to(3))", "int32[3] 1 2 2"},
  });
  expect_errors({
      {"a(2, 3).hsplit(2)", "not divisible"},
      {"a(2).repeat_interleave(a(2) - 1)", "negative"},
  });
}

TEST(Arrangements, TurnAndShuffle) {
  expect_results({
      {"a(2, 3).rot90()", "int64[3, 2] 2 5 1 4 0 3"},
      {"a(2, 3).rot90(2)", "int64[2, 3] 5 4 3 2 1 0"},
      {"a(2, 3).rot90(-1)", "int64[3, 2] 3 0 4 1 5 2"},
      {"a(2, 2).fliplr()", "int64[2, 2] 1 0 3 2"},
      {"torch.pixel_shuffle(a(4, 1, 2), 2)", "int64[1, 2, 4] 0 2 1 3 4 6 5 7"},
      {"torch.pixel_unshuffle(a(1, 2, 4), 2)", "int64[4, 1, 2] 0 2 1 3 4 6 5 7"},
      {"torch.channel_shuffle(a(1, 6, 1), 2)", "int64[1, 6, 1] 0 3 1 4 2 5"},
      {"a(2, 2).t().ravel()", "int64[4] 0 2 1 3"},
  });
}

TEST(Arrangements, Combine) {
  expect_results({
      {"torch.combinations(a(4), 3)", "int64[4, 3] 0 1 2 0 1 3 0 2 3 1 2 3"},
      {"torch.combinations(f(2), 2, True)", "float32[3, 2] -1.25 -1.25 -1.25 0.5 0.5 0.5"},
      {"torch.combinations(a(2), 3)", "int64[0, 3]"},
      {"torch.combinations(a(2), 0)", "int64[0]"},
  });
}

TEST(Diagonals, MatchPyTorch) {
  expect_results({
      {"a(2, 3).triu(1)", "int64[2, 3] 0 1 2 0 0 5"},
      {"a(2, 1, 2).tril()", "int64[2, 1, 2] 0 0 2 0"},
      {"a(3, 3).trace()", "int64[] 12"},
      {"torch.tril_indices(3, 2, -1)", "int64[2, 3] 1 2 2 0 0 1"},
      {"a(2).diag(-1)", "int64[3, 3] 0 0 0 0 0 0 0 1 0"},
      {"a(3, 3).diag(1)", "int64[2] 1 5"},
      {"(a(2, 1) + 1).diag_embed(1, 2, 0)", "int64[2, 2, 2] 0 0 0 0 1 0 2 0"},
      {"torch.block_diag([a(1, 2) + 1, a(2, 1) + 3])", "int64[3, 3] 1 2 0 0 0 3 0 0 4"},
  });
}

}  // namespace
}  // namespace relight
