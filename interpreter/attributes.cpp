#include "interpreter/attributes.h"

#include <algorithm>
#include <functional>
#include <set>

#include "interpreter/arguments.h"
#include "interpreter/state.h"
#include "runtime/cuda/transfer.h"
#include "runtime/deep_copy.h"
#include "runtime/error.h"
#include "runtime/tensor_copy.h"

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
    // An exported program has all its weights in one object, by their dotted names.
    if (const std::optional<size_t> index = object.type()->find_field(rest))
      return {object, *index};
    const size_t dot = rest.find('.');
    const std::optional<size_t> index = object.type()->find_field(rest.substr(0, dot));
    if (!index) break;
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

/// Null unless the slot has a tensor with elements that no method assigns or writes.
const Tensor* weight_in(Slot slot, const AttributeWrites& writes) {
  const Type& owner = *slot.object.type();
  const Field field = {owner.name(), owner.fields()[slot.index]};
  if (writes.assigned.contains(field) || writes.modified.contains(field)) return nullptr;
  const Value& original = slot.object.get(slot.index);
  return original.is_tensor() && original.as_tensor().numel() > 0 ? &original.as_tensor() : nullptr;
}

/// As PyTorch's `load_state_dict` has it.
Tensor fitted_weight(const Tensor& given, const Tensor& weight, std::string_view name) {
  if (given.sizes() != weight.sizes() || !can_cast(given.dtype(), weight.dtype())) {
    fail("the weight '{}' is {}{}, but was given {}{}", name, dtype_name(weight.dtype()),
         sizes_text(weight.sizes()), dtype_name(given.dtype()), sizes_text(given.sizes()));
  }
  return given.dtype() == weight.dtype() ? given : converted(to_host(given), weight.dtype());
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

void Attributes::set(const Named& values, const AttributeWrites& writes, cuda::Stream* stream) {
  const std::lock_guard lock(setting_);
  auto next = std::make_unique<OwnSlots>();
  if (const Snapshot own(own_); own.get() != nullptr) *next = *own.get();

  std::vector<std::pair<Slot, Value>> changes;
  for (const auto& [name, value] : values) {
    const Slot slot = find_slot(self_, name, next.get());
    const Tensor* weight = value.is_tensor() ? weight_in(slot, writes) : nullptr;
    changes.emplace_back(slot, weight != nullptr ? fitted_weight(value.as_tensor(), *weight, name)
                                                 : fitted(value, slot, name));
  }
  DeepCopier copier(stream);
  std::vector<Value> copies;
  copies.reserve(changes.size());
  for (const auto& [slot, value] : changes) copies.push_back(copier.copy(value));

  // This outdates compiled code, so it comes after all that can be refused.
  for (size_t index = 0; const auto& [slot, value] : changes) {
    next->put(slot.object, slot.index, copies[index++]);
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
    if (!value->is(Value::Tag::object)) {
      named.emplace_back(name, *value);
    } else if (slot.object.was_ever_constant()) {
      check(slot.object.constant(slot.index).is(Value::Tag::object),
            "'{}' has become an object, which a fresh module would lack", name);
    }
  });
  check(found == own.get()->size(), "the model has state without a name, in objects in containers");
  return named;
}

}  // namespace relight
