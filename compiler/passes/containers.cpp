#include "compiler/passes/containers.h"

#include <algorithm>
#include <variant>

#include "compiler/analysis/facts.h"
#include "compiler/passes/constants.h"
#include "compiler/passes/remove_mutation.h"
#include "runtime/containers.h"

namespace relight {
namespace {

/// Lists are followed only up to this length, since each `append` copies the items so far.
constexpr size_t most_items = 64;

bool is_list_of_variable(const Type& type) {
  return type.is(Type::Kind::list) && type.elements().front()->is(Type::Kind::variable);
}

/// Runs a parametric operator on numbered tokens that stand for the variables. As it cannot look at
/// its items, where the tokens end up is where the variables would.
class TokenCall {
 public:
  TokenCall(Editor& editor, Node* call) : editor_(editor), call_(call) {}

  void fold() {
    const Schema& schema = call_->op()->schema;
    std::vector<Value> arguments;
    std::optional<size_t> written;
    for (const Parameter& parameter : schema.arguments) {
      const size_t index = arguments.size();
      const std::optional<Value> argument = tokens_for(call_->input(index), *parameter.type);
      if (!argument) return;
      arguments.push_back(*argument);
      if (!parameter.is_written) continue;
      if (!writes_private_temporary(call_->input(index), call_, editor_.aliases())) return;
      written = index;
    }
    const auto results = try_call(*call_->op(), arguments);
    const auto is_long = [](const Value& value) {
      return value.is(Value::Tag::list) && value.as_list().items.size() > most_items;
    };
    if (!results || std::ranges::any_of(*results, is_long) ||
        (written && is_long(arguments[*written]))) {
      return;
    }

    Var* updated = nullptr;
    const std::vector<Var*> outputs = editor_.insert(call_, [&](Builder& builder) {
      if (written) updated = make_list(builder, arguments[*written], call_->input(*written)->type);
      std::vector<Var*> vars;
      vars.reserve(results->size());
      for (size_t index = 0; index < results->size(); ++index) {
        vars.push_back(
            schema.results[index].is_written ? updated : output(builder, index, (*results)[index]));
      }
      return vars;
    });
    if (written) replace_later_uses(editor_, call_->input(*written), call_, updated);
    editor_.replace(call_, outputs);
  }

 private:
  using Item = std::variant<Var*, Value>;

  Value token(Item item) {
    items_.push_back(std::move(item));
    return std::ssize(items_) - 1;
  }

  std::optional<Value> tokens_for(Var* argument, const Type& type) {
    if (type.is(Type::Kind::variable)) return token(argument);
    const Value* constant = argument->constant();
    if (constant != nullptr && !is_literal(*constant)) return std::nullopt;
    if (!is_list_of_variable(type))
      return constant != nullptr ? std::optional(*constant) : std::nullopt;

    std::vector<Value> tokens;
    if (constant != nullptr && constant->is(Value::Tag::list)) {
      for (const Value& item : constant->as_list().items) tokens.push_back(token(item));
    } else if (const auto items = known_items(argument, call_, editor_.aliases())) {
      for (Var* item : *items) tokens.push_back(token(item));
    } else {
      return std::nullopt;
    }
    return Value::list(std::move(tokens));
  }

  Var* item(Builder& builder, const Value& number) const {
    const Item& item = items_[number.as_int()];
    const auto* constant = std::get_if<Value>(&item);
    return constant != nullptr ? builder.constant(*constant) : std::get<Var*>(item);
  }

  Var* make_list(Builder& builder, const Value& tokens, const TypePtr& type) const {
    std::vector<Var*> vars;
    for (const Value& number : tokens.as_list().items) vars.push_back(item(builder, number));
    return builder.value(NodeKind::make_list, vars, type);
  }

  Var* output(Builder& builder, size_t index, const Value& result) const {
    const Type& declared = *call_->op()->schema.results[index].type;
    if (declared.is(Type::Kind::variable)) return item(builder, result);
    const TypePtr& type = call_->output(index)->type;
    return is_list_of_variable(declared) ? make_list(builder, result, type)
                                         : materialize(builder, result, type);
  }

  Editor& editor_;
  Node* call_;
  std::vector<Item> items_;
};

void unpack_constants(Editor& editor, Node* unpack, const std::vector<Value>& items) {
  if (items.size() != unpack->outputs().size()) return;
  editor.rebuild(unpack, [&](Builder& builder) {
    std::vector<Var*> vars;
    for (const Var* output : unpack->outputs()) {
      vars.push_back(typed_constant(builder, items[vars.size()], output->type));
    }
    return vars;
  });
}

void fold_unpack(Editor& editor, Node* unpack) {
  const Var* sequence = unpack->input();
  if (const Value* constant = sequence->constant()) {
    if (constant->is(Value::Tag::tuple)) {
      unpack_constants(editor, unpack, constant->as_tuple());
    } else if (constant->is(Value::Tag::list) && is_literal(*constant)) {
      unpack_constants(editor, unpack, constant->as_list().items);
    }
    return;
  }
  const auto items = sequence->node()->is(NodeKind::make_tuple)
                         ? sequence->node()->inputs()
                         : known_items(sequence, unpack, editor.aliases());
  if (items && items->size() == unpack->outputs().size()) editor.replace(unpack, *items);
}

void fold_literal_list(Editor& editor, Node* make_list) {
  Var* list = make_list->output();
  const Fact fact = list_fact(list, make_list->inputs());
  const auto* value = std::get_if<Value>(&fact);
  if (value == nullptr || editor.aliases().is_exposed(list)) return;
  editor.rebuild(make_list, [&](Builder& builder) { return builder.constant(*value, list->type); });
}

/// A concatenation fuses with the producers of its parts only if nothing else needs their list.
void isolate_parts(Editor& editor, Node* concatenation) {
  Var* list = concatenation->input();
  const auto parts = known_items(list, concatenation, editor.aliases());
  if (!parts || (list->uses().size() == 1 && list->node()->parent() == concatenation->parent()))
    return;
  editor.set_input(concatenation, 0, editor.insert(concatenation, [&](Builder& builder) {
    return builder.value(NodeKind::make_list, *parts, list->type);
  }));
}

}  // namespace

void eliminate_containers(Editor& editor, Node* node) {
  if (node->is(NodeKind::unpack_tuple) || node->is(NodeKind::unpack_list)) {
    fold_unpack(editor, node);
  } else if (node->is(NodeKind::make_list)) {
    fold_literal_list(editor, node);
  } else if (node->has_form(Form::concatenation)) {
    isolate_parts(editor, node);
  } else if (node->is(NodeKind::call) && node->op()->traits.is_parametric) {
    TokenCall(editor, node).fold();
  }
}

}  // namespace relight
