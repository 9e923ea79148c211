#include "compiler/frontend/finishing/container_types.h"

#include <algorithm>

#include "compiler/frontend/typing.h"
#include "compiler/ir/builder.h"
#include "runtime/operator/registry.h"

namespace relight::frontend {
namespace {

using Kind = Type::Kind;

bool is_container(const Type& type) { return type.is(Kind::list) || type.is(Kind::dict); }

bool mentions(const TypePtr& type, Kind kind) {
  return type->is(kind) || (!type->is(Kind::object) &&
                            std::ranges::any_of(type->elements(), [&](const TypePtr& part) {
                              return mentions(part, kind);
                            }));
}

/// Whether a value of the type may have containers of two types in one place.
bool is_ambiguous(const TypePtr& type, Kind container) {
  if (type->is(Kind::any)) return true;
  if (!type->is(Kind::one_of) && !type->is(Kind::tuple)) return false;
  const auto is_part_ambiguous = [&](const TypePtr& part) { return is_ambiguous(part, container); };
  const auto has_one = [&](const TypePtr& part) { return mentions(part, container); };
  return std::ranges::any_of(type->elements(), is_part_ambiguous) ||
         std::ranges::count_if(alternatives(type), has_one) > 1;
}

bool needs_types(const Node* node) {
  if (!node->is(NodeKind::is_instance)) return false;
  const auto asks_about = [&](Kind container) {
    return mentions(node->get<TypePtr>(), container) &&
           is_ambiguous(node->input()->type, container);
  };
  return asks_about(Kind::list) || asks_about(Kind::dict);
}

bool is_new_container(const Var* var) {
  const Node* maker = var->node();
  if (!maker->is(NodeKind::call))
    return maker->is(NodeKind::make_list) || maker->is(NodeKind::make_dict);
  const Parameter& result = maker->op()->schema.results[var->index()];
  return is_container(*result.type) && result.alias_set == 0;
}

/// An operator that takes a container as such, and does not write it, only looks at its items.
bool may_pass_on(const Use& use) {
  if (!use.node->is(NodeKind::call)) return true;
  const std::vector<Parameter>& parameters = use.node->op()->schema.arguments;
  return use.index >= parameters.size() || parameters[use.index].is_written ||
         !is_container(*alternatives(parameters[use.index].type).front());
}

/// An empty literal has its type only once it is cast.
Var* as_declared(Var* container) {
  if (container->uses().size() != 1) return container;
  const Node* user = container->uses().front().node;
  const bool is_retyped = user->is(NodeKind::cast) && is_container(*user->output()->type);
  return is_retyped ? user->output() : container;
}

void remember_type(Var* container) {
  if (mentions(container->type, Kind::variable)) return;
  const std::vector<Use> uses = container->uses();
  if (std::ranges::none_of(uses, may_pass_on)) return;
  Builder builder(container->node()->next());
  const Operator& op = Registry::builtin().get(
      container->type->is(Kind::list) ? "relight::typed_copy.list" : "relight::typed_copy.dict");
  Var* copy = builder.call(op, {container, builder.constant(container->type->str())})->output();
  copy->type = container->type;
  for (const Use& use : uses) use.node->set_input(use.index, copy);
}

}  // namespace

void remember_container_types(Graph& graph) {
  const std::vector<Node*> nodes = graph.body()->nodes_recursively();
  if (std::ranges::none_of(nodes, needs_types)) return;
  for (const Node* node : nodes) {
    for (Var* output : node->outputs()) {
      if (is_new_container(output)) remember_type(as_declared(output));
    }
  }
}

}  // namespace relight::frontend
