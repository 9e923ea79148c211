#include "interpreter/attributes.h"

#include <functional>
#include <set>

#include "interpreter/arguments.h"
#include "interpreter/state.h"
#include "runtime/deep_copy.h"
#include "runtime/error.h"

namespace relight {
namespace {

struct Slot {
  Object& object;
  size_t index;
};

Slot find_slot(const Value& self, std::string_view name, const OwnSlots* own) {
  const Value* owner = &self;
  for (std::string_view rest = name; owner->is(Value::Tag::object);) {
    Object& object = owner->as_object();
    const size_t dot = rest.find('.');
    const std::optional<size_t> index = object.type()->find_field(rest.substr(0, dot));
    if (!index) break;
    if (dot == std::string_view::npos) return {object, *index};
    owner = &read_slot(object, *index, own);
    rest.remove_prefix(dot + 1);
  }
  fail("the model has no attribute '{}'", name);
}

using NamedVisit = std::function<void(const std::string& name, Slot slot)>;

/// An object with several names goes by its first.
void for_each_named(const Value& self, const OwnSlots* own, const NamedVisit& visit) {
  std::set<const Object*> seen;
  const std::function<void(const Value&, const std::string&)> enter =
      [&](const Value& value, const std::string& prefix) {
        if (!value.is(Value::Tag::object) || !seen.insert(&value.as_object()).second) return;
        Object& object = value.as_object();
        for (size_t index = 0; const std::string& field : object.type()->fields()) {
          visit(prefix + field, {object, index});
          enter(read_slot(object, index++, own), prefix + field + ".");
        }
      };
  enter(self, "");
}

Value fitted(const Value& value, Slot slot, std::string_view name) {
  const Type& owner = *slot.object.type();
  const Type& declared = *owner.elements()[slot.index];
  Value result = converted(value, declared);
  if (!result.has_type(declared)) {
    fail("the attribute '{}' has the type {}, but was given {}", name, declared.str(),
         value.type()->str());
  }
  check(!holds_object(result), "an object cannot be set, but its attributes can");
  check(owner.fields()[slot.index] != training_flag || result.is_same(slot.object.get(slot.index)),
        "'{}' cannot be changed; call train() or eval() before saving the model", name);
  return result;
}

/// PyTorch's recurrent layers read their weights from a list, which follows their attributes.
void update_flat_weights(Slot changed, OwnSlots& own) {
  const Type& type = *changed.object.type();
  const std::optional<size_t> weights_slot = type.find_field("_flat_weights");
  const std::optional<size_t> names_slot = type.find_field("_flat_weights_names");
  if (!weights_slot || !names_slot) return;
  std::vector<Value> weights = read_slot(changed.object, *weights_slot, &own).as_list().items;
  const std::vector<Value>& names = read_slot(changed.object, *names_slot, &own).as_list().items;
  const auto found = std::ranges::find(names, type.fields()[changed.index], &Value::as_string);
  if (found == names.end() || names.size() != weights.size()) return;
  weights[found - names.begin()] = read_slot(changed.object, changed.index, &own);
  own.put(changed.object, *weights_slot, Value::list(std::move(weights)));
}

}  // namespace

Value Attributes::get(std::string_view name) const {
  const Snapshot own(own_);
  const Slot slot = find_slot(self_, name, own.get());
  return read_slot(slot.object, slot.index, own.get());
}

void Attributes::set(const Named& values, cuda::Stream* stream) {
  const std::lock_guard lock(setting_);
  auto next = std::make_unique<OwnSlots>();
  if (const Snapshot own(own_); own.get() != nullptr) *next = *own.get();

  DeepCopier copier(stream);
  for (const auto& [name, value] : values) {
    const Slot slot = find_slot(self_, name, next.get());
    next->put(slot.object, slot.index, fitted(copier.copy(value), slot, name));
    update_flat_weights(slot, *next);
  }
  // Later clones share them, so the host must not write them.
  for (const auto& [original, copy] : copier.storages()) copy->constancy().begin();
  own_.replace(std::move(next));
}

Attributes::Named Attributes::all() const {
  const Snapshot own(own_);
  Named named;
  for_each_named(self_, own.get(), [&](const std::string& name, Slot slot) {
    const Value& value = read_slot(slot.object, slot.index, own.get());
    if (!value.is(Value::Tag::object)) named.emplace_back(name, value);
  });
  return named;
}

Attributes::Named Attributes::own() const {
  const Snapshot own(own_);
  if (own.get() == nullptr) return {};
  Named named;
  size_t found = 0;
  for_each_named(self_, own.get(), [&](const std::string& name, Slot slot) {
    const Value* value = own.get()->find(slot.object, slot.index);
    if (value == nullptr) return;
    ++found;
    if (!value->is(Value::Tag::object)) named.emplace_back(name, *value);
  });
  check(found == own.get()->size(), "the model has state without a name, in objects in containers");
  return named;
}

}  // namespace relight
