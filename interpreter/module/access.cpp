#include "interpreter/module/access.h"

#include <algorithm>
#include <string>

#include "compiler/analysis/facts.h"
#include "runtime/containers.h"

namespace relight {
namespace {

/// The classes whose objects some values may lead to. Those of any other class last only as long as
/// the call that makes them.
class ReachableClasses {
 public:
  void add(const Type& type) {
    has_all_ = has_all_ || type.is(Type::Kind::any);
    if (!seen_.insert(&type).second) return;
    if (type.is(Type::Kind::object)) names_.insert(type.name());
    for (const TypePtr& element : type.elements()) add(*element);
  }

  bool has_owner_of_any(const std::set<Field>& fields) const {
    return std::ranges::any_of(
        fields, [&](const Field& field) { return has_all_ || names_.contains(field.first); });
  }

 private:
  std::set<const Type*> seen_;
  std::set<std::string> names_;
  bool has_all_ = false;
};

/// `origin` is a constant or a parameter.
bool is_part_of_code(const Var* origin, const Graph& graph, const Schema& signature) {
  // A list becomes a literal only where a finer analysis has proved that nothing writes it.
  if (origin->constant() != nullptr) return !is_literal(*origin->constant());
  const size_t first_argument = graph.body()->parameters().size() - signature.arguments.size();
  if (origin->index() < first_argument) return false;
  const auto& value = signature.arguments[origin->index() - first_argument].default_value;
  return value && value->is_reference();
}

}  // namespace

LastingWrites find_lasting_writes(const Graph& graph, const Schema& signature, const Value& self,
                                  const std::set<Field>& unset_flags) {
  ReachableClasses of_self;
  if (self.is(Value::Tag::object)) of_self.add(*self.as_object().type());
  ReachableClasses of_constants;
  for_each_within(graph.body(), [&](const Node* node) {
    if (node->is(NodeKind::constant)) of_constants.add(*node->output()->type);
  });

  const AttributeWrites writes = find_attribute_writes(graph, unset_flags);
  const auto is_written = [&](const ReachableClasses& classes) {
    return classes.has_owner_of_any(writes.assigned) || classes.has_owner_of_any(writes.modified);
  };
  const auto is_in_code = [&](const Var* origin) {
    return is_part_of_code(origin, graph, signature);
  };
  return {is_written(of_self),
          is_written(of_constants) || std::ranges::any_of(writes.origins, is_in_code)};
}

bool reads_any(const Graph& graph, const std::set<Field>& fields) {
  return std::ranges::any_of(graph.body()->nodes_recursively(), [&](const Node* node) {
    return node->is(NodeKind::get_attribute) && fields.contains(field_of(node));
  });
}

}  // namespace relight
