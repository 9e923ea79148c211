#include "compiler/analysis/attribute_writes.h"

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>

#include "runtime/nested_values.h"

namespace relight {
namespace {

using Kind = Type::Kind;

/// Objects don't count, as their attributes are followed by name.
bool may_hold(const Type& type, std::initializer_list<Kind> kinds) {
  if (type.is(Kind::any) || std::ranges::count(kinds, type.kind()) > 0) return true;
  return !type.is(Kind::object) && std::ranges::any_of(type.elements(), [&](const TypePtr& each) {
    return may_hold(*each, kinds);
  });
}

bool holds_container(const Type& type) { return may_hold(type, {Kind::list, Kind::dict}); }
bool holds_tensor(const Type& type) { return may_hold(type, {Kind::tensor}); }
bool holds_memory(const TypePtr& type) { return holds_tensor(*type) || holds_container(*type); }

/// A variable or a field, and those whose memory it may refer to.
struct Holder {
  const Type* type = nullptr;
  std::vector<Holder*> sources;
};

class Flows {
 public:
  void add(const Node* node) {
    switch (node->kind()) {
      case NodeKind::get_attribute:
        return flow(field(node, node->output()), var(node->output()));
      case NodeKind::set_attribute:
        writes_.assigned.insert(field_of(node));
        return flow(var(node->input(1)), field(node, node->input(1)));
      case NodeKind::branch:
        for (const Block* block : node->blocks()) flow_each(block->results(), node->outputs());
        return;
      case NodeKind::loop:
        for (const Vars from : {node->inputs().subspan(2), node->block()->results().subspan(1)}) {
          flow_each(from, node->block()->parameters().subspan(1));
          flow_each(from, node->outputs());
        }
        return;
      case NodeKind::call:
        return add_call(node);
      default:
        for (const Var* output : node->outputs()) flow_all(node->inputs(), output);
    }
  }

  AttributeWrites finish() {
    mark_sources(written_tensors_, holds_tensor);
    mark_sources(written_containers_, holds_container);
    return std::move(writes_);
  }

 private:
  using Vars = std::span<Var* const>;

  Holder& var(const Var* variable) {
    return vars_.try_emplace(variable, variable->type.get()).first->second;
  }
  Holder& field(const Node* access, const Var* value) {
    const Type& owner = *access->input()->type;
    const std::optional<size_t> slot = owner.find_field(access->get<std::string>());
    const TypePtr& type = slot ? owner.elements()[*slot] : value->type;
    return fields_.try_emplace(field_of(access), type.get()).first->second;
  }

  /// What is put into a container shows under its earlier names too.
  static void flow(Holder& from, Holder& to) {
    to.sources.push_back(&from);
    if (holds_container(*from.type) && holds_container(*to.type)) from.sources.push_back(&to);
  }
  void flow_each(Vars from, Vars to) {
    for (size_t index = 0; index < to.size(); ++index) flow(var(from[index]), var(to[index]));
  }
  void flow_all(Vars from, const Var* to) {
    for (const Var* each : from) flow(var(each), var(to));
  }

  void add_call(const Node* call) {
    const Schema& schema = call->op()->schema;
    for (size_t index = 0; index < schema.arguments.size(); ++index) {
      if (!schema.arguments[index].is_written) continue;
      const Var* target = call->input(index);
      // An operator that declares a list of tensors, rather than of any items, writes the tensors.
      if (holds_tensor(*schema.arguments[index].type)) written_tensors_.push_back(&var(target));
      if (!holds_container(*target->type)) continue;
      written_containers_.push_back(&var(target));
      flow_all(call->inputs(), target);
    }
    for (const Var* output : call->outputs()) {
      const Parameter& result = schema.results[output->index()];
      bool is_an_argument = false;
      for (size_t index = 0; index < schema.arguments.size() && result.alias_set != 0; ++index) {
        if (schema.arguments[index].alias_set != result.alias_set) continue;
        flow(var(call->input(index)), var(output));
        is_an_argument = true;
      }
      if (is_an_argument) continue;
      if (result.alias_set != 0 || may_hold_arguments(*result.type, *output->type)) {
        flow_all(call->inputs(), output);
      }
    }
  }

