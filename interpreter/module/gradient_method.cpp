#include "interpreter/module/gradient_method.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compiler/frontend/emitter.h"
#include "runtime/autograd/history.h"
#include "runtime/containers.h"
#include "runtime/nested_values.h"
#include "runtime/support/error.h"
#include "runtime/value_text.h"

namespace relight {
namespace {

/// Visits all that is no container, with the way to it.
template <class Visit>
void for_each_leaf(const Value& value, std::vector<Value>& path, const Visit& visit) {
  const Descent descent;
  const auto enter = [&](Value key, const Value& item) {
    path.push_back(std::move(key));
    for_each_leaf(item, path, visit);
    path.pop_back();
  };
  if (value.is(Value::Tag::dict)) {
    for (const auto& [key, item] : value.as_dict().entries()) enter(key, item);
  } else if (value.is(Value::Tag::tuple) || value.is(Value::Tag::list)) {
    const auto& items = value.is(Value::Tag::list) ? value.as_list().items : value.as_tuple();
    for (int64_t index = 0; const Value& item : items) enter(index++, item);
  } else {
    visit(value);
  }
}

std::string path_text(std::span<const Value> path) {
  std::string text;
  for (const Value& key : path) {
    check(key.is(Value::Tag::integer) || key.is(Value::Tag::string),
          "a tensor for a gradient must be under keys that are ints or strings");
    text += key.is(Value::Tag::string) ? fmt::format("[{:?}]", key.as_string())
                                       : fmt::format("[{}]", key.as_int());
  }
  return text;
}

Var* tensor_at(frontend::Emitter& emit, Var* value, std::span<const Value> path) {
  const auto unwrap = [&] {
    if (value->type->is(Type::Kind::one_of)) value = emit.call("aten::_unwrap_optional", {value});
  };
  for (const Value& key : path) {
    unwrap();
    const Type& type = *value->type;
    if (type.is(Type::Kind::tuple)) {
      check(key.is(Value::Tag::integer) && key.as_int() >= 0 &&
                key.as_int() < std::ssize(type.elements()),
            "the weights have an item {}, which the result's {} lacks", to_text(key), type.str());
      value = emit.items(value)[key.as_int()];
    } else {
      const bool takes_key = type.is(Type::Kind::dict)
                                 ? key.has_type(*type.elements().front())
                                 : type.is(Type::Kind::list) && key.is(Value::Tag::integer);
      check(takes_key, "no gradient can be taken for the item {} of a {}", to_text(key),
            type.str());
      value = emit.call("aten::__getitem__", {value, emit.constant(key)});
    }
  }
  unwrap();
  check(value->type->is(Type::Kind::tensor),
        "the weights must have the form of the result, which has a {} where they have a weight",
        value->type->str());
  return value;
}

}  // namespace

GradientRequest::GradientRequest(std::span<const Value> arguments, const Value& weights) {
  Path path;
  for_each_leaf(Value::tuple({arguments.begin(), arguments.end()}), path, [&](const Value& leaf) {
    if (leaf.is_tensor() && role_of(leaf.as_tensor()) == GradientRole::leaf)
      variables_.push_back(path);
  });
  check(!variables_.empty(), "no argument is marked as requiring a gradient");

  for_each_leaf(weights, path, [&](const Value& leaf) {
    if (leaf.is_none() && !path.empty()) return;
    check(leaf.is_none() || leaf.is_tensor() || leaf.is_number(),
          "a weight must be a tensor, a number or None");
    outputs_.push_back(path);
    weights_.push_back(leaf.is_number() ? Value(leaf.to_double()) : leaf);
  });
  check(!outputs_.empty(), "no result has a weight");
}

std::string GradientRequest::text() const {
  std::vector<std::string> outputs;
  outputs.reserve(outputs_.size());
  for (size_t index = 0; const Path& path : outputs_)
    outputs.push_back(
        fmt::format("result{} * {}", path_text(path), weights_[index++].type()->str()));
  std::vector<std::string> variables;
  variables.reserve(variables_.size());
  for (const Path& path : variables_) variables.push_back("arguments" + path_text(path));
  return fmt::format("the gradient of {} by {}", fmt::join(outputs, " + "),
                     fmt::join(variables, ", "));
}

Method GradientRequest::extend(const Method& method) const {
  Method extended = {method.signature, std::make_unique<Graph>()};
  Block* body = extended.graph->body();
  const Block* original = method.graph->body();
  for (const Var* parameter : original->parameters())
    body->add_parameter(parameter->type)->name = parameter->name;
  const std::vector<Var*> parameters(body->parameters().begin(), body->parameters().end());
  const auto arguments = std::span(parameters).last(method.signature.arguments.size());

  frontend::Emitter emit{Builder(body)};
  emit.builder.location = std::make_shared<const Location>(
      std::make_shared<const Source>("the host's request", text()));
  // The method may take them out of their containers.
  std::vector<Var*> variables;
  variables.reserve(variables_.size());
  for (const Path& path : variables_)
    variables.push_back(
        tensor_at(emit, arguments[path.front().as_int()], std::span(path).subspan(1)));
  Var* result = Cloner().inline_block(original, parameters, emit.builder).front();

  std::vector<Var*> outputs;
  std::vector<Var*> weights;
  for (const Value& given : weights_) {
    Var* output = outputs.emplace_back(
        emit.call("relight::with_history", {tensor_at(emit, result, outputs_[outputs.size()])}));
    Var* weight = body->add_parameter(given.type());
    weight->name = "weight";
    extended.signature.arguments.push_back({weight->name, weight->type});
    weights.push_back(given.is_number() ? emit.call("relight::weight_for_all", {output, weight})
                                        : weight);
  }
  Var* none = emit.constant({});
  Var* found = emit.call(
      "aten::grad", {emit.list(outputs, Type::tensor()), emit.list(variables, Type::tensor()),
                     emit.list(weights, Type::optional(Type::tensor())), none, emit.truth(false),
                     emit.truth(true)});
  std::vector<Var*> gradients;
  for (Var* variable : variables) {
    Var* item = emit.call("aten::__getitem__", {found, emit.constant(std::ssize(gradients))});
    gradients.push_back(emit.call("relight::gradient_for_host", {item, variable}));
  }
  body->add_result(emit.tuple({result, emit.list(gradients, Type::tensor())}));
  return extended;
}

}  // namespace relight
