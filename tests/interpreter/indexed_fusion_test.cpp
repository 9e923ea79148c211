// Kernels that compute their own indices, scatter or scan, against the interpreter.

#include <limits>

#include "tests/interpreter/tier_comparison.h"

namespace relight {
namespace {

/// `statements` are separated by semicolons, and the last is the result.
std::string function_of(std::string_view parameters, std::string_view statements) {
  const size_t last = statements.rfind("; ");
  return last == std::string_view::npos
             ? fmt::format("def forward({}): return {}", parameters, statements)
             : fmt::format("def forward({}):\n  {}\n  return {}", parameters,
                           statements.substr(0, last), statements.substr(last + 2));
}

/// With constant sizes, and then with sizes that vary.
void expect_fused(std::string_view statements, const std::vector<Sizes>& sizes) {
  constexpr int64_t any_number = std::numeric_limits<int64_t>::max();
  std::vector<Shapes> calls;
  calls.reserve(sizes.size());
  for (const Sizes& each : sizes) calls.push_back({each});
  expect_kernels(any_number, function_of("x", statements), {calls.front()});
  expect_kernels(any_number, function_of("x", statements), calls);
}

const std::vector<Sizes> matrices = {{7, 19}, {9, 33}, {6, 10}};
const std::vector<Sizes> images = {{2, 3, 8, 16}, {2, 3, 16, 12}, {2, 3, 12, 8}};

TEST(IndexedFusion, CountsWithoutStoringTheRange) {
  const std::string source = function_of("x", "x * torch.arange(3, 2 * x.size(1) + 3, 2)");
  expect_kernels(1, source, {{{7, 19}}, {{9, 33}}});
  expect_fused("x + (torch.arange(x.size(0))[:, None] < torch.arange(x.size(1)))", matrices);
}

TEST(IndexedFusion, FlipsAndRolls) {
  for (const char* moved :
       {"x.flip([0])", "x.flip([0, -1])", "x.roll([3], [1])", "x.roll([-40])",
        "x.roll([4611686018427387909, 4611686018427387909], [0, 0])", "x.roll([1, -2], [0, 1])"})
    expect_fused(fmt::format("{} * 2 + x", moved), matrices);
}

TEST(IndexedFusion, PadsWithATensorsOwnElements) {
  for (const char* mode : {"reflect", "replicate", "circular"})
    expect_fused(fmt::format("torch.pad(x, [2, 3, 0, 5], '{}') * 2", mode), images);
}

TEST(IndexedFusion, Resizes) {
  for (const char* resized :
       {"upsample_nearest2d(x, None, [2., 3.])", "upsample_bilinear2d(x, None, False, [2., 2.])"}) {
    const std::string source = function_of("x", fmt::format("torch.{} + 1", resized));
    expect_kernels(2, source, {{images.front()}});
    // Where the sizes vary, each call makes a table of taps for each dimension.
    const auto image = [](int call) { return exact_tensors({images[std::min(call, 2)]}, call); };
    EXPECT_EQ(compare_tiers(source, 5, image).interpreted_ops, 2) << source;
  }
}

TEST(IndexedFusion, SamplesAtAGridThatLeavesTheImage) {
  for (const int mode : {0, 1}) {
    for (const int outside : {0, 1, 2}) {
      const std::string sampled =
          fmt::format("torch.grid_sampler(x, grid * 2.5, {}, {}, False)", mode, outside);
      expect_kernels(8, function_of("x, grid", sampled), {{{2, 3, 8, 16}, {2, 5, 9, 2}}});
    }
  }
}

TEST(IndexedFusion, AveragesWindows) {
  for (const char* pooled : {"avg_pool2d(x, [2, 2])", "avg_pool2d(x, [2, 4], [1, 2], [1, 1])"})
    expect_fused(fmt::format("torch.{} + 1", pooled), images);
}

TEST(IndexedFusion, PoolsWithoutTheIndicesThatNothingUses) {
  for (const char* window : {"[2, 2]", "[3, 3], [2, 1], [1, 1], [1, 1], True"}) {
    const std::string source =
        fmt::format("def forward(x): return torch.max_pool2d_with_indices(x, {})[0] + 1", window);
    expect_kernels(8, source, {{{2, 3, 6, 8}}});
  }
}

TEST(IndexedFusion, FindsTheFirstOfEqualExtremaAndAnyNaNBeforeThem) {
  for (const char* found : {"y.argmax(1)", "y.argmin(0, True)", "y.argmax()", "y.max(1)"}) {
    expect_fused(fmt::format("y = x * 2; {}", found), matrices);
    expect_fused(fmt::format("y = x.masked_fill(x == 0.25, float('nan')); {}", found), matrices);
  }
}

TEST(IndexedFusion, ScansAlongAnyDimension) {
  for (const char* scanned :
       {"(x * 2).cumsum(0)", "(x + 1).cumsum(1)", "(x > 0).cumsum(-1)", "x.sign().cumprod(1)"})
    expect_fused(scanned, matrices);
}

/// A matrix of 9 by 20, 12 indices of which some repeat, and 12 rows. From the fourth call on, the
/// last index is at an edge or beyond it.
std::vector<Value> indexed_arguments(int call) {
  const std::array<int64_t, 8> last = {0, 8, 3, -1, 9, -9, -10, 5};
  const Tensor index = Tensor::empty(DType::int64, {12});
  for (int64_t at = 0; at < 12; ++at)
    index.data<int64_t>()[at] = at == 11 ? last.at(call) : (at + call) * 4 % 9;
  const std::vector<Value> tensors = exact_tensors({{9, 20}, {12, 20}}, call);
  return {tensors[0], index, tensors[1]};
}

void expect_fused_and_checked(std::string_view statements) {
  const std::string source = function_of("x, i, rows", statements);
  EXPECT_EQ(compare_tiers(source, 3, indexed_arguments).interpreted_ops, 0) << source;
  compare_tiers(source, 8, indexed_arguments);
}

TEST(IndexedFusion, PicksWithSeveralIndices) {
  for (const char* picked : {"x[i, i.flip([0])]", "x[:, i]", "x[i[:, None], i]", "x[i.int()]",
                             "x.view(9, 2, 10)[i, :, i]"})
    expect_fused_and_checked(fmt::format("{} * 2", picked));
}

TEST(IndexedFusion, ScattersInOrderAndWritesNothingIfAnIndexIsBad) {
  for (const char* scattered :
       {"x.index_add(0, i, rows * 2)", "x.index_add_(0, i, rows)", "x.index_copy_(0, i, rows)",
        "x.scatter_reduce(0, i[:, None].expand_as(rows), rows, 'amax')",
        "x.scatter_add_(1, i[None], rows[:1])", "x[i] = rows + 1; x", "x[i] += rows; x"})
    expect_fused_and_checked(scattered);
}

TEST(IndexedFusion, ScattersWhereTheSourceOrTheTargetOverlapsTheTarget) {
  for (const char* scattered :
       {"x.index_add_(0, i[:4], x[3:7])", "x[:1].expand(9, 20).index_add_(0, i, rows); x"})
    compare_tiers(function_of("x, i, rows", scattered), 3, indexed_arguments);
}

TEST(IndexedFusion, FindsNoIndexWrongIfAnotherIsEmpty) {
  compare_tiers(function_of("x, i, rows", "x[i[:0], i[:1] + 90] * 2"), 3, indexed_arguments);
}

TEST(IndexedFusion, MultipliesRowsBeforeItRepeatsThem) {
  const std::string source =
      function_of("x, i, rows",
                  "edges = i.repeat(30); w = torch.cat([rows, rows.flip([0]), rows[:, :1]], 1); "
                  "both = torch.cat([x[edges], x.index_select(0, edges.flip([0])), edges[:, "
                  "None].float()], 1); "
                  "torch.linear(both, w.repeat(4, 1), rows[:, 0].repeat(4)).relu()");
  compare_tiers(source, 8, indexed_arguments);
}

TEST(IndexedFusion, SumsBagsOfRows) {
  compare_tiers(
      function_of("x, i, rows", "torch.embedding_bag(x, i, torch.tensor([0, 3, 3, 7]))[0]"), 8,
      indexed_arguments);
}

}  // namespace
}  // namespace relight
