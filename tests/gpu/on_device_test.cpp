// Work that stays on the GPU, and how many launches and waits it may take.

#include "runtime/tensor_copy.h"
#include "tests/gpu/against_cpu.h"

namespace relight {
namespace {

using testing::IsEmpty;

struct Budget {
  const char* name;
  /// The statements of `forward(x, i)`, where `x` is an image and `i` a vector of small indices.
  const char* body;
  int64_t launches;
  int64_t waits;

  friend std::ostream& operator<<(std::ostream& out, const Budget& budget) {
    return out << budget.name;
  }
};

const Budget budgets[] = {
    {"MaxPool", "return torch.max_pool2d_with_indices(x, [3, 2], [2, 1], [1, 1], [1, 2], True)", 2,
     0},
    {"AveragePool", "return torch.avg_pool2d(x, [3, 3], [2, 2], [1, 1], True, False)", 1, 0},
    {"AdaptivePools",
     "return torch.adaptive_max_pool2d(x, [2, 3]), torch.adaptive_avg_pool2d(x, [4, 3])", 2, 0},
    {"TransposedConvolution",
     "return torch.conv_transpose2d(x, x[0].unsqueeze(1)[:, :, :3, :3], None, [2, 3], [1, 0], [1, "
     "2], 1, [2, 1])",
     3, 0},
    {"DepthwiseConvolution",
     "return torch.conv2d(x, x[0].unsqueeze(1)[:, :, :3, :3], None, [1, 1], [1, 1], [1, 1], 4)", 1,
     0},
    {"Reflection", "return torch.reflection_pad2d(x, [2, 1, 0, 3]) + 1", 1, 0},
    {"Ranges", "return torch.arange(x.size(-1)) * x + torch.arange(0.5, 2, 0.25).sum()", 1, 0},
    {"Extrema", "return x.argmax(1), x.min(-1)", 2, 0},
    {"Scans", "return x.cumsum(-1), x.cumprod(1)", 2, 0},
    {"Sort", "return x.flatten(1).sort(-1, True), (x > 0).long().sort(dim=-1, stable=True)", 12, 0},
    {"TopK", "return x.flatten(2).topk(3), x.topk(2, 1, False)", 11, 0},
    {"RandomNumbers",
     "return torch.rand_like(x) + torch.randn([x.size(-1) * 9]).sum(), torch.dropout(x, 0.3, True)",
     15, 0},
    {"SeveralIndices", "return x[:, i % 4, :, i] + x[0, 0, i, i].sum()", 2, 1},
    {"PlainListOfIndices", "return torch.index(x, [i % 2, i % 3])", 2, 1},
    {"Scatters",
     "return x.index_add(2, i, x[:, :, :5]), x[0, 0, 0].scatter_reduce(0, i, x[1, 0, 0], 'amax')",
     4, 1},
    {"WriteToSeveralIndices", "x[:, i % 4, i] = 7.0", 4, 1},
    {"WriteThroughAMask", "x[x > 0] = 0.5", 1, 0},
    {"WriteToIndicesThatAMaskKeeps", "x[0, 0][i[i > 2]] = 3.0\n    x[1, 0][i[i > 99]] = 4.0", 6, 2},
    {"Mask", "return x[x > 0]", 8, 2},
    {"IntegerProduct", "return (x[0, 0] * 9).long().t() @ (x[1, 1] * 9).long()", 1, 0},
    {"Triangle", "return x[0, 0][torch.triu_indices(6, 5, 1)[0]]", 1, 1},
};

class OnDevice : public testing::TestWithParam<Budget> {
 protected:
  static std::string source() { return fmt::format("def forward(x, i):\n    {}", GetParam().body); }

  const std::vector<Value> usual_ = {wave({2, 4, 7, 9}), indices({3, 0, 6, 2, 5})};
  const std::vector<Value> other_ = {wave({3, 4, 8, 7}, 1), indices({1, 2, 4, 3, 0})};
};

TEST_P(OnDevice, InTheInterpreter) {
  auto round_trips =
      compare_with_cpu(source(), {other_, usual_}, {.jit = JitMode::off}, 1).round_trips;
  // This table depends on sizes alone, so nothing waits for it.
  round_trips.erase("relight::triangle_indices");
  EXPECT_THAT(round_trips, IsEmpty());
}

TEST_P(OnDevice, WithinItsBudget) {
  const CallStats stats = compare_with_cpu(source(), {usual_});
  EXPECT_THAT(stats.round_trips, IsEmpty());
  EXPECT_LE(stats.launches, GetParam().launches);
  EXPECT_LE(stats.waits, GetParam().waits);
}

TEST_P(OnDevice, WithChangingSizes) {
  EXPECT_THAT(compare_with_cpu(source(), {other_, usual_}).round_trips, IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Work, OnDevice, testing::ValuesIn(budgets),
                         [](const auto& test) { return test.param.name; });

TEST(LongWork, SortsLinesBeyondOneBlock) {
  const char* source =
      "def forward(x): return (x * 50).round().sort(dim=-1, stable=True), x.topk(70)[0]";
  EXPECT_THAT(compare_with_cpu(source, {{wave({2, 2500})}}, {.jit = JitMode::off}, 1).round_trips,
              IsEmpty());
}

TEST(LongWork, ScansInPiecesOnlyWhatCannotOverflowThere) {
  const Tensor x = filled({5000}, 3);
  x.data<float>()[0] = 0;
  compare_with_cpu("def forward(x): return x.cumprod(0), x.cumsum(0)", {{x}}, {.jit = JitMode::off},
                   1);
}

TEST(Pooling, GivesTheLowestNumberForAWindowThatMissesTheImage) {
  compare_with_cpu(
      "def forward(x): return torch.max_pool2d_with_indices(x, [2, 2], [1, 1], [1, 1], [3, 3])[0]",
      {{wave({1, 2, 2, 2})}});
}

TEST(LongWork, DrawsWhatTheCpuDrawsAndLeavesTheGeneratorAlike) {
  const char* source =
      "def forward(n: int): return torch.rand([n]), torch.randn([n + 1]), torch.rand([3])";
  EXPECT_THAT(
      compare_with_cpu(source, {{5}, {700}, {70'000}}, {.jit = JitMode::off}, 1).round_trips,
      IsEmpty());
}

TEST(LongWork, ReducesHugeAnglesAsTheCpuDoes) {
  const char* source = "def forward(x): return (x * 1e30).sin(), (x * 3e6).cos()";
  compare_with_cpu(source, {{wave({500})}}, {.jit = JitMode::off}, 1);
}

}  // namespace
}  // namespace relight
