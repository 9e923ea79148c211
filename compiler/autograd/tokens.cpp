#include "compiler/autograd/tokens.h"

#include <algorithm>

#include "compiler/autograd/survey.h"
#include "runtime/containers.h"

namespace relight {

const Tensor* Tokens::find(const Var* var) const {
  const auto found = tokens_.find(var);
  return found != tokens_.end() ? &found->second : nullptr;
}

const Tensor& Tokens::add(Var* var, DType dtype, const Tensor* base) {
  const Layout layout = {dtype, {0, std::ssize(variables_)}, {0, 0}};
  variables_.push_back(var);
  const Tensor token(base != nullptr ? base->storage() : make_ref<Storage>(0), layout);
  return tokens_.insert_or_assign(var, token).first->second;
}

void Tokens::add_name(Var* name, const Tensor& token) {
  tokens_.insert_or_assign(name, token);
  Var*& known = variables_[token.sizes().back()];
  if (known->node()->parent() == name->node()->parent() && name->has_fact() && !known->has_fact())
    known = name;
}

Var* Tokens::materialize(Builder& builder, const Value& value, const TypePtr& type) const {
  if (value.is_tensor()) {
    Var* var = variable(value.as_tensor());
    require(var->node()->parent() != nullptr && var->node()->dominates(builder.anchor()),
            "a derivative needs a value from inside a branch or a loop");
    return var;
  }
  if (!value.is(Value::Tag::list)) return builder.constant(value);
  const TypePtr list_type = alternatives(type).front();
  std::vector<Var*> items;
  for (const Value& item : value.as_list().items)
    items.push_back(materialize(builder, item, list_type->elements().front()));
  return builder.value(NodeKind::make_list, items, list_type);
}

const Node* layout_guard_of(const Var* tensor) {
  const auto guard = std::ranges::find_if(
      tensor->uses(), [](const Use& use) { return use.node->check<Matches>() != nullptr; });
  return guard != tensor->uses().end() ? guard->node : nullptr;
}

std::optional<DType> known_dtype(const Var* tensor) {
  const Node* guard = layout_guard_of(tensor);
  const SymLayout* layout =
      (tensor->has_fact() || guard == nullptr ? tensor : guard->output())->layout();
  return layout != nullptr ? std::optional(layout->dtype) : std::nullopt;
}

bool is_used_from(const Var* var, const Node* node) {
  return std::ranges::any_of(var->uses(), [&](const Use& use) {
    const bool holds_it = use.node->is(NodeKind::make_tuple) || use.node->is(NodeKind::make_list);
    return !use.node->is_before(node) || (holds_it && is_used_from(use.node->output(), node));
  });
}

}  // namespace relight
