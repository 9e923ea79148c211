#include "interpreter/state.h"

#include <algorithm>
#include <functional>
#include <unordered_set>

#include "compiler/deopt/baseline.h"
#include "compiler/ir/builder.h"
#include "runtime/cuda/stream.h"
#include "runtime/deep_copy.h"
#include "runtime/error.h"
#include "runtime/nested_values.h"

namespace relight {
namespace {

/// The storages, lists, dicts and objects that some values hold, without going into the objects.
struct Contents {
  Contents() = default;
  explicit Contents(const Value& value) { add(value); }

  void add(const Value& value) {
    const Descent descent;
    if (value.is_tensor()) {
      memory.insert(value.as_tensor().storage().get());
    } else if (value.is(Value::Tag::tuple)) {
      for (const Value& item : value.as_tuple()) add(item);
    } else if (value.is(Value::Tag::list) && memory.insert(&value.as_list()).second) {
      for (const Value& item : value.as_list().items) add(item);
    } else if (value.is(Value::Tag::dict) && memory.insert(&value.as_dict()).second) {
      for (const auto& [key, item] : value.as_dict().entries()) {
        add(key);
        add(item);
      }
    } else if (value.is(Value::Tag::object) && memory.insert(&value.as_object()).second) {
      objects.push_back(&value.as_object());
    }
  }

  std::unordered_set<const void*> memory;
  std::vector<Object*> objects;
};

struct Slot {
  Object* object;
  size_t index;
  Field field;
  const Value* value;
};

/// Of every object that the module leads to.
std::vector<Slot> all_slots(const Value& self, const OwnSlots* own) {
  std::vector<Slot> slots;
  Contents found(self);
  for (size_t next = 0; next < found.objects.size(); ++next) {
    Object* object = found.objects[next];
    const Type& type = *object->type();
    for (size_t index = 0; index < type.fields().size(); ++index) {
      const Value& value = read_slot(*object, index, own);
      slots.push_back({object, index, {type.name(), type.fields()[index]}, &value});
      found.add(value);
    }
  }
  return slots;
}

/// The flags that are unset in every module of their class.
std::set<Field> unset_training_flags(const Value& self) {
  std::set<Field> unset;
  std::set<Field> set;
  for (const Slot& slot : all_slots(self, nullptr)) {
    if (slot.field.second != training_flag) continue;
    (slot.value->is_same(false) ? unset : set).insert(slot.field);
  }
  for (const Field& field : set) unset.erase(field);
  return unset;
}

void assume_false(Graph& graph, const std::set<Field>& flags) {
  for (Node* node : graph.body()->nodes_recursively()) {
    if (node->is(NodeKind::get_attribute) && flags.contains(field_of(node))) {
      node->output()->replace_uses_with(Builder(node).constant(false));
    }
  }
}

}  // namespace

AttributeWrites find_state(Program& program) {
  if (program.self().is_none()) return {};
  std::vector<std::unique_ptr<Graph>> graphs;
  for (const std::string& name : program.method_names()) {
    try {
      graphs.push_back(program.compile(name).graph);
    } catch (const Error&) {
      continue;  // It can never run.
    }
  }
  std::set<Field> flags = unset_training_flags(program.self());
  for (const Field& field : find_attribute_writes(graphs).assigned) flags.erase(field);
  for (const std::unique_ptr<Graph>& graph : graphs) {
    assume_false(*graph, flags);
    tidy_baseline(*graph);
  }
  return find_attribute_writes(graphs);
}

std::unique_ptr<const OwnSlots> copy_state(const Value& self, const OwnSlots* own,
                                           const AttributeWrites& writes, cuda::Stream* stream) {
  const std::vector<Slot> slots = all_slots(self, own);
  Contents modified;
  for (const Slot& slot : slots) {
    if (writes.modified.contains(slot.field)) modified.add(*slot.value);
  }
  const auto is_modified = [&](const void* memory) { return modified.memory.contains(memory); };
  // An attribute that is only ever read may still be another name for one that is written.
  const auto is_state = [&](const Slot& slot) {
    return writes.assigned.contains(slot.field) || writes.modified.contains(slot.field) ||
           std::ranges::any_of(Contents(*slot.value).memory, is_modified);
  };

  DeepCopier copier(stream, [&](const Storage& storage) {
    return storage.constancy().holds() && !is_modified(&storage);
  });
  auto copy = std::make_unique<OwnSlots>();
  for (const Slot& slot : slots) {
    if (is_state(slot)) {
      copy->put(*slot.object, slot.index, copier.copy(*slot.value));
    } else if (own != nullptr && own->find(*slot.object, slot.index) != nullptr) {
      copy->put(*slot.object, slot.index, *slot.value);
    }
  }
  if (copy->size() == 0) return nullptr;
  return copy;
}

KeptConstants::KeptConstants(const AttributeWrites& writes) {
  DeepCopier copier(nullptr);
  for (const Tensor& constant : writes.constants)
    storages_.emplace_back(constant.storage(), copier.copy(constant).as_tensor().storage());
}

KeptConstants::~KeptConstants() {
  for (const auto& [storage, copy] : storages_) {
    if (storage->constancy().holds()) continue;
    if (storage->stream() == nullptr) {
      std::copy_n(copy->data(), copy->size(), storage->data());
      continue;
    }
    try {
      storage->stream()->upload(storage->data(), {copy->data(), copy->size()});
    } catch (const Error&) {
      return;  // The stream is broken, and tells its next user.
    }
  }
}

bool holds_object(const Value& value) { return !Contents(value).objects.empty(); }

}  // namespace relight
