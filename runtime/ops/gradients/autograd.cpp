// What programs say to the tape. Without a tape, they run as under `torch.no_grad()`.

#include <algorithm>

#include "runtime/autograd/backward.h"
#include "runtime/operator/define.h"
#include "runtime/ops/gradients/families.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

constexpr Traits asks_tape = {.never_fails = true, .uses_tape = true};
constexpr Traits tells_tape = {
    .has_side_effects = true, .uses_tape = true, .portability = Portability::all};
constexpr Traits differentiates = {.has_side_effects = true,
                                   .uses_tape = true,
                                   .needs_tape = true,
                                   .portability = Portability::all};

using Weights = std::vector<std::optional<Tensor>>;

std::optional<Weights> weights_in(const Value& list) {
  if (list.is_none()) return std::nullopt;
  return binding::read(list, binding::As<Weights>());
}

Tape& running_tape() {
  check(Tape::current() != nullptr, "gradients cannot be computed while a model is loading");
  return *Tape::current();
}

GradientRole current_role(const Tensor& tensor) {
  return Tape::current() != nullptr ? Tape::current()->role(tensor) : role_of(tensor);
}

Value gradient_list(const std::vector<std::optional<Tensor>>& gradients, bool allows_unused) {
  std::vector<Value> items;
  for (const std::optional<Tensor>& gradient : gradients) {
    check(gradient || allows_unused,
          "The differentiated Tensor at index {} appears to not have been used in the graph. Set "
          "allow_unused=True if this is the desired behavior.",
          items.size());
    items.push_back(gradient ? Value(*gradient) : Value());
  }
  return Value::list(std::move(items));
}

void define_passes(Registry& registry) {
  registry.add(opaque(
      "relight::grad(Tensor[] outputs, Tensor[] inputs, Tensor?[]? weights, bool retain_graph, "
      "bool create_graph, bool allow_unused) -> Tensor?[]",
      [](const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
         const Value& weights, bool retains, bool creates, bool allows_unused) {
        return gradient_list(
            find_gradients(running_tape(), {outputs, weights_in(weights), retains, creates},
                           inputs),
            allows_unused);
      },
      differentiates));
  registry.add(opaque(
      "relight::backward(Tensor[] outputs, Tensor?[]? weights, bool retain_graph, bool "
      "create_graph) -> ()",
      [](const std::vector<Tensor>& outputs, const Value& weights, bool retains, bool creates) {
        accumulate_gradients(running_tape(), {outputs, weights_in(weights), retains, creates});
      },
      differentiates));

  // The optimizer needs each flag as a constant, and the profile of a branch gives it one.
  registry.add(
      composite("relight::as_branch(bool flag) -> bool", "return True if flag else False"));
  constexpr std::string_view flags = R"(
      creates = ops.relight.as_branch(create_graph)
      retains = creates if retain_graph is None else ops.relight.as_branch(retain_graph))";
  registry.add(
      composite("aten::grad(Tensor[] outputs, Tensor[] inputs, Tensor?[]? grad_outputs=None, bool? "
                "retain_graph=None, bool create_graph=False, bool allow_unused=False) -> Tensor?[]",
                fmt::format(R"({}
      allows = ops.relight.as_branch(allow_unused)
      return ops.relight.grad(outputs, inputs, grad_outputs, retains, creates, allows))",
                            flags)));
  registry.add(
      composite("aten::backward.TensorList(Tensor[] tensors, Tensor?[]? grad_tensors=None, bool? "
                "retain_graph=None, bool create_graph=False) -> ()",
                fmt::format(R"({}
      ops.relight.backward(tensors, grad_tensors, retains, creates))",
                            flags)));
  registry.add(
      composite("aten::backward(Tensor self, Tensor? gradient=None, bool? retain_graph=None, bool "
                "create_graph=False) -> ()",
                "torch.backward([self], [gradient], retain_graph, create_graph)"));

  // It counts as a write, so that a weight whose gradient is read is part of the module's state.
  registry.add(opaque(
      "prim::grad(Tensor(a!) a) -> Tensor(*)",
      [](const Tensor& tensor) {
        const History* history = History::find(tensor);
        check(history != nullptr && history->sum != nullptr && history->sum->total,
              "the tensor has no .grad, as no backward() has reached it");
        return *history->sum->total;
      },
      differentiates));
}

