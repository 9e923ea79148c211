#include "compiler/autograd/outsiders.h"

#include <algorithm>

#include "runtime/operator/registry.h"

namespace relight {
namespace {

/// A constant has a fact only while it is unchanged, and a new mark counts as a change.
const Tensor* fixed_tensor(const Var* var) {
  const Value* constant = var->constant();
  return constant != nullptr && var->has_fact() ? &constant->as_tensor() : nullptr;
}

std::optional<Tensor>* grad_of(const Tensor& token) {
  const History* history = History::find(token);
  const bool has_one = history != nullptr && history->sum != nullptr && history->sum->total;
  return has_one ? &history->sum->total : nullptr;
}

}  // namespace

const Tensor& Outsiders::admit(Var* tensor, Node* user, bool needs_role) {
  const Tensor* fixed = fixed_tensor(tensor);
  if (const auto known = constants_.find(fixed != nullptr ? &fixed->layout() : nullptr);
      known != constants_.end()) {
    tokens_.add_name(tensor, known->second);
    return known->second;
  }
  const Tensor& token = tokens_.add(tensor, known_dtype(tensor).value_or(DType::float32));
  const bool has_role = needs_role && is_differentiable(token.dtype());
  GradientRole role = GradientRole::none;
  if (fixed != nullptr) {
    constants_.emplace(&fixed->layout(), token);
    role = role_of(*fixed);
  } else if (has_role) {
    role = survey_.role_of(tensor);
  }
  require(role != GradientRole::inner, "it starts with tensors that have a history");
  const bool is_leaf = role == GradientRole::leaf;
  if (is_leaf) set_requires_grad(token, true);
  if (role == GradientRole::ended) end_history(token);
  if (fixed == nullptr && has_role)
    guard_alone(token, is_leaf, user, [](const Outsider& other) { return other.was_ever_marked; });
  outsiders_.push_back({token, is_leaf});
  return token;
}

void Outsiders::before_marking(const Tensor& token, Node* mark) {
  const auto outsider =
      std::ranges::find_if(outsiders_, [&](const Outsider& each) { return each.token.is(token); });
  if (outsider == outsiders_.end() || std::exchange(outsider->was_ever_marked, true)) return;
  require(fixed_tensor(tokens_.variable(token)) == nullptr, "it marks a weight for the first time");
  guard_alone(token, true, mark, [&](const Outsider& other) {
    return !other.token.is(token) && is_used_from(tokens_.variable(other.token), mark);
  });
}

void Outsiders::guard_alone(const Tensor& token, bool is_variable, Node* anchor,
                            const std::function<bool(const Outsider&)>& is_rival) {
  std::vector<Var*> rivals;
  for (const Outsider& other : outsiders_) {
    Var* var = tokens_.variable(other.token);
    if (is_differentiable(other.token.dtype()) && fixed_tensor(var) == nullptr &&
        var->node()->dominates(anchor) && is_rival(other))
      rivals.push_back(var);
  }
  guard(anchor, [&](Builder& builder) {
    return builder.call(
        "relight::stands_alone",
        {tokens_.variable(token), builder.constant(static_cast<int64_t>(tape_.role(token))),
         builder.constant(is_variable),
         builder.value(NodeKind::make_list, rivals, Type::list(Type::tensor()))});
  });
}

void Outsiders::guard(Node* anchor, const std::function<Var*(Builder&)>& condition) {
  editor_.insert(anchor, [&](Builder& builder) {
    builder.node(NodeKind::guard, {condition(builder)}, Check(Equals{true}))->site = survey_.site;
  });
}

const Outsiders::Outsider* Outsiders::find(const Tensor& token) const {
  const auto found =
      std::ranges::find_if(outsiders_, [&](const Outsider& each) { return each.token.is(token); });
  return found != outsiders_.end() ? &*found : nullptr;
}

bool Outsiders::is_published(const Outsider& outsider) const {
  return outsider.is_marked == (tape_.role(outsider.token) == GradientRole::leaf) &&
         grad_of(outsider.token) == nullptr;
}

bool Outsiders::publish(const Tensor& token, Node* anchor) {
  if (!contains(token)) outsiders_.push_back({token, false});
  Outsider& outsider = outsiders_[find(token) - outsiders_.data()];
  if (is_published(outsider)) return false;
  Var* tensor = tokens_.variable(token);
  require(tensor->node()->parent() == anchor->parent(),
          "a branch or a loop could see what is done to a tensor from outside it");
  editor_.insert(anchor, [&](Builder& builder) {
    const bool is_marked = tape_.role(token) == GradientRole::leaf;
    if (std::exchange(outsider.is_marked, is_marked) != is_marked)
      builder.call("relight::mark", {tensor, builder.constant(is_marked)});
    if (std::optional<Tensor>* grad = grad_of(token)) {
      builder.call(Registry::builtin().get("relight::add_to_grad"),
                   {tensor, tokens_.materialize(builder, **grad, Type::tensor())});
      grad->reset();
    }
  });
  outsider.was_ever_marked = true;
  return true;
}

bool Outsiders::publish_all(Node* anchor) {
  bool has_effect = false;
  for (const Outsider& outsider : outsiders_) {
    if (!is_published(outsider) &&
        tokens_.variable(outsider.token)->node()->parent() == anchor->parent())
      has_effect = publish(outsider.token, anchor);
  }
  return has_effect;
}

bool Outsiders::are_all_published() const {
  return std::ranges::all_of(outsiders_, [&](const Outsider& each) { return is_published(each); });
}

}  // namespace relight
