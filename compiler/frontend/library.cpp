#include "compiler/frontend/library.h"

#include <algorithm>

#include "compiler/frontend/definitions.h"
#include "compiler/frontend/hooks.h"
#include "runtime/containers.h"

namespace relight {

Library::Library(SavedCode code, std::vector<Value> constants)
    : definitions_(std::make_unique<frontend::Definitions>(std::move(code), std::move(constants))) {
}

Library::~Library() = default;

SavedCode Library::code() const { return definitions_->saved_code(); }

TypePtr Library::find_type(std::string_view qualified_name) {
  frontend::Class* found = definitions_->find_class(qualified_name);
  return found == nullptr ? nullptr : definitions_->type_of(*found);
}

Value Library::enum_member(std::string_view enum_name, const Value& value) {
  const frontend::Class* found = definitions_->find_class(enum_name);
  if (found == nullptr || !found->is_enum()) fail("the archive's code has no enum {}", enum_name);
  for (const auto& [name, member] : found->constants) {
    const Value& own = member.expression->value;
    const bool is_text = own.is(Value::Tag::string) && value.is(Value::Tag::string);
    if (is_text ? own.as_string() == value.as_string() : own.is_same(value)) {
      return Value::tuple({name, own});
    }
  }
  fail("the enum {} has no member with the saved value", enum_name);
}

bool Library::is_module(std::string_view class_name) {
  const frontend::Class* found = definitions_->find_class(class_name);
  return found != nullptr && found->is_module();
}

bool Library::is_hook(std::string_view class_name, std::string_view method_name) {
  const frontend::Class* found = definitions_->find_class(class_name);
  return found != nullptr && frontend::is_hook(*found, method_name);
}

AttributeRole Library::role_of(std::string_view class_name, std::string_view attribute) {
  const frontend::Class* owner = definitions_->find_class(class_name);
  if (owner == nullptr) return AttributeRole::plain;
  const auto is_in = [&](std::string_view list) {
    const auto found = owner->constants.find(list);
    return found != owner->constants.end() &&
           std::ranges::any_of(found->second.expression->operands, [&](const auto& name) {
             return name.is_string() && name.value.as_string() == attribute;
           });
  };
  if (is_in("__parameters__")) return AttributeRole::parameter;
  return is_in("__buffers__") ? AttributeRole::buffer : AttributeRole::plain;
}

void Library::note_submodules(const Object& object) {
  const Type& type = *object.type();
  frontend::Class* holder = definitions_->find_class(type.name());
  for (size_t slot = 0; holder != nullptr && slot < type.fields().size(); ++slot) {
    const Value& value = object.get(slot);
    if (!type.elements()[slot]->is(Type::Kind::one_of) || !value.is(Value::Tag::object)) continue;
    frontend::Class* held = definitions_->find_class(value.as_object().type()->name());
    if (held == nullptr || !held->is_module()) continue;
    std::vector<frontend::Class*>& known = holder->submodules[type.fields()[slot]];
    if (std::ranges::find(known, held) == known.end()) known.push_back(held);
  }
}

std::vector<std::string> Library::method_names(std::string_view class_name) {
  std::vector<std::string> names;
  if (const frontend::Class* found = definitions_->find_class(class_name)) {
    for (const frontend::FunctionSyntax& syntax : found->syntax->methods) {
      names.emplace_back(syntax.name);
    }
    if (frontend::has_hooks(*found)) names.emplace_back("__call__");
  }
  return names;
}

Method Library::method(std::string_view class_name, std::string_view method_name) {
  frontend::Class* owner = definitions_->find_class(class_name);
  if (owner != nullptr && method_name == "__call__" && frontend::has_hooks(*owner)) {
    return frontend::as_method(frontend::forward_with_hooks(*definitions_, *owner), true);
  }
  frontend::Function* found = owner == nullptr ? nullptr : owner->find_method(method_name);
  if (found == nullptr) fail("{} has no method '{}'", class_name, method_name);
  return definitions_->instantiate(*found);
}

Method Library::function(std::string_view qualified_name) {
  frontend::Function* found = definitions_->find_function(qualified_name);
  if (found == nullptr) fail("there is no function {}", qualified_name);
  return definitions_->instantiate(*found);
}

std::vector<Gap> Library::unknown_operators() { return frontend::unknown_operators(*definitions_); }

std::vector<Gap> Library::all_gaps() { return frontend::all_gaps(*definitions_); }

}  // namespace relight
