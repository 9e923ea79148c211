// The expected results are those of PyTorch 2.13.

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(Scatters, WriteElements) {
  expect_results({
      {"i = torch.tensor([[2, 0], [1, 2]]); a(2, 3).scatter(1, i, -a(2, 3))",
       "int64[2, 3] -1 1 0 3 -3 -4"},
      {"i = torch.tensor([[2, 0], [1, 2]]); a(3, 2).scatter(0, i, 9.5)", "int64[3, 2] 0 9 9 3 9 9"},
      {"i = torch.tensor([1, 1]); a(3).scatter_add(0, i.int(), a(2) + 5)", "int64[3] 0 12 2"},
      {R"(i = torch.tensor([1, 1]); f(3).scatter(0, i, 3, reduce="multiply"))",
       "float32[3] -1.25 4.5 -0.5"},
      {"x = a(2, 3); "
       R"(x.t().scatter_(0, torch.tensor([[2, 2]]), torch.tensor([[10, 20]]), reduce="add"); x)",
       "int64[2, 3] 0 1 12 3 4 25"},
      {"torch.tensor(1).scatter(0, torch.tensor(0), 4)", "int64[] 4"},
      {"a(2).scatter(0, a(0), 4)", "int64[2] 0 1"},
      {"(a(2) > 5).scatter_add(0, torch.tensor([1, 1]), a(2) < 5)", "bool[2] 0 1"},
      {"torch.zeros(1).to(torch.bfloat16).scatter_add(0, a(512) * 0, "
       "torch.ones(512).to(torch.bfloat16))",
       "bfloat16[1] 512"},
  });
}

TEST(Scatters, Reduce) {
  expect_results({
      {"[a(3).scatter_reduce(0, torch.tensor([1, 1]), torch.tensor([-3, -4]), how) for how in "
       "[\"sum\", \"prod\", \"mean\", \"amin\"]]",
       "[int64[3] 0 -6 2, int64[3] 0 12 2, int64[3] 0 -2 2, int64[3] 0 -4 2]"},
      {"[f(3).scatter_reduce(0, torch.tensor([2, 2]), f(2) - 1, how, include_self=False) for how "
       "in [\"sum\", \"prod\", \"mean\", \"amax\"]]",
       "[float32[3] -1.25 0.5 -2.75, float32[3] -1.25 0.5 1.125, float32[3] -1.25 0.5 -1.375, "
       "float32[3] -1.25 0.5 -0.5]"},
      {"f(2).scatter_reduce(0, torch.tensor([1, 1]), torch.tensor([float(\"nan\"), 1.]), \"amax\")",
       "float32[2] -1.25 nan"},
  });
}

TEST(Scatters, WriteSlices) {
  expect_results({
      {"i = torch.tensor([2, 0, 2]); a(3, 2).index_add(0, i, a(3, 2), alpha=2)",
       "int64[3, 2] 4 7 2 3 12 17"},
      {"i = torch.tensor([2, 0, 2]); a(1, 3).index_add(1, i, a(1, 3))", "int64[1, 3] 1 1 4"},
      {"a(2, 3).index_copy(1, torch.tensor([2, 0]), -a(2, 2))", "int64[2, 3] -1 1 0 -3 4 -2"},
      {"a(2, 2).index_fill(0, torch.tensor([-1]), 7)", "int64[2, 2] 0 1 7 7"},
      {"torch.tensor(1).index_fill(0, torch.tensor([0]), torch.tensor(2.5))", "int64[] 2"},
      {R"(x = f(2, 2); x.index_reduce_(0, torch.tensor([1, 1]), f(2, 2), "mean"); x)",
       "float32[2, 2] -1.25 0.5 -0.75 1"},
      {"x = a(3, 2); x.half().index_add_(0, torch.tensor([0]), x[2:].half()), "
       "x[:2].index_add_(0, torch.tensor([0]), x[2:])",
       "(float16[3, 2] 4 6 2 3 4 5, int64[2, 2] 4 6 2 3)"},
  });
}

TEST(Scatters, RefuseBadArguments) {
  expect_errors({
      {"a(3).scatter(0, torch.tensor([3]), 1)", "out of bounds"},
      {"a(3).index_add(0, torch.tensor([-1]), a(1))", "out of bounds"},
      {"a(3).index_fill(0, torch.tensor([-4]), 1)", "out of bounds"},
      {"a(3).scatter(0, a(3), a(2))", "larger than"},
      {"a(3).scatter(0, a(3), f(3))", "one dtype"},
      {"a(3, 2).index_add(0, a(2), a(3, 2))", "must have the shape [2, 2]"},
      {"a(3).scatter_reduce(0, a(3), a(3), \"most\")", "reduce argument"},
      {"a(1).expand(3).scatter_(0, a(1), 1)", "single memory location"},
  });
}

