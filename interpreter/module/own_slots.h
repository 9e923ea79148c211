#pragma once

#include <memory>
#include <utility>

#include <boost/container/flat_map.hpp>

#include "runtime/attribute_settings.h"
#include "runtime/containers.h"

namespace relight {

/// The attributes in which one module differs from the objects that it shares with its clones.
/// Compiled code knows those objects by identity, and so serves every clone. It reads a slot at run
/// time once the slot's constancy has ended, and is then sent here. A copy has the same cells.
class OwnSlots {
 public:
  /// The module's own cell for a slot, or null where the object's slot serves.
  Value* find(const Object& object, size_t slot) const {
    const auto found = cells_.find({&object, slot});
    return found != cells_.end() ? &found->second->value : nullptr;
  }

  /// Puts the value in a new cell, so that copies keep the old one.
  void put(Object& object, size_t slot, Value value) {
    object.constancy(slot).end();
    cells_[{&object, slot}] = std::make_shared<Cell>(&object, std::move(value));
  }

  size_t size() const { return cells_.size(); }

  /// The cells that the host has set and that no method writes, or null if there are none.
  std::shared_ptr<const AttributeSettings> settings;
  /// Whether the host has ended the training mode in which the model was saved.
  bool is_in_eval_mode = false;

 private:
  struct Cell {
    Ref<Object> owner;
    Value value;
  };

  boost::container::flat_map<std::pair<const Object*, size_t>, std::shared_ptr<Cell>> cells_;
};

inline const Value& read_slot(const Object& object, size_t slot, const OwnSlots* own) {
  const Value* cell = own != nullptr ? own->find(object, slot) : nullptr;
  return cell != nullptr ? *cell : object.get(slot);
}

inline void write_slot(Object& object, size_t slot, const OwnSlots* own, Value value) {
  if (Value* cell = own != nullptr ? own->find(object, slot) : nullptr) {
    *cell = std::move(value);
  } else {
    object.set(slot, std::move(value));
  }
}

}  // namespace relight
