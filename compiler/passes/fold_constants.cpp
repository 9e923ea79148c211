#include "compiler/passes/fold_constants.h"

#include <algorithm>

#include "compiler/analysis/devices.h"
#include "compiler/analysis/effects.h"
#include "compiler/analysis/facts.h"
#include "compiler/ir/speculation.h"
#include "compiler/passes/constants.h"
#include "compiler/passes/tape_operators.h"
#include "runtime/containers.h"

namespace relight {
namespace {

constexpr size_t most_folded_items = 256;
constexpr int64_t small_tensor_elements = 4096;

bool is_tensor_type(const Var* var) { return var->type->is(Type::Kind::tensor); }

/// The values of a call's operands, and the tensors among them.
struct ConstantOperands {
  /// Returns false for a variable that is not a constant to be trusted. A list within a list is
  /// not, while it may be written: a result that holds it must hold that very list.
  bool add(Var* var, const Node* call, const AliasDb& aliases) {
    const auto items = known_items(var, call, aliases);
    if (!items) return add_constant(var, values);
    std::vector<Value> list;
    const auto add_item = [&](Var* item) { return add_constant(item, list); };
    if (!std::ranges::all_of(*items, add_item)) return false;
    values.push_back(Value::list(std::move(list)));
    return true;
  }

  bool add_constant(Var* var, std::vector<Value>& into) {
    const Value* value = var->constant();
    if (value == nullptr || (!is_literal(*value) && var->layout() == nullptr)) return false;
    if (value->is_tensor()) tensors.push_back(var);
    into.push_back(*value);
    return true;
  }

