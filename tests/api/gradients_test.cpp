// Gradients that a host asks for.

#include <array>

#include "tests/api/support.h"

namespace relight {
namespace {

using testing::ElementsAre;

TEST(HostGradients, ComeFromOneCompiledCall) {
  Module module = load_source("def forward(x, k: float = 3.): return (x * x * k).sum()");
  const std::array<float, 2> numbers = {1, -2};
  const Tensor x = Tensor::wrap(numbers.data(), {2}).requires_grad();
  for (int call = 0; call < 6; ++call) {
    const auto [result, gradients] = module.call_with_gradients("forward", {x});
    EXPECT_THAT(numbers_of(result), ElementsAre(15));
    EXPECT_THAT(numbers_of(gradients[0]), ElementsAre(6, -12));
  }
  EXPECT_EQ(count_of(module, "interpreted_calls"), 2);
  EXPECT_THAT(numbers_of(module(x)), ElementsAre(15));
}

TEST(HostGradients, TakeWeightsInTheFormOfTheResult) {
  Module module = load_source(R"(
def forward(data: Dict[str, Tensor], more: List[Tensor]):
    x = data.pop("x")
    return {"twice": x * 2, "both": x * more[0]}, len(more), [x + more[0]]
)");
  for (int call = 0; call < 4; ++call) {
    const Value data = Value::dict(
        {{"unused", tensor_of({5}).requires_grad()}, {"x", tensor_of({1, 2}).requires_grad()}});
    const Value more = Value::list({tensor_of({3, 4}).requires_grad()});
    const Value weights =
        Value::tuple({Value::dict({{"both", tensor_of({1, 10})}}), nullptr, Value::list({0.5})});
    const Value gradients = module.call_with_gradients("forward", {data, more}, weights).gradients;
    EXPECT_THAT(numbers_of(gradients[0]), ElementsAre(0));
    EXPECT_THAT(numbers_of(gradients[1]), ElementsAre(3.5, 40.5));
    EXPECT_THAT(numbers_of(gradients[2]), ElementsAre(1.5, 20.5));
  }
}

TEST(HostGradients, AreRefusedWithTheirCause) {
  Module module = load_source("def forward(x): return x * 2, 1");
  const Tensor x = tensor_of({1, 2}).requires_grad();
  const auto ask = [&](const Tensor& argument, const Value& weights) {
    return [&module, argument, weights] {
      module.call_with_gradients("forward", {argument}, weights);
    };
  };
  EXPECT_THAT(ask(tensor_of({1}), {}), fails_with("no argument is marked"));
  EXPECT_THAT(ask(x, {}), fails_with("must have the form of the result"));
  EXPECT_THAT(ask(x, Value::tuple({1, 1})), fails_with("must have the form of the result"));
  EXPECT_THAT(ask(x, Value::tuple({1, nullptr, 1})), fails_with("lacks"));
  EXPECT_THAT(ask(x, Value::tuple({tensor_of({1})})), fails_with("Mismatch in shape"));
  EXPECT_THAT([] { Tensor::empty(DType::int32, {1}).requires_grad(); },
              fails_with("floating point"));
}

TEST(HostGradients, ReachAScriptThatDifferentiatesItsArgument) {
  Module module = load_source("def forward(x): return torch.autograd.grad([(x * x).sum()], [x])");
  EXPECT_THAT([&] { module(tensor_of({3})); }, fails_with("does not require grad"));
  EXPECT_THAT(numbers_of(module(tensor_of({3}).requires_grad())[0]), ElementsAre(6));
}

TEST(Pullback, RepeatsTheCallAsItWas) {
  std::optional<Module> module = load_source("def forward(x): return x * x * torch.rand_like(x)");
  const Tensor x = tensor_of({1, 2}).requires_grad();
  const Pullback pullback = module->call_with_pullback("forward", {x});
  const std::vector<float> result = numbers_of(pullback.result());
  x.data<float>()[0] = 9;
  module.reset();
  for (int time = 0; time < 4; ++time) {
    EXPECT_THAT(numbers_of(pullback.gradients(1.)[0]), near(tensor_of({2 * result[0], result[1]})));
    EXPECT_THAT(numbers_of(pullback.gradients(tensor_of({0, 1}))[0]),
                near(tensor_of({0, result[1]})));
  }
}

TEST(Parameters, LearnInEachCloneByItself) {
  Module module = Module::load(fixture("archives/learner.pt"), blocking);
  Module other = module.clone();
  const Tensor x = tensor_of({1, 2});
  for (const float loss : {9.F, 2.25F, 0.5625F, 0.140625F})
    EXPECT_THAT(numbers_of(module(x)), near(tensor_of({loss})));
  EXPECT_THAT(numbers_of(other(x)), near(tensor_of({9})));
  other.load_state(module.save_state());
  EXPECT_THAT(numbers_of(other(x)), near(module(x)));
}

TEST(History, EndsWithItsCall) {
  Module module = Module::load(fixture("archives/learner.pt"), blocking);
  for (int call = 0; call < 5; ++call)
    EXPECT_THAT(numbers_of(module.call("remember", {tensor_of({1, 2})})), ElementsAre(1, 1));
  EXPECT_THAT([&] { module.call("regret"); }, fails_with("cannot go back into an earlier call"));
}

}  // namespace
}  // namespace relight
