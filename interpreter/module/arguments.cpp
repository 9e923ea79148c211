#include "interpreter/module/arguments.h"

#include "runtime/containers.h"
#include "runtime/device.h"
#include "runtime/nested_values.h"
#include "runtime/support/error.h"

namespace relight {

Value converted(const Value& value, const Type& type) {
  if (value.has_type(type)) return value;
  if (type.is(Type::Kind::floating) && value.is_number()) return value.to_double();
  if (type.is(Type::Kind::device) && value.is(Value::Tag::string)) {
    const std::string& name = value.as_string();
    if (name == "cpu" || name == "cuda" || name.starts_with("cuda:")) return device_named(name);
  }
  const std::vector<TypePtr>& elements = type.elements();
  if (type.is(Type::Kind::one_of)) {
    for (const TypePtr& alternative : elements) {
      if (Value result = converted(value, *alternative); result.has_type(type)) return result;
    }
  }
  if (value.is(Value::Tag::dict) && type.is(Type::Kind::dict)) {
    const Ref<Dict> dict = make_ref<Dict>();
    for (const auto& [key, item] : value.as_dict().entries()) {
      dict->set(converted(key, *elements[0]), converted(item, *elements[1]));
    }
    return dict;
  }
  if (!value.is(Value::Tag::list) && !value.is(Value::Tag::tuple)) return value;
  std::vector<Value> items = value.is(Value::Tag::list) ? value.as_list().items : value.as_tuple();
  const bool to_list = type.is(Type::Kind::list);
  const bool to_tuple = type.is(Type::Kind::tuple) && items.size() == elements.size();
  if (!to_list && !to_tuple) return value;
  for (size_t index = 0; index < items.size(); ++index) {
    items[index] = converted(items[index], *elements[to_list ? 0 : index]);
  }
  return to_list ? Value::list(std::move(items)) : Value::tuple(std::move(items));
}

void append_arguments(std::string_view name, const Schema& signature, std::span<Value> given,
                      CallArguments& arguments) {
  check(given.size() <= signature.arguments.size(),
        "{}() takes at most {} arguments, but was given {}", name, signature.arguments.size(),
        given.size());
  for (size_t index = 0; const Parameter& parameter : signature.arguments) {
    if (index < given.size()) {
      arguments.push_back(std::move(given[index++]));
    } else {
      check(parameter.default_value.has_value(), "{}() is missing the argument '{}'", name,
            parameter.name);
      arguments.push_back(*parameter.default_value);
    }
    Value& argument = arguments.back();
    if (argument.has_type(*parameter.type)) continue;
    argument = converted(argument, *parameter.type);
    if (argument.has_type(*parameter.type)) continue;
    fail("{}() expects a value of type {} for '{}', but was given {}", name, parameter.type->str(),
         parameter.name, argument.type()->str());
  }
}

void check_devices(std::string_view name, std::span<const Value> arguments,
                   const cuda::Stream* stream) {
  for (const Value& argument : arguments) {
    for_each_tensor(argument, [&](const Tensor& tensor) {
      check(tensor.stream() == stream, "{}() was given a tensor that is not on the module's device",
            name);
    });
  }
}

}  // namespace relight
