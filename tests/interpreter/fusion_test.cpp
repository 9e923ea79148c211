// Programs whose kernels reassociate, against the interpreter.

#include "tests/interpreter/tier_comparison.h"

namespace relight {
namespace {

TEST(Fusion, ReducesAlongAnyDimensions) {
  for (const char* dims : {"0", "1", "2", "[0, 2]", "[1, 2]", "[0, 1, 2]"}) {
    const std::string source = fmt::format("def forward(x): return (x * x + 1).sum({}) * 2", dims);
    expect_kernels(1, source, {{{7, 3, 19}}});
    expect_kernels(1, source, {{{7, 9, 5}}, {{5, 21, 33}}, {{2, 2, 2}}});
  }
}

TEST(Fusion, ReducesNothingToTheInitialValue) {
  expect_kernels(1, "def forward(x): return (x + 1).sum(1) + 1", {{{3, 0}}, {{3, 9}}, {{3, 0}}});
}

TEST(Fusion, RunsDependentReductionsOnceForEachRow) {
  expect_kernels(1, R"(
def forward(x, gain):
    y = x * gain
    shifted = y - y.amax(-1, True)
    return shifted * shifted.sum(-1, True), y
)",
                 {{{5, 6, 37}, {37}}});
}

TEST(Fusion, UnrollsTinyAxesInAndAroundReductions) {
  expect_kernels(1, R"(
def forward(p):
    offset = p[:, None, :] - p[None, :, :]
    square = (offset * offset).sum(-1)
    return (offset * square[:, :, None]).sum(1), square.sum(1)
)",
                 {{{50, 3}}});
}

TEST(Fusion, RepacksSmallStridedInputs) {
  expect_kernels(3, "def forward(a, b): return torch.maximum(a[:, None, :], b).prod(-1)",
                 {{{130, 2}, {140, 2}}});
}

TEST(Fusion, CutsLoopsAtAConcatenation) {
  expect_kernels(1, R"(
def forward(x, gain):
    x = x * x.amax(-1, True)
    low, high = x.split(16, -1)
    return x + torch.cat([-high, low], -1) * gain
)",
                 {{{9, 32}, {32}}});
}

TEST(Fusion, StoresAReductionWhoseViewGoesWithItsUser) {
  expect_kernels(3, R"(
def forward(x, y):
    z = y * 2
    u = x - x.sum(1).unsqueeze(1)
    return u, u.sum(0), z
)",
                 {{{8, 16}, {5}}});
}

TEST(Fusion, StoresWhereConcatenationsWouldCutAKernelIntoManyPieces) {
  const std::string source = R"(
def forward(x):
    y = x
    for k in range(1, 5):
        y = y + torch.cat([x[k:], x[:k]], 0) + torch.cat([x[:, k:], x[:, :k]], 1)
        y = y + torch.cat([x[:, :, k:], x[:, :, :k]], 2)
    return y
)";
  const CallStats stats =
      compare_tiers(source, 3, [](int call) { return exact_tensors({{12, 12, 12}}, call); });
  EXPECT_EQ(stats.interpreted_ops, 0);
  // In one group, there would be 125 pieces of 8 shapes, each with the whole sum.
  EXPECT_GT(stats.kernels, 8);
}

/// IR text for a constant of small integers.
std::string weights(const Sizes& sizes) {
  std::string elements;
  for (int64_t index = 0; index < element_count(sizes); ++index)
    elements += std::to_string(index * 7 % 5 - 2) + ",";
  const std::string text = sizes_text(sizes);
  return fmt::format("prim::Constant[value=Float({})[{}]]()", text.substr(1, text.size() - 2),
                     elements);
}

TEST(Fusion, TilesProductsOnPackedWeights) {
  for (const int64_t columns : {1, 12, 64, 129}) {
    const std::string source = fmt::format(
        "graph(%x, %b): %w = {} %p = aten::linear(%x, %w, %b) %y = aten::relu(%p) return (%y)",
        weights({columns, 23}));
    for (const int64_t rows : {1, 3, 7}) expect_kernels(2, source, {{{rows, 23}, {columns}}});
    expect_kernels(2, source, {{{2, 23}, {columns}}, {{5, 23}, {columns}}, {{40, 23}, {columns}}});
  }
}

TEST(Fusion, MultipliesByWeightsThatAreArguments) {
  expect_kernels(1, "def forward(x, w): return (x @ w).relu()", {{{3, 9}, {9, 16}}});
  expect_kernels(1, "def forward(x, w): return torch.linear(x, w).relu()",
                 {{{2, 3, 33}, {10, 33}}});
}