TEST(Takes, ReadByPosition) {
  expect_results({
      {"a(2, 3).t().take(torch.tensor([[1, -1]]))", "int64[1, 2] 3 5"},
      {"a(2, 3).take_along_dim(torch.tensor([[-1, 0]]), 1)", "int64[2, 2] 2 0 5 3"},
      {"a(2, 3).take_along_dim(torch.tensor([[4]]))", "int64[1] 4"},
      {"torch.where(a(2, 2) > 1)", "[int64[2] 1 1, int64[2] 0 1]"},
      {"a(3).argwhere()", "int64[2, 1] 1 2"},
      {"torch.nonzero_static(a(2), size=2)", "int64[2, 1] 1 -1"},
      {"torch.where(torch.tensor(3))", "[int64[1] 0]"},
  });
}

TEST(Replacements, ChangeOnlyTheirPart) {
  expect_results({
      {"a(2, 2).select_scatter(f(2) * 4, 1, 0)", "int64[2, 2] -5 1 2 3"},
      {"a(4).slice_scatter(-a(2), 0, 1, None, 2)", "int64[4] 0 0 2 -1"},
      {"a(2, 3).diagonal_scatter(-a(2), 1)", "int64[2, 3] 0 0 2 3 4 -1"},
      {"a(3).masked_scatter(a(2, 3) > 1, a(9) + 10)", "int64[2, 3] 0 1 10 11 12 13"},
      {"a(2, 2).t().put(torch.tensor([1, 1]), torch.tensor([5, 6]), True)", "int64[2, 2] 0 13 1 3"},
      {"x = a(2, 2); x.t().masked_scatter_(a(2) > 0, torch.tensor([7, 8])); "
       "x.put_(torch.tensor([-4]), torch.tensor([9])); x",
       "int64[2, 2] 9 1 7 8"},
      {"a(5, 2).fill_diagonal_(-1, True)", "int64[5, 2] -1 1 2 -1 4 5 -1 7 8 -1"},
      {"a(2, 2, 2).fill_diagonal_(9)", "int64[2, 2, 2] 9 1 2 3 4 5 6 9"},
  });
}

TEST(Replacements, RefuseBadArguments) {
  expect_errors({
      {"a(3).masked_scatter(a(3) > 0, a(1))", "fewer elements"},
      {"a(2, 3).select_scatter(a(1), 0, 0)", "doesn't match"},
      {"a(3).put(a(2), a(1))", "as long as"},
  });
}

TEST(Embeddings, EncodeAndRenormalize) {
  expect_results({
      {"torch.one_hot(torch.tensor([2, 0]))", "int64[2, 3] 0 0 1 1 0 0"},
      {"torch.one_hot(torch.tensor(1), 3)", "int64[3] 0 1 0"},
      {"torch.one_hot(a(0), 2)", "int64[0, 2]"},
      {"torch.embedding_renorm_(f(3, 2), torch.tensor([0, 2, 0]), 1., 2.)",
       "float32[3, 2] -0.9285 0.3714 -0.5 1.25 0.25 -0.75"},
  });
}

TEST(Embeddings, ReduceBags) {
  expect_results({
      {"i = torch.tensor([0, 1, 3, 2, 2]); "
       "[torch.embedding_bag(f(4, 2), i, torch.tensor([0, 2, 2]), False, mode)[0] for mode in "
       "range(3)]",
       "[float32[3, 2] -1.75 1.75 0 0 1.5 -1.5, float32[3, 2] -0.875 0.875 0 0 0.5 -0.5, "
       "float32[3, 2] -0.5 1.25 0 0 1 0]"},
      {"i = torch.tensor([0, 1, 3, 2, 2]); "
       "torch.embedding_bag(f(4, 2), i, torch.tensor([0, 2, 2]), False, 2, False, None, False, -2)",
       "(float32[3, 2] -0.5 1.25 0 0 1 0, int64[5] 0 0 2 2 2, int64[3] 2 0 1, "
       "int64[3, 2] 1 1 0 0 3 3)"},
      {"i = torch.tensor([0, 1, 3]); "
       "torch.embedding_bag(f(4, 2).half(), i, torch.tensor([0, 1, 3]), False, 0, False, "
       "f(3).half(), True)[0]",
       "float16[2, 2] 1.562 -0.625 -0.75 0.625"},
  });
}

TEST(Embeddings, RefuseBadArguments) {
  expect_errors({
      {"torch.one_hot(a(3), 2)", "out of bounds"},
      {"torch.embedding_bag(f(2, 2), a(3), a(1))", "out of bounds"},
      {"torch.embedding_bag(f(4, 2), a(3), torch.tensor([1]))", "offsets must rise"},
      {"torch.embedding_bag(f(4, 2), a(3), torch.tensor([0, 4]))", "offsets must rise"},
  });
}

}  // namespace
}  // namespace relight