  std::vector<Value> values;
  std::vector<Var*> tensors;
};

std::optional<ConstantOperands> constant_operands(const Node* call, const AliasDb& aliases) {
  if (!call->is(NodeKind::call) || has_own_effect(call) || uses_tape(call)) return std::nullopt;
  ConstantOperands operands;
  for (size_t index = 0; Var * input : call->inputs()) {
    // The operands would hold a copy of the list.
    if (is_inspected(call, index++) && input->node()->is(NodeKind::make_list)) return std::nullopt;
    if (!operands.add(input, call, aliases)) return std::nullopt;
  }
  return operands;
}

/// Whether `materialize` gives an equivalent. A list inside a tuple would be shared among calls.
bool is_plain(const Value& value) {
  if (value.is(Value::Tag::tuple))
    return std::ranges::none_of(value.as_tuple(), &Value::is_reference);
  if (!value.is(Value::Tag::list)) return is_literal(value);
  const std::vector<Value>& items = value.as_list().items;
  return items.size() <= most_folded_items && std::ranges::all_of(items, is_plain);
}

/// An empty literal has its type only once it is cast. A list of the model's may not stay empty.
bool is_untyped_literal(const Var* var) {
  const Value* value = var->constant();
  return value != nullptr && value->is(Value::Tag::list) &&
         !value->as_list().constancy().has_begun() && value->as_list().items.empty();
}

std::vector<Var*> materialize_results(Builder& builder, const Node* call,
                                      const std::vector<Value>& results) {
  std::vector<Var*> vars;
  vars.reserve(results.size());
  for (const Value& result : results) {
    vars.push_back(
        result.is_tensor()
            ? constant_tensor(builder, result.as_tensor(), runs_on_host(call).value_or(false))
            : materialize(builder, result, call->output(vars.size())->type));
  }
  return vars;
}

void fold_literal_call(Editor& editor, Node* call) {
  const auto must_be_computed = [&](const Var* output) {
    const bool may_be_an_operand =
        output->type->is(Type::Kind::list) && !editor.aliases().is_allocated(output);
    return is_tensor_type(output) || may_be_an_operand;
  };
  if (std::ranges::any_of(call->outputs(), must_be_computed)) return;
  const auto operands = constant_operands(call, editor.aliases());
  if (!operands || !operands->tensors.empty()) return;
  const auto results = try_call(*call->op(), operands->values);
  if (!results || !std::ranges::all_of(*results, is_plain)) return;
  editor.rebuild(call,
                 [&](Builder& builder) { return materialize_results(builder, call, *results); });
}

/// Containers count as overlapping whatever they hold, since an empty one has every such type.
bool may_overlap(const Type& a, const Type& b) {
  if (a.is(Type::Kind::one_of)) {
    return std::ranges::any_of(a.elements(),
                               [&](const TypePtr& each) { return may_overlap(*each, b); });
  }
  if (b.is(Type::Kind::one_of)) return may_overlap(b, a);
  if (a.is(Type::Kind::object) && b.is(Type::Kind::object)) return a == b;
  return a.kind() == b.kind() || a.is_subtype_of(b) || b.is_subtype_of(a);
}

std::optional<bool> outcome_of_type_test(const Var* var, const Type& wanted) {
  if (var->type->is_subtype_of(wanted)) return true;
  if (!may_overlap(*var->type, wanted)) return false;
  const Value* value = var->constant();
  if (value != nullptr && is_literal(*value)) return value->has_type(wanted);
  return std::nullopt;
}

void fold_type_test(Editor& editor, Node* test) {
  if (const auto outcome = outcome_of_type_test(test->input(), *test->get<TypePtr>())) {
    editor.rebuild(test, [&](Builder& builder) { return builder.constant(*outcome); });
  }
}

void fold_get_attribute(Editor& editor, Node* get) {
  const Value* owner = get->input()->constant();
  if (owner == nullptr || !owner->is(Value::Tag::object)) return;
  const Object& object = owner->as_object();
  const auto& name = get->get<std::string>();
  const std::optional<size_t> slot = object.type()->find_field(name);
  if (!slot) return;
  const AttributeSettings* settings = editor.graph().speculation().settings.get();
  const Value* setting = settings != nullptr ? settings->find(object, *slot) : nullptr;
  if (setting == nullptr && !object.constancy(*slot).holds()) return;
  editor.rebuild(get, [&](Builder& builder) {
    if (setting == nullptr) guard_unchanged(builder, get->input(), name);
    return typed_constant(builder, setting != nullptr ? *setting : object.constant(*slot),
                          get->output()->type);
  });
}

/// Gives a reader of one of the model's lists a copy, whose items other rules can see.
void open_constant_list(Editor& editor, Node* reader, size_t index) {
  Var* list = reader->input(index);
  const Value* value = list->constant();
  if (value == nullptr || !value->is(Value::Tag::list) || !list->type->is(Type::Kind::list)) return;
  const List& original = value->as_list();
  if (!original.constancy().holds() || original.constant_items().size() > most_folded_items) return;
  editor.set_input(reader, index, editor.insert(reader, [&](Builder& builder) {
    guard_unchanged(builder, list);
    std::vector<Var*> items;
    for (const Value& item : original.constant_items()) {
      items.push_back(typed_constant(builder, item, list->type->elements().front()));
    }
    return builder.value(NodeKind::make_list, items, list->type);
  }));
}

/// Whether the parameter takes a list, perhaps an optional one, for which a copy would do as well.
bool only_reads_list(const Schema& schema, const Parameter& parameter) {
  const char mark = parameter.alias_set;
  return alternatives(parameter.type).front()->is(Type::Kind::list) && !parameter.is_written &&
         (mark == 0 || std::ranges::count(schema.results, mark, &Parameter::alias_set) == 0);
}

/// A bundle has another dtype than its base, and so is no view to the other passes.
bool only_views(const Node* node) {
  return node->has_form(Form::view) || node->name() == "relight::bundled";
}

/// A view is a new tensor each time and a constant is always the same one, which shows to whoever
/// keeps or inspects it. A further view is new either way.
bool may_get_one_tensor(Use use, const AliasDb& aliases) {
  if (use.node->is(NodeKind::make_list)) return aliases.is_only_read(use.node->output());
  if (use.node->is(NodeKind::resume_point)) return fate_of(use.node, use.index) == Fate::kept;
  return only_views(use.node) || aliases.only_reads(use);
}

/// The view stays for its other uses, if it has any.
void fold_view(Editor& editor, Node* view, const ConstantOperands& operands) {
  const Var* output = view->output();
  if (editor.aliases().may_be_reshaped(output) || !output->has_fact()) return;
  std::vector<Use> readers = output->uses();
  std::erase_if(readers, [&](Use use) { return !may_get_one_tensor(use, editor.aliases()); });
  const auto results = readers.empty() ? std::nullopt : try_call(*view->op(), operands.values);
  if (!results) return;

  const auto build = [&](Builder& builder) {
    for (Var* tensor : operands.tensors) guard_unchanged(builder, tensor);
    Var* constant = constant_tensor(builder, results->front().as_tensor(), is_on_host(output));
    constant->name = output->name;
    return constant;
  };
  if (readers.size() == output->uses().size()) return editor.rebuild(view, build);
  Var* constant = editor.insert(view, build);
  for (const auto& [user, index] : readers) editor.set_input(user, index, constant);
}

/// The kernels that use the result then widen the weights as they read them.
bool dequantizes_large_weights(const Node* call, const ConstantOperands& operands) {
  const SymLayout* result = call->outputs().size() == 1 ? call->output()->layout() : nullptr;
  return result != nullptr && is_floating(result->dtype) &&
         std::ranges::any_of(operands.tensors, [](const Var* tensor) {
           return item_size(tensor->layout()->dtype) == 1 && is_kept_once(tensor);
         });
}

}  // namespace

void fold_constants(Editor& editor, Node* node) {
  switch (node->kind()) {
    case NodeKind::call:
      return fold_literal_call(editor, node);
    case NodeKind::is_instance:
      return fold_type_test(editor, node);
    case NodeKind::cast:
      if (node->input()->type->is_subtype_of(*node->output()->type)) {
        editor.replace(node, {node->input()});
      } else if (is_untyped_literal(node->input())) {
        editor.rebuild(node, [&](Builder& builder) {
          return std::vector{builder.constant(*node->input()->constant(), node->output()->type)};
        });
      }
      return;
    case NodeKind::branch:
      if (const Value* condition = node->input()->constant();
          condition != nullptr && condition->is(Value::Tag::boolean)) {
        editor.inline_block(node, node->block(condition->as_bool() ? 0 : 1));
      }
      return;
    default:
      return;
  }
}

void fold_attributes(Editor& editor, Node* node) {
  if (node->is(NodeKind::get_attribute)) return fold_get_attribute(editor, node);
  if (node->is(NodeKind::unpack_list)) return open_constant_list(editor, node, 0);
  if (!node->is(NodeKind::call)) return;
  const std::vector<Parameter>& parameters = node->op()->schema.arguments;
  for (size_t index = 0; index < parameters.size(); ++index) {
    if (only_reads_list(node->op()->schema, parameters[index]))
      open_constant_list(editor, node, index);
  }
}

void fold_tensors(Editor& editor, Node* node) {
  const AliasDb& aliases = editor.aliases();
  const auto operands = constant_operands(node, aliases);
  // A formula of numbers alone costs nothing inside a kernel.
  if (!operands || (operands->tensors.empty() && node->has_form(Form::pointwise) &&
                    !is_on_host(node->output()))) {
    return;
  }
  if (only_views(node)) return fold_view(editor, node, *operands);
  if (dequantizes_large_weights(node, *operands)) return;

  int64_t most_elements = small_tensor_elements;
  for (const Var* tensor : operands->tensors) {
    most_elements += stored_elements(tensor->constant()->as_tensor());
  }
  const auto may_be_constant = [&](const Var* output) {
    if (!is_tensor_type(output)) return true;
    if (aliases.may_be_reshaped(output) || (node->op()->infer && !output->has_fact())) return false;
    return aliases.is_fresh(output) && !aliases.has_writers(output) && !aliases.escapes(output) &&
           (!output->has_fact() || element_count(output->layout()->sizes).hint() <= most_elements);
  };
  if (!std::ranges::all_of(node->outputs(), may_be_constant)) return;

  const auto results = try_call(*node->op(), operands->values);
  const auto fits = [&](const Value& result) {
    return result.is_tensor() ? result.as_tensor().numel() <= most_elements : is_plain(result);
  };
  if (!results || !std::ranges::all_of(*results, fits)) return;
  editor.rebuild(node, [&](Builder& builder) {
    for (Var* tensor : operands->tensors) guard_unchanged(builder, tensor);
    return materialize_results(builder, node, *results);
  });
}

}  // namespace relight
