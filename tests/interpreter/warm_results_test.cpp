// Results that must stay what they were once the code is optimized. They are those of PyTorch 2.13.

#include <gtest/gtest.h>

#include "interpreter/module/module.h"
#include "runtime/containers.h"
#include "runtime/support/error.h"
#include "runtime/tensor_copy.h"
#include "runtime/value_text.h"

namespace relight {
namespace {

using Calls = std::vector<std::vector<Value>>;

/// The result of the last call, which must enter optimized code.
Value last_result(const std::string& source, const Calls& calls) {
  Module module(Source{"test.py", source}, {.jit = JitMode::blocking, .verify = true});
  CallStats stats;
  Value result;
  for (const std::vector<Value>& arguments : calls)
    result = module.call("forward", arguments, &stats);
  EXPECT_TRUE(stats.optimized);
  return result;
}

/// Of `n`, in code that was optimized for small values of it.
std::string with_integer(const std::string& body, int64_t n) {
  return to_text(last_result("def forward(n: int):\n  " + body, {{2}, {3}, {n}}));
}

Tensor ones(Sizes sizes) {
  Tensor tensor = Tensor::empty(DType::float32, std::move(sizes));
  fill_with_number(tensor, 1);
  return tensor;
}

TEST(WarmIntegers, DoNotOverflowWhereTheProgramDoesNot) {
  EXPECT_EQ(with_integer("for _ in range(3): n = (n * 1103515245 + 12345) % 2147483647\n  return n",
                         999999),
            "1596118383");
}

TEST(WarmIntegers, WrapWhereTheProgramDoes) {
  EXPECT_EQ(with_integer("return n * 4 // 4", int64_t{1} << 62), "0");
  EXPECT_EQ(with_integer("return n * 6 % 3", int64_t{1} << 61), "2");
  EXPECT_EQ(with_integer("return n + 1 > n", INT64_MAX), "False");
  EXPECT_EQ(with_integer("return max(n, n - 1)", INT64_MIN), "9223372036854775807");
  EXPECT_EQ(with_integer("return n * 4611686018427387904 // 4611686018427387904", 6), "-2");
}

TEST(WarmIntegers, MakeNoShapeByWrapping) {
  EXPECT_THROW(with_integer("return torch.ones(12).view(n, 4 if n != 2 else 6).dim()",
                            (int64_t{1} << 62) + 3),
               Error);
  EXPECT_THROW(with_integer("return torch.ones(1).expand(n, n).numel()", int64_t{1} << 32), Error);
}

TEST(WarmViews, AreWrittenInALoopAfterTheirBaseIsGone) {
  const std::string source = R"(
    def forward(x, turns: int):
      head = (x + 1)[1:]
      sums = head.cumsum(0)
      for _ in range(turns):
        head += head[:1].clone()
      tail = x[2:]
      more = tail.cumsum(0)
      for _ in range(turns):
        tail += 1
      return [int(each.sum()) for each in [sums, head, more, tail]]
  )";
  EXPECT_EQ(to_text(last_result(source, {{ones({4}), 1}, {ones({4}), 2}, {ones({4}), 3}})),
            "[12, 48, 3, 8]");
}

TEST(WarmViews, OfOneRowHaveTheCallersStride) {
  const Tensor row = ones({4, 6}).view({DType::float32, {1, 3}, {6, 1}});
  const auto with_row = [&](const std::string& body) {
    const auto call = [](const Tensor& x, int rarely) {
      return std::vector<Value>{x, Value::list({}), rarely};
    };
    return last_result("def forward(x, log: List[int], rarely: int):\n  " + body,
                       {call(ones({1, 3}), 0), call(ones({1, 3}), 0), call(row, 1)});
  };
  EXPECT_EQ(to_text(with_row("return x.t().stride()")), "[1, 6]");
  EXPECT_EQ(with_row("return x[:, 1:].t().add_(0)").as_tensor().strides(), Sizes({1, 6}));
  EXPECT_EQ(to_text(with_row(
                "y = x.t()\n  log.append(int(y.sum()))\n  return y.stride(1) if rarely else 0")),
            "6");
}

TEST(WarmViews, AreReadBeforeAnInnerLoopWritesTheirRoot) {
  EXPECT_EQ(with_integer(R"(v = torch.ones(3, 3) * n
  x, result = v, v
  for j in range(n):
    for i in range(n):
      v = x * 2
      row = v[0]
      sums = row.cumsum(0)
      next = row + 1
      if i % 2 == 1:
        v.zero_()
      result = next + sums
  return int(result.sum()), int(v.sum()))",
                         2),
            "(39, 0)");
}

TEST(WarmResults, HaveTheInterpretersStridesWhereASizeMayBeEmpty) {
  const std::string source = "def forward(x, n: int): return (x[:, :n] + 1).stride()";
  const Tensor x = ones({3, 4});
  EXPECT_EQ(to_text(last_result(source, {{x, 0}, {x, 2}, {x, 0}, {x, 0}, {x, 0}, {x, 0}})),
            "[1, 1]");
}

