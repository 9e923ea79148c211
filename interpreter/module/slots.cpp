#include "interpreter/module/slots.h"

#include <algorithm>

#include "runtime/nested_values.h"

namespace relight {

void Contents::add(const Value& value) {
  const Descent descent;
  if (value.is_tensor()) {
    memory.insert(value.as_tensor().storage().get());
  } else if (value.is(Value::Tag::tuple)) {
    for (const Value& item : value.as_tuple()) add(item);
  } else if (value.is(Value::Tag::list) && memory.insert(&value.as_list()).second) {
    containers.push_back(&value.as_list());
    for (const Value& item : value.as_list().items) add(item);
  } else if (value.is(Value::Tag::dict) && memory.insert(&value.as_dict()).second) {
    containers.push_back(&value.as_dict());
    for (const auto& [key, item] : value.as_dict().entries()) {
      add(key);
      add(item);
    }
  } else if (value.is(Value::Tag::object) && memory.insert(&value.as_object()).second) {
    objects.push_back(&value.as_object());
  }
}

std::vector<AttributeSlot> all_slots(const Value& self, const OwnSlots* own) {
  std::vector<AttributeSlot> slots;
  Contents found(self);
  for (size_t next = 0; next < found.objects.size(); ++next) {
    Object* object = found.objects[next];
    for (size_t index = 0; index < object->type()->fields().size(); ++index) {
      slots.push_back({object, index});
      found.add(slots.back().value(own));
    }
  }
  return slots;
}

void for_each_named(const Value& self, const OwnSlots* own, const NamedVisit& visit) {
  std::unordered_set<const Object*> seen;
  const std::function<void(const Value&, const std::string&)> enter =
      [&](const Value& value, const std::string& prefix) {
        if (!value.is(Value::Tag::object) || !seen.insert(&value.as_object()).second) return;
        Object& object = value.as_object();
        for (size_t index = 0; const std::string& field : object.type()->fields()) {
          visit(prefix + field, {&object, index});
          enter(read_slot(object, index++, own), prefix + field + ".");
        }
      };
  enter(self, "");
}

bool is_written(AttributeSlot slot, const AttributeWrites& writes) {
  if (writes.assigned.empty() && writes.modified.empty()) return false;
  const Field field = slot.field();
  return writes.assigned.contains(field) || writes.modified.contains(field);
}

StateTest::StateTest(const std::vector<AttributeSlot>& slots, const OwnSlots* own,
                     const AttributeWrites& writes)
    : own_(own), writes_(writes) {
  if (writes.modified.empty()) return;
  for (const AttributeSlot slot : slots) {
    if (writes.modified.contains(slot.field())) modified_.add(slot.value(own));
  }
}

bool StateTest::is_state(AttributeSlot slot) const {
  if (is_written(slot, writes_)) return true;
  return !modified_.memory.empty() &&
         std::ranges::any_of(Contents(slot.value(own_)).memory,
                             [&](const void* memory) { return is_modified(memory); });
}

}  // namespace relight
