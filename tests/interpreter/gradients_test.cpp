// Gradients in both tiers. The expected numbers and refusals are PyTorch's.

#include <gmock/gmock.h>

#include "runtime/autograd/history.h"
#include "runtime/containers.h"
#include "tests/interpreter/tier_comparison.h"
#include "tests/interpreter/tiers.h"

namespace relight {
namespace {

using testing::HasSubstr;

/// `x` is a leaf with the elements of the argument `a`.
std::string program(std::string_view body, std::string_view more_parameters = "") {
  return fmt::format(R"(
def slope(y: Tensor, x: Tensor, again: bool = False):
    found = torch.autograd.grad([y.sum()], [x], create_graph=again)[0]
    assert found is not None
    return found

def forward(a: Tensor{}):
    x = a.detach().requires_grad_()
    {}
)",
                     more_parameters, body);
}

Tensor vector_of(const std::vector<float>& numbers) {
  Tensor tensor = Tensor::empty(DType::float32, {std::ssize(numbers)});
  std::ranges::copy(numbers, tensor.data<float>());
  return tensor;
}

/// What each tier gives for `a = [0, 1, 1, -2]`, which must be the same.
std::string outcome_of(std::string_view body, CallStats* last = nullptr) {
  const auto arguments = [](int) { return std::vector<Value>{vector_of({0, 1, 1, -2})}; };
  const CallStats stats = compare_tiers(program(body), 4, arguments);
  if (last != nullptr) *last = stats;
  Module module(Source{"test", program(body)}, {.jit = JitMode::off});
  try {
    const Value result = module.call("forward", arguments(0));
    return result.is_tensor() ? to_text(Value::list(tensor_elements(result.as_tensor())))
                              : to_text(result);
  } catch (const Error& error) {
    return error.what();
  }
}

void expect_fused(std::string_view body, std::string_view expected) {
  CallStats last;
  EXPECT_EQ(outcome_of(body, &last), expected) << body;
  EXPECT_TRUE(last.optimized && last.bailouts == 0 && last.interpreted_ops == 0) << body;
}

TEST(Gradients, FuseWithTheirValues) {
  expect_fused("return slope(x * x * 3 + a, x)", "[0., 6., 6., -12.]");
  expect_fused("return slope(slope(x * x * x, x, True) * a, x)", "[0., 6., 6., 24.]");
  expect_fused("return slope(x[:2].unsqueeze(1) * x, x) + 0", "[1., 1., 1., 1.]");
  expect_fused("return slope(x[a.abs().long()] * 2, x)", "[2., 4., 2., 0.]");
  expect_fused("(x * x).sum().backward()\n    x.sum().backward()\n    return x.grad",
               "[1., 3., 3., -3.]");
}

TEST(Gradients, FollowPyTorchAtKinksAndTies) {
  expect_fused("return slope(x.abs(), x)", "[0., 1., 1., -1.]");
  expect_fused("return slope(x.relu() + x.clamp(0, 1), x)", "[1., 2., 2., 0.]");
  expect_fused("return slope(x.max(), x)", "[0., 0.5, 0.5, 0.]");
  expect_fused("return slope(x.maximum(a), x)", "[0.5, 0.5, 0.5, 0.5]");
  expect_fused("return slope(x[:1].norm(2, [0]) + x[1:3].std(), x).abs()", "[0., 0., 0., 0.]");
  EXPECT_EQ(outcome_of("return slope(x.prod(), x).abs()"), "[2., 0., 0., 0.]");
  EXPECT_EQ(outcome_of("return slope(torch.max_pool1d(x.view(1, 4), 3, 1), x)"),
            "[0., 2., 0., 0.]");
  EXPECT_EQ(outcome_of("return slope(torch.fake_quantize_per_tensor_affine(x, 0.5, 0, 0, 9), x)"),
            "[1., 1., 1., 0.]");
}

TEST(Gradients, StopWhereTheProgramSays) {
  expect_fused("return slope(x * x.detach() * x.data + x, x)", "[1., 2., 2., 5.]");
  expect_fused("with torch.no_grad():\n        y = x * x\n    return slope(x * x + y * x, x)",
               "[0., 3., 3., 0.]");
  expect_fused("twin = a.detach().requires_grad_()\n    return slope(x * 2 + twin * 2, x)",
               "[2., 2., 2., 2.]");
  EXPECT_EQ(outcome_of("return slope(x, x).requires_grad, (x + 1).is_leaf, x.long().requires_grad, "
                       "torch.tensor([1.], requires_grad=True).requires_grad"),
            "(False, False, False, True)");
}

TEST(Gradients, FollowWritesAndViews) {
  EXPECT_EQ(outcome_of("y = x + 1\n    y.mul_(x)\n    return slope(y, x)"), "[1., 3., 3., -3.]");
  EXPECT_EQ(outcome_of("y = x * 2\n    y[1:3] = x[:2] * 5\n    return slope(y, x)"),
            "[7., 5., 0., 2.]");
  EXPECT_EQ(
      outcome_of("y = torch.zeros(2, 4)\n    row = y[1]\n    y += x * 3\n    return slope(row, x)"),
      "[3., 3., 3., 3.]");
}

TEST(Gradients, PassThroughDictsWithoutATape) {
  expect_fused(R"(data = {"x": x, "old": x * 7}
    data["y"] = data["x"] * data["x"]
    del data["old"]
    other = data.copy()
    other["x"] = other["y"] * 2
    return slope(torch.stack(other.values()) + data["x"], x))",
               "[2., 8., 8., -10.]");
}