TEST(WarmLayers, NormalizeByParametersOfAnyShape) {
  const std::string source = R"(
def forward(x):
  y = torch.linear(x, torch.ones(3, 3))
  gains = torch.tensor([1., 2., 4.]).view(3, 1)
  y = torch.batch_norm(y, gains, None, torch.zeros(3), torch.ones(3), False, 0.1, 0., False)
  return int(y[0, 0]), int(y[0, 2]))";
  const std::vector<Value> call = {ones({3, 3})};
  EXPECT_EQ(to_text(last_result(source, {call, call, call})), "(3, 12)");
}

TEST(WarmLayers, ApplyAnInfiniteScaleAfterTheSum) {
  const std::string source = R"(
def forward(x):
  y = torch.linear(x, torch.tensor([[2., -1.]]))
  return float(torch.batch_norm(y, None, None, -torch.ones(1), torch.zeros(1), False, 0.1, 1e-50, False)))";
  const std::vector<Value> call = {ones({1, 2})};
  EXPECT_EQ(to_text(last_result(source, {call, call, call})), "inf");
}

TEST(WarmLayers, HideANaNBehindAFactorThatRoundsToZero) {
  const std::string source =
      "def forward(x): return float(torch.addmm(x, x * float('nan'), x, alpha=1e-60).sum())";
  const std::vector<Value> call = {ones({2, 2})};
  EXPECT_EQ(last_result(source, {call, call, call}).as_float(), 4);
}

TEST(WarmLayers, MultiplyPaddingByAnInfiniteWeightAsTheInterpreterDoes) {
  const std::string source = R"(
def forward(x, w):
  return int(torch.conv2d(x, w * float('inf'), padding=1, groups=16).isnan().sum()))";
  const std::vector<Value> call = {ones({1, 16, 8, 8}), ones({16, 1, 3, 3})};
  Module interpreted(Source{"test.py", source}, {.jit = JitMode::off});
  EXPECT_EQ(interpreted.call("forward", call).as_int(), 16 * 28);
  EXPECT_EQ(last_result(source, {call, call, call}).as_int(), 16 * 28);
}

TEST(WarmSizes, StaySmallExpressionsThroughManyShuffles) {
  std::string source = "def forward(x):\n";
  for (int step = 0; step < 64; ++step) source += "  x = torch.cat([x[::2], x[1::2]])\n";
  source += "  return int(x.sum())";
  EXPECT_EQ(last_result(source, {{ones({64})}, {ones({80})}, {ones({97})}}).as_int(), 97);
}

TEST(WarmStrides, StaySmallExpressionsThroughManySlicesWithSteps) {
  std::string source = "def forward(x):\n";
  for (int step = 0; step < 30; ++step) source += "  x = x[::x.size(0) // 1000 + 1]\n";
  source += "  return int((x + 1).sum())";
  EXPECT_EQ(last_result(source, {{ones({10000})}, {ones({13000})}, {ones({12000})}}).as_int(),
            2 * 924);
}

TEST(WarmIdentity, TellsEqualStringsApart) {
  EXPECT_EQ(with_integer("return str(n) is str(n)", 4), "False");
}

TEST(WarmIdentity, TellsViewsOfAWeightApart) {
  const std::string source = R"(
    def weights(held: List[Tensor] = [torch.tensor([[1., 2.]])]):
      return held[0]

    def forward(n: int):
      views = [weights().t() for _ in range(n)]
      return views[0] is views[-1]
  )";
  EXPECT_FALSE(last_result(source, {{40}, {41}, {42}, {43}}).as_bool());
}

TEST(WarmIdentity, GivesEachExitAViewOfItsOwn) {
  const std::string source = R"(
    def weights(held: List[Tensor] = [torch.tensor([[1., 2.]])]):
      return held[0]

    def forward(x, seen: Dict[Tensor, int], n: int):
      row = weights()[0]
      x.add_(1)
      if n > 20:
        seen[row] = n
      return x + row
  )";
  Module module(Source{"test.py", source}, {.jit = JitMode::blocking, .verify = true});
  const Value seen = make_ref<Dict>();
  for (int n = 2; n <= 26; ++n) module.call("forward", {ones({2}), seen, n});
  EXPECT_EQ(seen.as_dict().entries().size(), 6U);
}

TEST(WarmViews, FollowAStorageThatGrows) {
  EXPECT_EQ(with_integer(R"(y = torch.zeros(4) + n
  v = y[:2]
  before = v * 2
  y.resize_([64])
  y.fill_(7.0)
  return int((v * 2 + before).sum()))",
                         5),
            "48");
}

TEST(WarmWeights, AreReadAnewOnceTheyAreResized) {
  const std::string source = R"(
    def weights(held: List[Tensor] = [torch.tensor([1., 1.])]):
      return held[0]

    def forward(x, grows: int):
      if grows:
        torch.mul(x, 2, out=weights())
      # These would take over the memory of a storage that was freed.
      others = [x + step for step in range(8)]
      return int((weights() + 1).sum()) + len(others)
  )";
  const std::vector<Value> usual = {ones({100}), 0};
  EXPECT_EQ(to_text(last_result(source, {usual, usual, usual, {ones({100}), 1}, usual})), "308");
}

}  // namespace
}  // namespace relight
