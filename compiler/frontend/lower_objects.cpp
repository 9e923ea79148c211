// Attributes, and instances of classes, named tuples and enums.

#include "compiler/frontend/conversion.h"
#include "compiler/frontend/lowering.h"
#include "compiler/frontend/parser.h"

namespace relight::frontend {
namespace {

/// The sort is written in script, so that the comparison is inlined: no operator can call back into
/// a program.
constexpr std::string_view stable_sort = R"(
  for i in range(1, len(items)):
    item, low, high = items[i], 0, i
    while low < high:
      middle = (low + high) // 2
      if (items[middle] < item if reverse else item < items[middle]):
        high = middle
      else:
        low = middle + 1
    items.insert(low, items.pop(i))
)";

}  // namespace

Class* Lowering::class_of(const Var* object) {
  const std::string& name = object->type->name();
  return name.empty() ? nullptr : definitions_.find_class(name);
}

Function* Lowering::find_method(const Var* object, std::string_view name) {
  Class* definition = class_of(object);
  return definition == nullptr ? nullptr : definition->find_method(name);
}

TypePtr Lowering::field_type(const Var* object, std::string_view name) {
  // The class knows more than `self` does while `__init__` is adding fields.
  const Class* definition = class_of(object);
  const Type& type = definition != nullptr && definition->type ? *definition->type : *object->type;
  const std::optional<size_t> field = type.find_field(name);
  return field ? type.elements()[*field] : nullptr;
}

Meaning Lowering::member(const Meaning& base, std::string_view name) {
  const auto* path = std::get_if<std::string>(&base);
  if (path == nullptr) return attribute(as_value(base), name);
  if (Var* object = path_value(*path)) return attribute(object, name);
  Class* definition = definitions_.find_class(*path);
  if (definition != nullptr && definition->is_enum()) return enum_member(*definition, name);
  return fmt::format("{}.{}", *path, name);
}

Var* Lowering::attribute(Var* object, std::string_view name) {
  const Type& type = *object->type;
  if (type.is(Type::Kind::tensor)) return tensor_property(object, name);
  if (type.is(Type::Kind::device)) return emit_.call(fmt::format("prim::{}", name), {object});
  if (TypePtr field = field_type(object, name)) {
    if (type.is(Type::Kind::tuple)) return emit_.items(object)[*type.find_field(name)];
    return emit_.builder.value(NodeKind::get_attribute, {object}, std::move(field),
                               std::string(name));
  }
  if (Class* definition = class_of(object)) {
    const auto found = definition->constants.find(name);
    if (found != definition->constants.end()) return constant(found->second);
    if (Function* getter = definition->find_method(fmt::format("__{}_getter", name))) {
      return call_function(*getter, {{object}});
    }
  }
  emit_.fail("a value of type {} has no attribute '{}'", type.str(), name);
}

Var* Lowering::tensor_property(Var* tensor, std::string_view name) {
  if (name == "shape") return emit_.call("aten::size", {tensor});
  if (name == "ndim") return emit_.call("aten::dim", {tensor});
  if (name == "T") return emit_.call("aten::numpy_T", {tensor});
  if (name == "H") return emit_.call("aten::matrix_H", {tensor});
  const bool is_aten = name == "mT" || name == "mH" || name == "real" || name == "imag" ||
                       name == "is_leaf" || name == "retains_grad";
  return emit_.call(fmt::format("{}::{}", is_aten ? "aten" : "prim", name), {tensor});
}

void Lowering::set_attribute(Var* object, std::string_view name, Var* value) {
  if (Function* setter = find_method(object, fmt::format("__{}_setter", name))) {
    call_function(*setter, {{object, value}});
    return;
  }
  TypePtr field = field_type(object, name);
  if (Class* definition = class_of(object);
      !field && definition != nullptr && definition->is_inferring) {
    std::vector<std::string> fields = definition->type->fields();
    std::vector<TypePtr> types = definition->type->elements();
    fields.emplace_back(name);
    field = types.emplace_back(value->type);
    definition->type = Type::object(definition->name, std::move(fields), std::move(types));
  }
  if (!field || !object->type->is(Type::Kind::object)) {
    emit_.fail("a value of type {} has no attribute '{}' that can be set", object->type->str(),
               name);
  }
  emit_.builder.node(NodeKind::set_attribute,
                     {object, convert(emit_, value, field, "the attribute")}, std::string(name));
}

Var* Lowering::call_method(std::string_view name, Vars arguments) {
  Function* method = find_method(arguments[0], name);
  if (method == nullptr) {
    emit_.fail("a value of type {} has no method '{}'", arguments[0]->type->str(), name);
  }
  return call_function(*method, {{arguments.begin(), arguments.end()}});
}

Var* Lowering::construct(Class& definition, Expressions arguments) {
  const TypePtr type = definitions_.type_of(definition);
  if (type->is(Type::Kind::object)) {
    Function* initializer = definition.find_method("__init__");
    if (initializer == nullptr) emit_.fail("{} has no __init__", definition.syntax->name);
    Var* object = emit_.builder.value(NodeKind::make_object, {}, type);
    call_function(*initializer, arguments, object);
    return object;
  }
  Schema signature{.name = std::string(definition.syntax->name)};
  for (size_t i = 0; i < type->fields().size(); ++i) {
    Parameter& field = signature.arguments.emplace_back(type->fields()[i], type->elements()[i]);
    if (const auto found = definition.constants.find(field.name);
        found != definition.constants.end()) {
      field.default_value = *constant(found->second)->constant();
    }
  }
  return emit_.tuple(bind_arguments(signature, call_arguments(arguments, nullptr, &signature)),
                     type);
}

Var* Lowering::sort_objects(std::string_view name, const CallArguments& arguments) {
  if ((name != "aten::sort" && name != "aten::sorted") || arguments.positional.empty())
    return nullptr;
  const TypePtr& list = arguments.positional[0]->type;
  if (!list->is(Type::Kind::list) || !list->elements()[0]->is(Type::Kind::object)) return nullptr;
  const File file{std::make_shared<const Source>("sort", std::string(stable_sort))};
  const Schema signature{.name = "sort",
                         .arguments = {{"items", list}, {"reverse", Type::boolean(), false}}};
  std::vector<Var*> inputs = bind_arguments(signature, arguments);
  if (name == "aten::sorted") inputs[0] = emit_.call("aten::list", {inputs[0]});
  const Compiled sort = Lowering(definitions_, file, 0)
                            .function(signature, nullptr, parse_function_body(file.source));
  Var* none = emit_.inline_call(sort, inputs, Cloner::Locations::replace);
  return name == "aten::sorted" ? inputs[0] : none;
}

/// A member is the named tuple of its name and its value.
Var* Lowering::enum_member(Class& definition, std::string_view name) {
  const auto found = definition.constants.find(name);
  if (found == definition.constants.end()) {
    emit_.fail("{} has no member '{}'", definition.syntax->name, name);
  }
  const TypePtr& type = definitions_.type_of(definition);
  Var* value = convert(emit_, constant(found->second), type->elements()[1], "a member's value");
  return emit_.tuple({emit_.constant(std::string(name)), value}, type);
}

}  // namespace relight::frontend
