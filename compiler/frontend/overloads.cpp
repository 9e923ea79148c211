#include "compiler/frontend/overloads.h"

#include <algorithm>

namespace relight::frontend {
namespace {

Var* find_keyword(const CallArguments& arguments, const Schema& schema, std::string_view name) {
  for (const auto& [keyword, value] : arguments.keywords) {
    // PyTorch's functions call `input` what its schemas call `self`.
    const bool is_alias = keyword == "input" && name == "self" && !schema.find_argument("input");
    // A composite could not name an argument that is a keyword.
    const bool is_escaped = keyword == "from" && name == "from_";
    if (keyword == name || is_alias || is_escaped) return value;
  }
  return nullptr;
}

/// The element type of `T[]` or `T[]?`, and null for other types.
TypePtr element_of(const TypePtr& type) {
  const TypePtr& list = alternatives(type).front();
  return list->is(Type::Kind::list) ? list->elements()[0] : nullptr;
}

}  // namespace

std::optional<Match> Match::find(const Schema& schema, const CallArguments& arguments,
                                 std::string* reason) {
  const auto reject = [&](auto explain) {
    if (reason != nullptr) *reason = explain();
    return std::nullopt;
  };
  Match match(schema);
  std::span<Var* const> positional = arguments.positional;
  size_t keywords_used = 0;
  for (const Parameter& parameter : schema.arguments) {
    const bool is_positional = !parameter.is_keyword_only && !positional.empty();
    Var* value = is_positional ? positional[0] : find_keyword(arguments, schema, parameter.name);
    if (value == nullptr) {
      if (!parameter.default_value)
        return reject([&] { return "'" + parameter.name + "' is missing"; });
      match.fillings_.emplace_back();
      continue;
    }
    const bool is_last_positional =
        &parameter == &schema.arguments.back() || (&parameter + 1)->is_keyword_only;
    if (is_positional && is_last_positional && match.gather(parameter, positional)) {
      positional = {};
      continue;
    }
    if (!match.fill(parameter, value)) {
      return reject([&] {
        return fmt::format("'{}' must be {}, but is {}", parameter.name, parameter.type->str(),
                           value->type->str());
      });
    }
    positional = positional.subspan(is_positional ? 1 : 0);
    keywords_used += is_positional ? 0 : 1;
  }
  if (schema.is_variadic) {
    match.rest_ = positional;
  } else if (!positional.empty()) {
    return reject([] { return "there are too many arguments"; });
  }
  if (keywords_used != arguments.keywords.size()) {
    return reject([] { return "a keyword is unknown, or repeats an argument"; });
  }
  return match;
}

bool Match::fill(const Parameter& parameter, Var* value) {
  substitution_.bind(parameter.type, value->type);
  const TypePtr wanted = substitution_.apply(parameter.type);
  if (parameter.is_written && !value->type->is_subtype_of(*wanted)) return false;
  Filling::Kind kind = Filling::Kind::given;
  std::optional<Conversion> conversion = Conversion::find(value, wanted);
  if (!conversion && parameter.repeat > 0) {
    kind = Filling::Kind::repeated;
    conversion = Conversion::find(value, element_of(wanted));
  }
  if (!conversion) return false;
  cost_ += conversion->cost;
  fillings_.push_back({kind, value, std::move(*conversion)});
  return true;
}

bool Match::gather(const Parameter& parameter, std::span<Var* const> values) {
  const TypePtr element = element_of(parameter.type);
  if (!element || parameter.repeat > 0 || parameter.is_written || schema_->is_variadic)
    return false;
  const bool takes_ints = element->is(Type::Kind::integer);
  const bool takes_tensors = element->is(Type::Kind::tensor) && values.size() > 1;
  if (!takes_ints && !takes_tensors) return false;
  if (!values[0]->type->is_subtype_of(*element) && values.size() == 1) return false;
  int cost = 0;
  for (const Var* value : values) {
    const std::optional<Conversion> conversion = Conversion::find(value, element);
    if (!conversion) return false;
    cost += conversion->cost;
  }
  cost_ += cost;
  rest_ = values;
  fillings_.push_back({Filling::Kind::gathered});
  return true;
}

std::vector<Var*> Match::emit_arguments(Emitter& emit) const {
  std::vector<Var*> values;
  values.reserve(fillings_.size());
  for (size_t i = 0; i < fillings_.size(); ++i) {
    values.push_back(emit_argument(emit, schema_->arguments[i], fillings_[i]));
  }
  if (schema_->is_variadic) values.insert(values.end(), rest_.begin(), rest_.end());
  return values;
}

Var* Match::emit_argument(Emitter& emit, const Parameter& parameter, const Filling& filling) const {
  if (filling.kind == Filling::Kind::given) return filling.conversion.apply(emit, filling.value);
  const TypePtr element = element_of(parameter.type);
  if (filling.kind == Filling::Kind::by_default) {
    const Value& value = *parameter.default_value;
    // An empty list does not tell its type.
    const bool is_list = element && value.is(Value::Tag::list);
    return emit.constant(value, is_list ? Type::list(element) : nullptr);
  }
  if (filling.kind == Filling::Kind::repeated) {
    Var* value = filling.conversion.apply(emit, filling.value);
    return emit.list(std::vector(parameter.repeat, value), element);
  }
  std::vector<Var*> items(rest_.begin(), rest_.end());
  for (Var*& item : items) item = convert(emit, item, element, parameter.name);
  return emit.list(items, element);
}

TypePtr Match::result_type(size_t index) const {
  return substitution_.apply(schema_->results[index].type);
}

Choice choose_overload(std::span<const Operator* const> overloads, const CallArguments& arguments) {
  Choice best;
  for (const Operator* op : overloads) {
    std::optional<Match> match = Match::find(op->schema, arguments);
    if (!match || (best.match && best.match->cost() <= match->cost())) continue;
    best = {op, std::move(match)};
    if (best.match->cost() == 0) break;
  }
  return best;
}

}  // namespace relight::frontend