TEST(Fusion, ConvolvesWithStridePaddingAndDilation) {
  for (const char* settings : {"[1], [0], [2]", "[2], [1], [1]", "[3], [2], [2]"}) {
    expect_kernels(
        4,
        fmt::format("graph(%x, %b): %w = {} %y = aten::conv1d(%x, %w, %b, {}, 1) return (%y)",
                    weights({20, 6, 3}), settings),
        {{{1, 6, 8}, {20}}});
  }
}

TEST(Fusion, GathersNothingFromNothing) {
  for (const char* lookup :
       {"x[x.argsort()]", "x.index_select(0, x.argsort())", "x.gather(0, x.argsort())",
        "torch.embedding(x.unsqueeze(1), x.argsort())"}) {
    Module module(Source{"test.py", fmt::format("def forward(all, limit: float):\n"
                                                "  x = all[all > limit]\n"
                                                "  return {} * 2",
                                                lookup)},
                  {.jit = JitMode::blocking});
    const Value all = exact_tensors({{9}}, 1).front();
    for (const double limit : {0.0, -9.0, 9.0}) {
      for (int call = 0; call < 12; ++call) {
        const int64_t count = module.call("forward", {all, limit}).as_tensor().numel();
        EXPECT_EQ(count == 0, limit > 1) << lookup;
      }
    }
  }
}

TEST(Fusion, GathersAndFailsOnABadIndexAsTheInterpreterDoes) {
  for (const char* lookup :
       {"x[i]", "x.index_select(-1, i)", "torch.embedding(x, i)", "x.gather(0, i.expand(9, 9))"}) {
    const std::string source = fmt::format("def forward(x, i): return {} * 2", lookup);
    const auto with_last_index = [](int call) {
      const std::array<int64_t, 7> last = {0, 8, 3, -1, 9, -10, 5};
      const Tensor index = Tensor::empty(DType::int64, {9});
      for (int64_t at = 0; at < 9; ++at)
        index.data<int64_t>()[at] = at == 8 ? last.at(call) : at * 4 % 9;
      return std::vector<Value>{exact_tensors({{9, 9}}, call).front(), index};
    };
    const CallStats stats = compare_tiers(source, 3, with_last_index);
    // On a GPU, one more finds out whether an index is bad.
    EXPECT_EQ(stats.kernels, tested_device == Device::cpu ? 1 : 2) << lookup;
    EXPECT_EQ(stats.interpreted_ops, 0) << lookup;
    compare_tiers(source, 7, with_last_index);
  }
}

const std::string update = R"(
def forward(weight, mean, grad):
    before = weight * 2
    mean.mul_(0.5).add_(grad)
    weight.sub_(mean * grad)
    return before + weight
)";

TEST(Fusion, WritesArgumentsInOneKernel) { expect_kernels(1, update, {{{37}, {37}, {37}}}); }

TEST(Fusion, WritesOneAtATimeWhereArgumentsOverlap) {
  const CallStats stats = compare_tiers(update, 5, [](int call) {
    const Tensor whole = exact_tensors({{120}}, call).front().as_tensor();
    const auto part = [&](int64_t offset) {
      return whole.view({DType::float32, {37}, {1}, offset});
    };
    return std::vector<Value>{part(0), part(call == 3 ? 0 : 40), part(call == 4 ? 45 : 80)};
  });
  EXPECT_EQ(stats.bailouts, 0);
  EXPECT_GT(stats.interpreted_ops, 0);
}

TEST(Fusion, WritesOneAtATimeWhereATargetOverlapsItself) {
  const std::string source = R"(
def forward(a, b):
    windows = a.unfold(0, 3, 1)
    windows.copy_(b)
    return windows * 2
)";
  EXPECT_GT(compare_tiers(source, 3, [](int call) { return exact_tensors({{40}, {38, 3}}, call); })
                .interpreted_ops,
            0);
}

TEST(Fusion, ReadsThePartsOfAListBeforeALaterWrite) {
  const std::string source = R"(
def forward(a, b):
    u = a + 1
    parts = [a * b, b]
    a.add_(1)
    return u, torch.cat(parts)
)";
  const auto arguments = [](int call) { return exact_tensors({{2}, {3, 2}}, call); };
  EXPECT_TRUE(
      compare_tiers(source, 5, arguments, {.disabled_passes = {"eliminate_containers"}}).optimized);
}

}  // namespace
}  // namespace relight