void define_marks(Registry& registry) {
  registry.add(opaque(
      "relight::mark(Tensor(a!) self, bool requires_grad) -> Tensor(a!)",
      [](const Tensor& self, bool requires_grad) {
        Tape* tape = Tape::current();
        tape != nullptr ? tape->set_requires_grad(self, requires_grad)
                        : set_requires_grad(self, requires_grad);
        return self;
      },
      []<class Size>(const LayoutOf<Size>& self) { return self; }, tells_tape));
  registry.add(
      composite("aten::requires_grad_(Tensor(a!) self, bool requires_grad=True) -> Tensor(a!)",
                "return ops.relight.mark(self, ops.relight.as_branch(requires_grad))"));
  registry.add(opaque(
      "aten::detach_(Tensor(a!) self) -> Tensor(a!)",
      [](const Tensor& self) {
        if (Tape* tape = Tape::current()) tape->detach(self);
        return self;
      },
      tells_tape));
  registry.add(opaque(
      "aten::retain_grad(Tensor(a!) self) -> ()",
      [](const Tensor& self) {
        if (Tape* tape = Tape::current()) tape->retain_grad(self);
      },
      tells_tape));

  registry.add(opaque(
      "prim::requires_grad(Tensor a) -> bool",
      [](const Tensor& tensor) { return current_role(tensor) != GradientRole::none; }, asks_tape));
  registry.add(opaque(
      "relight::is_computed(Tensor self) -> bool",
      [](const Tensor& self) { return current_role(self) > GradientRole::leaf; }, asks_tape));
  registry.add(
      composite("aten::is_leaf(Tensor self) -> bool", "return not ops.relight.is_computed(self)"));
  registry.add(opaque(
      "aten::retains_grad(Tensor self) -> bool",
      [](const Tensor& self) {
        return current_role(self) > GradientRole::leaf && History::of(self).sum != nullptr;
      },
      asks_tape));
}

void define_mode(Registry& registry) {
  registry.add(opaque(
      "aten::is_grad_enabled() -> bool",
      [] { return Tape::current() != nullptr && Tape::current()->is_enabled; }, asks_tape));
  registry.add(opaque(
      "relight::enable_tape(bool is_enabled) -> ()",
      [](bool is_enabled) {
        if (Tape* tape = Tape::current()) tape->is_enabled = is_enabled;
      },
      tells_tape));
  registry.add(composite("aten::set_grad_enabled(bool val) -> ()",
                         "ops.relight.enable_tape(ops.relight.as_branch(val))"));
}

/// What is left in code that the optimizer has differentiated.
void define_remnants(Registry& registry) {
  // A variable of differentiation must not reach the code under a second name, as a weight would.
  registry.add(opaque(
      "relight::stands_alone(Tensor(*) self, int role, bool is_variable, Tensor[] others) -> bool",
      [](const Tensor& self, int64_t role, bool is_variable, const List& others) {
        const auto is_self = [&](const Value& other) { return other.as_tensor().is(self); };
        return static_cast<int64_t>(current_role(self)) == role &&
               !(is_variable && self.storage()->constancy().holds()) &&
               std::ranges::none_of(others.items, is_self);
      },
      asks_tape));
  registry.add(opaque(
      "relight::add_to_grad(Tensor(*) self, Tensor gradient) -> ()",
      [](const Tensor& self, const Tensor& gradient) {
        History& history = History::of(self);
        if (history.sum == nullptr) history.sum = make_ref<GradientSum>();
        const Recording off(running_tape(), false);
        running_tape().add_to(history.sum, gradient);
      },
      tells_tape));
  registry.add(opaque(
      "relight::end_history(Tensor(a!) self) -> ()", [](const Tensor& self) { end_history(self); },
      tells_tape));
}

}  // namespace

void define_autograd(Registry& registry) {
  define_passes(registry);
  define_marks(registry);
  define_mode(registry);
  define_remnants(registry);
}

}  // namespace relight
