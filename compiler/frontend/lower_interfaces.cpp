// Interfaces. The program is closed, so an interface is the union of the classes that have its
// methods, and a call through it is a branch to each of them, inlined.

#include <algorithm>

#include "compiler/frontend/lowering.h"
#include "compiler/frontend/typing.h"

namespace relight::frontend {
namespace {

/// Whether the method can stand in for the declared one. Both take `self` first.
bool implements(const Schema& method, const Schema& declared) {
  if (method.arguments.size() < declared.arguments.size()) return false;
  for (size_t i = 1; i < method.arguments.size(); ++i) {
    const Parameter& own = method.arguments[i];
    const bool is_served = i < declared.arguments.size()
                               ? declared.arguments[i].type->is_subtype_of(*own.type)
                               : own.default_value.has_value();
    if (!is_served) return false;
  }
  return method.results[0].type->is_subtype_of(*declared.results[0].type);
}

/// The value before it was given wider types.
Var* narrowest(Var* value) {
  while (value->node()->is(NodeKind::cast) &&
         value->node()->input()->type->is_subtype_of(*value->type)) {
    value = value->node()->input();
  }
  return value;
}

}  // namespace

Class* Lowering::interface_of(const Var* object) {
  const std::span<const TypePtr> types = alternatives(object->type);
  const auto is_object = [](const TypePtr& type) { return type->is(Type::Kind::object); };
  if (!std::ranges::all_of(types, is_object)) return nullptr;
  Class* first = definitions_.find_class(types.front()->name());
  return first != nullptr && first->is_interface() ? first : nullptr;
}

Var* Lowering::call_through(Class& interface, Var* object, std::string_view name,
                            Expressions arguments) {
  const Function* stub = interface.find_method(name);
  if (stub == nullptr) emit_.fail("{} has no method '{}'", interface.syntax->name, name);
  const Schema declared = definitions_.declaration_of(*stub);
  std::vector<Var*> inputs = bind_arguments(declared, call_arguments(arguments, object, &declared));
  inputs[0] = narrowest(object);

  // Classes may hold each other through an interface, and inlining has to end somewhere.
  constexpr int deepest = 4;
  const Definitions::InterfaceCall call(definitions_);
  if (call.depth() > deepest) {
    emit_.unsupported(fmt::format("relight nests at most {} calls through interfaces", deepest));
  }
  std::vector<Function*> methods;
  for (Class* candidate : possible_classes(inputs[0])) {
    Function* method = candidate->is_interface() ? nullptr : candidate->find_method(name);
    if (method != nullptr && implements(definitions_.compile(*method).signature, declared))
      methods.push_back(method);
  }
  const auto refuse = [&]() -> Var* {
    emit_.unsupported(fmt::format("this object was not expected behind {}", interface.name));
  };
  if (methods.empty()) refuse();
  Var* result =
      choose(ownership_test(inputs[0], methods), [&] { return dispatch(methods, inputs); }, refuse);
  return emit_.cast(result, declared.results[0].type);
}

/// Nearly every module has a `forward`, so for a submodule this goes by what the archive holds.
std::vector<Class*> Lowering::possible_classes(const Var* object) {
  if (const Node* maker = object->node(); maker->is(NodeKind::get_attribute)) {
    const Class* holder = class_of(maker->input());
    if (holder != nullptr && holder->submodules.contains(maker->get<std::string>())) {
      return holder->submodules.at(maker->get<std::string>());
    }
  }
  std::vector<Class*> classes;
  for (const TypePtr& type : alternatives(object->type)) {
    if (Class* found = definitions_.find_class(type->name())) classes.push_back(found);
  }
  return classes;
}

Test Lowering::ownership_test(Var* object, std::span<Function* const> methods) {
  std::vector<TypePtr> owners(methods.size());
  std::ranges::transform(methods, owners.begin(), [&](const Function* method) {
    return definitions_.type_of(*method->owner);
  });
  return instance_test({}, object, Type::one_of(owners));
}

/// Halves the choice with each test, so that many classes do not nest deeply.
Var* Lowering::dispatch(std::span<Function* const> methods, std::vector<Var*> inputs) {
  if (methods.size() == 1) {
    inputs[0] = emit_.cast(inputs[0], definitions_.type_of(*methods[0]->owner));
    return call_function(*methods[0], {std::move(inputs)});
  }
  const size_t half = methods.size() / 2;
  return choose(
      ownership_test(inputs[0], methods.first(half)),
      [&] { return dispatch(methods.first(half), inputs); },
      [&] { return dispatch(methods.subspan(half), inputs); });
}

Var* Lowering::submodule(Var* container, Var* key) {
  const bool is_dict = key->type->is(Type::Kind::string);
  std::vector<Var*> entries;
  std::vector<TypePtr> types;
  for (const std::string& field : container->type->fields()) {
    const TypePtr type = field_type(container, field);
    if (!type->is(Type::Kind::object)) continue;
    if (is_dict) entries.push_back(emit_.constant(field));
    entries.push_back(attribute(container, field));
    types.push_back(type);
  }
  if (types.empty()) emit_.unsupported("this module has no submodules to pick from");
  const TypePtr any_of_them = Type::one_of(types);
  Var* all =
      is_dict ? emit_.dict(entries, Type::string(), any_of_them) : emit_.list(entries, any_of_them);
  return emit_.call("aten::__getitem__", {all, key});
}

}  // namespace relight::frontend
