// The expected results are those of PyTorch 2.13.

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Indexing, ReadsByIndices) {
  expect_results({
      {"a(3, 2).index_select(0, torch.tensor([2, 0]))", "int64[2, 2] 4 5 0 1"},
      {"a(2, 3).t().index_select(1, torch.tensor(1))", "int64[3, 1] 3 4 5"},
      {"torch.embedding(f(3, 2), torch.tensor([[2], [0]]))",
       "float32[2, 1, 2] 0.25 -0.75 -1.25 0.5"},
      {"a(2, 3).gather(1, torch.tensor([[2, 2], [0, 1]]))", "int64[2, 2] 2 2 3 4"},
      {"i = torch.tensor([1, -2]); a(2, 2, 2)[i, :, i]", "int64[2, 2] 5 7 0 2"},
      {"i = torch.tensor([1, -2]); a(2, 2, 2)[:, i[:, None], i]", "int64[2, 2, 2] 3 2 1 0 7 6 5 4"},
  });
}

TEST(Indexing, ReadsByMasks) {
  expect_results({
      {"x = a(2, 3); x[x % 2 == 1]", "int64[3] 1 3 5"},
      {"x = a(2, 3); x[:, a(3) != 1]", "int64[2, 2] 0 2 3 5"},
      {"x = a(2, 3); x[x > 9]", "int64[0]"},
      {"(a(2, 3) % 4 == 1).nonzero()", "int64[2, 2] 0 1 1 2"},
      {"a(2, 2).masked_select(a(2) == 1)", "int64[2] 1 3"},
  });
}

TEST(Indexing, Writes) {
  expect_results({
      {"x = a(2, 3); x[x > 3] = 0; x[:, torch.tensor([0])] = torch.tensor([[7], [8]]); x",
       "int64[2, 3] 7 1 2 8 0 0"},
      {"a(3).index_put([torch.tensor([1, 1, 2])], torch.tensor(10), True)", "int64[3] 0 21 12"},
  });
}

TEST(Indexing, ChecksEveryIndex) {
  expect_errors({
      {"a(3)[torch.tensor([3])]", "out of bounds"},
      {"a(3)[torch.tensor([-4])]", "out of bounds"},
      {"a(3).index_select(0, torch.tensor([-1]))", "out of bounds"},
      {"a(3).gather(0, torch.tensor([5]))", "out of bounds"},
      {"torch.embedding(f(2, 2), torch.tensor([2]))", "out of bounds"},
      {"a(3).index_put_([torch.tensor([0, 9])], torch.tensor(1))", "out of bounds"},
      {"a(3)[a(2) > 0]", "does not match"},
      {"a(3)[f(1)]", "must be int64"},
  });
}

TEST(Indexing, SelectsOnlyByMasks) {
  expect_errors({
      {"f(2).masked_select(a(2))", "mask of bools"},
  });
}

}  // namespace
}  // namespace relight
