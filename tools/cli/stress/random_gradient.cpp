#include <fmt/format.h>

#include "tools/cli/stress/random_program.h"

namespace relight::stress {
namespace {

/// Fused code sums in another order. In float64 that is far below what one wrong term does.
constexpr double tolerance = 1e-9;

/// `energy` is smooth and pure, so central differences can check each gradient of it.
constexpr std::string_view helpers = R"(def slope(y: Tensor, x: Tensor, again: bool):
  found = torch.autograd.grad([y.sum() + 0 * x.sum()], [x], create_graph=again)[0]
  assert found is not None
  return found

def compare(found: Tensor, ahead: Tensor, behind: Tensor):
  difference = (ahead - behind).sum() / 2e-6
  if bool((found.sum() - difference).abs() > 1e-5 * (1 + difference.abs() + ahead.abs().sum())):
    raise AssertionError("{}")

)";

/// `energy(x, w, index, n, flag, count)` works on square matrices, and `forward` differentiates it.
class GradientWriter {
 public:
  explicit GradientWriter(Dice& dice) : dice_(dice), has_obstacles_(dice.one_in(2)) {}

  RandomProgram write() {
    for (int count = dice_.between(1, 7); count > 0; --count) statement("  ");
    const std::string source = fmt::format(
        "{}def energy(x: Tensor, w: Tensor, index: Tensor, n: int, flag: int, count: Tensor):\n"
        "  a, b, c = x * 1., w * 0.5, torch.zeros_like(x)\n"
        "  data = {{\"x\": x, \"w\": w}}\n{}  return (a + b * c).sin()\n\n"
        "def forward(p: Tensor, q: Tensor, index: Tensor, n: int, flag: int, count: Tensor):\n{}",
        fmt::format(helpers, failed_self_check), body_, request());
    return {source, calls(), tolerance};
  }

 private:
  std::string_view variable() { return dice_.pick({"a", "b", "c"}); }
  std::string_view operand() {
    return dice_.pick({"a", "b", "c", "x", "w", "a.t()", "b[0]", "x[:, :1]", R"(data["x"])"});
  }

  /// Each is bounded or nearly so, and is a fresh matrix like its first operand, a variable.
  std::string expression() {
    const std::string_view first = variable();
    const std::string_view second = operand();
    return fmt::format(
        fmt::runtime(dice_.pick(
            {"({0} * {1}).sin()", "({0} + {1}).tanh()", "{0} / (2 + {1}.cos())",
             "torch.silu({0} - {1})", "{0}.softmax(0) * {1}", "({0} @ x).cos()",
             "{0}[index] * {1}.sin()", "{0}.index_add(0, index, {0}.sigmoid())",
             "{0} - {0}.mean([1], True) * {1}.cos()", "({0}.square() + 1).norm(2, [0]) * {0}.cos()",
             "{0}.cumsum(1).atan()", "torch.cat([{0}[1:], {0}[:1]]) + {1}",
             "torch.stack([{0}, x]).logsumexp(0)",
             "torch.layer_norm({0} + x, [x.size(1)], None, None, 0.5)",
             "{0}.flip([0]).t().contiguous()", "torch.einsum(\"ij,kj->ik\", [{0}.sin(), w])",
             "torch.where(w > 0.001, {0}.sin(), {1})"})),
        first, second);
  }

  /// A write goes to a fresh copy, which no derivative needs yet.
  void write_statement(const std::string& indent) {
    const std::string_view target = variable();
    const std::string value = expression();
    const std::string_view how =
        dice_.pick({"t.add_(u)", "t.mul_(u)", "t.sin_()", "t[0] = u[-1]", "t[:, 1:] += u[:, :-1]",
                    "t.t()[0].mul_(u[0])", "t.diagonal().zero_()", "t.index_add_(1, index, u)",
                    "t.view(-1)[::2] = u.flatten()[::2]", "t.masked_fill_(w > 0.001, 0.5)"});
    const std::string_view result = dice_.pick({"t * 1.", "t + row"});
    body_ +=
        fmt::format("{0}t, u = {1}.contiguous() + 0., {2}\n{0}row = t[0]\n{0}{3}\n{0}{1} = {4}\n",
                    indent, target, value, how, result);
  }

  void statement(const std::string& indent) {
    const int kind = dice_.below(has_obstacles_ && indent.size() < 6 ? 10 : 7);
    if (kind < 4) {
      const std::string_view target = variable();
      body_ += fmt::format("{}{} = {}\n", indent, target, expression());
    } else if (kind < 6) {
      write_statement(indent);
    } else if (kind == 6) {
      body_ += fmt::format("{}data[\"x\"] = {}\n", indent, expression());
    } else if (kind == 7) {
      body_ += indent + dice_.pick({"count.add_(1)", "count.add_(a.detach().mean())"}) + "\n";
    } else {
      body_ += indent +
               dice_.pick({"if flag > 0:", "if bool(index[0] > 0):", "for _ in range(n):",
                           "for _ in range(2):"}) +
               "\n";
      for (int count = dice_.between(1, 2); count > 0; --count) statement(indent + "  ");
    }
  }

  std::string request() {
    constexpr std::string_view rest = "index, n, flag, count";
    const std::string_view marking =
        dice_.pick({"x, w = p.detach().requires_grad_(), q", "x, w = p.requires_grad_(), q",
                    "x, w = p.clone().requires_grad_(), q.detach().requires_grad_()"});
    const std::string_view taking =
        dice_.pick({"g = slope(y, x, False)", "g = slope(y, x, False)",
                    "g = slope(y, x, True)\n  y = slope(g.sin(), x, False)"});
    return fmt::format(
        "  {0}\n  y = energy(x, w, {1})\n  {2}\n  x.requires_grad_(False)\n"
        "  with torch.no_grad():\n    step = p.cos() * 1e-6\n"
        "    compare(g * p.cos(), energy(p + step, q, {1}), energy(p - step, q, {1}))\n"
        "  return y, g\n",
        marking, rest, taking);
  }

  std::vector<Call> calls() {
    constexpr int alike_calls = 3;
    const int usual = dice_.between(2, 6);
    const bool sizes_vary = dice_.one_in(2);
    std::vector<Call> calls;
    for (int call = 0; call < alike_calls + 2; ++call) {
      const bool is_odd = call >= alike_calls;
      const int size = usual + (sizes_vary && call > 0 ? dice_.below(3) : 0);
      const Tensor index = Tensor::empty(DType::int64, {size});
      for (int64_t& row : std::span(index.data<int64_t>(), size)) row = dice_.below(size);
      calls.push_back({dice_.tensor(DType::float64, {size, size}, is_odd && dice_.one_in(2)),
                       dice_.tensor(DType::float64, {size, size}, false), index,
                       is_odd ? dice_.below(4) : 2, is_odd ? 1 : 0,
                       dice_.tensor(DType::float64, {1}, false)});
    }
    return calls;
  }

  Dice& dice_;
  /// Whether it may have effects, branches and loops, across which a history must last.
  const bool has_obstacles_;
  std::string body_;
};

}  // namespace

RandomProgram random_gradient(Dice& dice) { return GradientWriter(dice).write(); }

}  // namespace relight::stress