TEST(Gradients, LeaveTheCallersDictAndMarksAsTheInterpreterDoes) {
  const std::string source = R"(
def forward(data: Dict[str, Tensor]):
    was_marked = data["x"].requires_grad
    data["x"].requires_grad_()
    data["y"] = data["x"] * data["x"]
    del data["spare"]
    found = torch.autograd.grad([data["y"].sum()], [data["x"]])[0]
    assert found is not None
    data["x"].requires_grad_(was_marked)
    data["spare"] = found
    return data["x"].requires_grad, data["spare"] + 1
)";
  const CallStats last = compare_tiers(source, 8, [](int call) {
    const Tensor x = vector_of({1, 2, 3});
    set_requires_grad(x, call >= 4);
    const Ref<Dict> data = make_ref<Dict>();
    data->set("spare", vector_of({0}));
    data->set("x", x);
    return std::vector<Value>{data};
  });
  EXPECT_TRUE(last.optimized && last.interpreted_ops == 0);
}

TEST(Gradients, NoticeAVariableThatComesTwice) {
  const std::string source = R"(
def forward(a: Tensor, b: Tensor):
    a.requires_grad_()
    return torch.autograd.grad([(a * b).sum()], [a])
)";
  compare_tiers(source, 9, [](int call) {
    const Tensor a = vector_of({1, 2});
    return std::vector<Value>{a, call < 4 ? vector_of({1, 2}) : a};
  });
}

TEST(Gradients, SurviveAnExitAtEachGuard) {
  const std::string source = program(R"(y, row = x * x, torch.zeros(2, 4)
    view = row[0]
    for item in late:
        y = y + item * 2
        row += y
    with torch.no_grad():
        count.add_(y.sum())
    return slope(y * view, late[0]))",
                                     ", count: Tensor, late: List[Tensor]");
  for (const int64_t every : {1, 2, 3, 5, 7}) {
    const auto arguments = [](int call) {
      std::vector<Value> late = exact_tensors({{4}, {call < 5 ? 4 : 1}}, call);
      set_requires_grad(late[0].as_tensor(), true);
      return std::vector<Value>{vector_of({0, 1, 1, -2}), vector_of({0}), Value::list(late)};
    };
    EXPECT_TRUE(compare_tiers(source, 8, arguments, {.fail_guard_every = every}).optimized);
  }
}

TEST(Gradients, InEachIterationOfALoopNeedNoTape) {
  const std::string source = program(R"(for _ in range(steps):
        x = a.detach().requires_grad_()
        a = a - 0.25 * slope(x * x, x)
    return a)",
                                     ", steps: int");
  const CallStats last = compare_tiers(
      source, 8, [](int call) { return std::vector<Value>{vector_of({1, 2, 4}), 40 + call}; });
  EXPECT_TRUE(last.optimized && last.bailouts + last.interpreted_ops == 0);
}

TEST(Gradients, RefuseWhatPyTorchRefuses) {
  for (const auto& [body, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"x.add_(1)\n    return slope(x, x)", "a leaf Variable that requires grad"},
           {"x[0].zero_()\n    return slope(x, x)", "a view of a leaf Variable"},
           {"y = x.exp()\n    y.add_(1)\n    return slope(y, x)",
            "modified by an inplace operation"},
           {"y = x.exp()\n    return slope(y, x) + slope(y, x)", "a second time"},
           {"return slope(slope(x * x, x), x)", "does not require grad"},
           {"return slope(x, a)", "does not require grad"},
           {"return slope(x, a.clone().requires_grad_())", "to not have been used"},
           {"return torch.autograd.grad([x * 2], [x])", "only for real scalar outputs"},
           {"(x * 2).requires_grad_(False)\n    return slope(x, x)", "flags of leaf variables"},
           {"return slope(x, a.long().requires_grad_())", "floating point and complex dtype"},
           {"return x.grad", "has no .grad"}}) {
    EXPECT_THAT(outcome_of(body), HasSubstr(message)) << body;
  }
}

TEST(Gradients, NameAnOperatorWithoutADerivative) {
  EXPECT_THAT(outcome_of("return slope(torch.special_bessel_j0(x), x)"),
              HasSubstr("no derivative of aten::special_bessel_j0"));
}

TEST(Gradients, AreUnknownToAMethodThatTakesNone) {
  expect_fused("x.add_(0)\n    return x.requires_grad, torch.is_grad_enabled()", "(False, False)");
}

TEST(Gradients, GoBackOverALongLoopAndFreeIt) {
  Tiers tiers(program(R"(y, rest = x, x
    for _ in range(steps):
        y, rest = y + 1, rest[:]
    return slope(y + rest, x))",
                      ", steps: int"));
  tiers.call({vector_of({1}), 2000}, 4);
  const size_t before = bytes_in_use();
  EXPECT_EQ(last_element(tiers.call({vector_of({1}), 50'000})), 2);
  const size_t after_one = bytes_in_use();
  tiers.call({vector_of({1}), 50'000});
  // The first such call fills the caches of freed memory.
  EXPECT_LE(bytes_in_use(), std::max(before, after_one) + (1 << 20));
}

}  // namespace
}  // namespace relight