  /// Whether a result without an alias mark may hold the call's arguments. It is fresh itself if it
  /// is declared a tensor or a container.
  static bool may_hold_arguments(const Type& declared, const Type& actual) {
    const bool is_fresh =
        declared.is(Kind::tensor) || declared.is(Kind::list) || declared.is(Kind::dict);
    return !is_fresh || std::ranges::any_of(actual.elements(), holds_memory);
  }

  /// Only holders that can carry the kind of memory in question pass a write on.
  void mark_sources(std::vector<Holder*> unvisited, bool (*holds)(const Type&)) {
    std::set<const Holder*> reached;
    while (!unvisited.empty()) {
      const Holder* next = unvisited.back();
      unvisited.pop_back();
      if (!holds(*next->type) || !reached.insert(next).second) continue;
      unvisited.insert(unvisited.end(), next->sources.begin(), next->sources.end());
    }
    for (const auto& [name, holder] : fields_) {
      if (reached.contains(&holder)) writes_.modified.insert(name);
    }
    for (const auto& [variable, holder] : vars_) {
      if (!reached.contains(&holder)) continue;
      const Node* node = variable->node();
      const Value* constant = variable->constant();
      if (constant != nullptr)
        for_each_tensor(*constant, [&](const Tensor& held) { writes_.constants.push_back(held); });
      if (constant != nullptr || (node->is(NodeKind::parameters) && node->owner() == nullptr))
        writes_.origins.push_back(variable);
    }
  }

  std::unordered_map<const Var*, Holder> vars_;
  std::map<Field, Holder> fields_;
  std::vector<Holder*> written_tensors_;
  std::vector<Holder*> written_containers_;
  AttributeWrites writes_;
};

/// Gives the flows only the nodes that can run while some flags are unset.
class LiveCode {
 public:
  LiveCode(const std::set<Field>& unset_flags, Flows& flows)
      : unset_flags_(unset_flags), flows_(flows) {}

  void add(const Block* block) {
    for (const Node* node : block->nodes()) {
      flows_.add(node);
      if (node->is(NodeKind::get_attribute) && node->output()->type->is(Kind::boolean) &&
          unset_flags_.contains(field_of(node))) {
        known_[node->output()] = false;
      }
      const auto condition = node->is(NodeKind::branch) ? truth(node->input()) : std::nullopt;
      if (condition) {
        add_taken(node, node->block(*condition ? 0 : 1));
      } else {
        for (const Block* nested : node->blocks()) add(nested);
      }
    }
  }

 private:
  void add_taken(const Node* branch, const Block* taken) {
    add(taken);
    for (const Var* output : branch->outputs()) {
      if (const auto value = truth(taken->results()[output->index()])) known_[output] = *value;
    }
  }

  std::optional<bool> truth(const Var* var) const {
    if (const Value* constant = var->constant(); constant && constant->is(Value::Tag::boolean))
      return constant->as_bool();
    const auto found = known_.find(var);
    return found != known_.end() ? std::optional(found->second) : std::nullopt;
  }

  const std::set<Field>& unset_flags_;
  Flows& flows_;
  std::unordered_map<const Var*, bool> known_;
};

}  // namespace

AttributeWrites find_attribute_writes(std::span<const std::unique_ptr<Graph>> graphs) {
  Flows flows;
  for (const std::unique_ptr<Graph>& graph : graphs) {
    for_each_within(graph->body(), [&](const Node* node) { flows.add(node); });
  }
  return flows.finish();
}

AttributeWrites find_attribute_writes(const Graph& graph, const std::set<Field>& unset_flags) {
  Flows flows;
  LiveCode(unset_flags, flows).add(graph.body());
  return flows.finish();
}

Field field_of(const Node* access) {
  return {access->input()->type->name(), access->get<std::string>()};
}

}  // namespace relight
