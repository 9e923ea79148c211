// The expected values are PyTorch's.

#include <string>

#include "tests/ops/formula_calls.h"
#include "tests/support/script.h"

namespace relight::formula_calls {
namespace {

using enum DType;

Tensor matrix(DType dtype = float32) { return tensor({1, 2, 4, -3, 0.5, 8}, dtype, {2, 3}); }

Value evaluate(const std::string& expression, const Tensor& x = matrix()) {
  return run_script("def forward(x):\n    return " + expression + "\n", {x});
}

TEST(FormulaComposites, ChooseTheRightFormulas) {
  const std::pair<const char*, std::vector<double>> cases[] = {
      {"torch.gelu(x)", {0.8413447, 1.9545, 3.999873, -0.004049867, 0.3457312, 8}},
      {"torch.gelu(x, approximate='tanh')", {0.841192, 1.954598, 3.99993, -0.003637, 0.345714, 8}},
      {"torch.selu(x)", {1.050701, 2.101402, 4.202804, -1.670569, 0.5253505, 8.405608}},
      {"torch.celu(x, 2.0)", {1, 2, 4, -1.55374, 0.5, 8}},
      {"torch.softshrink(x, 1)", {0, 1, 3, -2, 0, 7}},
      {"torch.glu(x, 0)", {0.04742587, 1.244919, 3.998659}},
      {"torch.prelu(-x, x[0])", {-1, -4, -16, 3, -1, -32}},
      {"(x / 10).logit(0.2)", {-1.386294, -1.386294, -0.4054652, -1.386294, -1.386294, 1.386294}},
      {"(x / 3).round(decimals=2)", {0.33, 0.67, 1.33, -1, 0.17, 2.67}},
      {"x ** 1.5", {1, 2.828427, 8, nan, 0.3535534, 22.62742}},
      {"x ** -2", {1, 0.25, 0.0625, 0.1111111, 4, 0.015625}},
      {"x.clamp(min=1)", {1, 2, 4, 1, 1, 8}},
      {"x.clamp(max=x[0])", {1, 2, 4, -3, 0.5, 4}},
      {"x.clamp(3, 1)", {1, 1, 1, 1, 1, 1}},
      {"x.div(2, rounding_mode='trunc')", {0, 1, 2, -1, 0, 4}},
      {"x.div(2, rounding_mode='floor')", {0, 1, 2, -2, 0, 4}},
      {"(x[1] * (1 / (x[0] - 1))).nan_to_num(neginf=-9.0)", {-9, 0.5, 2.666667}},
      {"x.softmax(1)", {0.04201007, 0.1141952, 0.8437947, 1.669219e-05, 0.000552769, 0.9994305}},
      {"x.log_softmax(0)", {-0.01815, -0.2014133, -4.01815, -4.01815, -1.701413, -0.01815}},
      {"x.logsumexp(1)", {4.169846, 8.000569}},
      {"(x > 100).logsumexp(1)", {1.098612, 1.098612}},
      {"torch.linalg_norm(x, 1, [0])", {4, 2.5, 12}},
      {"x.var(1)", {2.333333, 31.58333}},
      {"x.std()", {3.693463}},
      {"x.var(0, correction=0)", {4, 0.5625, 4}},
      {"torch.var_mean(x, 0)[1]", {-1, 1.25, 6}},
      {"torch.aminmax(x, dim=1)[0]", {1, -3}},
      {"torch.layer_norm(x, [3], x[0], x[1])",
       {-4.069041, -0.03452057, 13.34521, -4.053327, -0.08114594, 13.3756}},
      {"torch.rms_norm(x, [2, 3])", {0.25231, 0.5046206, 1.009241, -0.7569308, 0.126155, 2.018482}},
      {"torch.norm(x, 2, [1])", {4.582576, 8.558621}},
      {"torch.linalg_vector_norm(x, 3)", {8.490764}},
      {"torch.linalg_vector_norm(x, float('-inf'), [1])", {1, 0.5}},
  };
  for (const auto& [expression, expected] : cases) {
    EXPECT_THAT(evaluate(expression), holds(float32, expected, 1e-5)) << expression;
  }
}

TEST(FormulaComposites, AnExponentsTypeCountsInItsCheapForm) {
  const Tensor x = tensor({2, -3}, int32);
  EXPECT_THAT(evaluate("x ** 2", x), holds(int32, {4, 9}));
  EXPECT_THAT(evaluate("x ** 2.0", x), holds(float32, {4, 9}));
  EXPECT_THAT(evaluate("x ** 5", x), holds(int32, {32, -243}));
  EXPECT_THAT([&] { evaluate("x ** -1", x); }, fails_with("negative integer powers"));
}

TEST(FormulaComposites, HalfIsRoundedOnce) {
  EXPECT_THAT(evaluate("x.softmax(1)[0]", matrix(float16)),
              holds(float16, {0.04202271, 0.1141968, 0.84375}, 1e-7));
  EXPECT_THAT(evaluate("x.std()", tensor({-60000, 0, 60000}, float16)), holds(float16, {60000}));
}

TEST(FormulaComposites, SurviveHugeAndInfiniteValues) {
  const Tensor scores = tensor({1e30, 0, -inf, -inf}, float32, {2, 2});
  EXPECT_THAT(evaluate("x.softmax(1)", scores), holds(float32, {1, 0, nan, nan}));
  EXPECT_THAT(evaluate("x.logsumexp(1)", scores), holds(float32, {1e30F, -inf}));
  EXPECT_THAT(evaluate("x.var()", tensor({1e6 - 1, 1e6, 1e6 + 1})), holds(float32, {1}));
}

TEST(FormulaComposites, NormalizedResultsAreContiguous) {
  for (const char* expression : {"x.t().softmax(0)", "torch.layer_norm(x.t(), [2])"}) {
    EXPECT_THAT(evaluate(expression).as_tensor().strides(), testing::ElementsAre(2, 1));
  }
}

TEST(FormulaComposites, NameWhatIsWrongWithTheirSettings) {
  const std::pair<const char*, const char*> cases[] = {
      {"x.clamp()", "At least one"},
      {"x.div(2, rounding_mode='up')", "rounding_mode"},
      {"torch.gelu(x, approximate='erf')", "approximate"},
      {"torch.glu(x, 1)", "even"},
      {"torch.prelu(x, x[:, 0])", "channel size"},
      {"torch.layer_norm(x, [2])", "normalized_shape=[2]"},
      {"torch.layer_norm(x, [3], x[0, :1])", "weight"},
  };
  for (const auto& [expression, message] : cases) {
    EXPECT_THAT([&] { evaluate(expression); }, fails_with(message)) << expression;
  }
}

}  // namespace
}  // namespace relight::formula_calls
