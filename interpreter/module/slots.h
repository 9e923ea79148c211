#pragma once

// The attributes of a model's objects, and the memory that each of them leads to.

#include <compare>
#include <functional>
#include <string>
#include <unordered_set>
#include <vector>

#include "compiler/analysis/attribute_writes.h"
#include "interpreter/module/own_slots.h"

namespace relight {

struct AttributeSlot {
  const std::string& name() const { return object->type()->fields()[index]; }
  Field field() const { return {object->type()->name(), name()}; }
  const Value& value(const OwnSlots* own) const { return read_slot(*object, index, own); }
  auto operator<=>(const AttributeSlot&) const = default;

  Object* object;
  size_t index;
};

/// The storages, lists, dicts and objects that some values hold, without going into the objects.
struct Contents {
  Contents() = default;
  explicit Contents(const Value& value) { add(value); }

  void add(const Value& value);

  std::unordered_set<const void*> memory;
  /// The members of `memory` that are lists or dicts.
  std::vector<const void*> containers;
  std::vector<Object*> objects;
};

/// The slots of every object that the module leads to. No call is writing the module's state.
std::vector<AttributeSlot> all_slots(const Value& self, const OwnSlots* own);

using NamedVisit = std::function<void(const std::string& name, AttributeSlot slot)>;

/// Visits each slot under a name such as `encoder.0.weight`. An object with several names goes by
/// its first.
void for_each_named(const Value& self, const OwnSlots* own, const NamedVisit& visit);

/// Whether a method may assign the slot, or write its value in place under this name.
bool is_written(AttributeSlot slot, const AttributeWrites& writes);

/// Which of a module's slots are state, by the values that they have now.
class StateTest {
 public:
  StateTest(const std::vector<AttributeSlot>& slots, const OwnSlots* own,
            const AttributeWrites& writes);

  /// A slot that is only ever read may still be another name for one that is written.
  bool is_state(AttributeSlot slot) const;
  bool is_modified(const void* memory) const { return modified_.memory.contains(memory); }

 private:
  const OwnSlots* own_;
  const AttributeWrites& writes_;
  Contents modified_;
};

}  // namespace relight
