#pragma once

// The mutable containers that a `Value` can point to.

#include <atomic>
#include <cstddef>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/constancy.h"
#include "runtime/value.h"

namespace relight {

class List : public RefCounted {
 public:
  explicit List(std::vector<Value> initial = {}) : items(std::move(initial)) {}
  ~List() override;

  void begin_constancy();
  Constancy& constancy() const { return constancy_; }
  /// The items as they were when constancy began. The compiler's thread may read these at any time.
  const std::vector<Value>& constant_items() const { return constant_items_; }

  std::vector<Value> items;

 private:
  mutable Constancy constancy_;
  std::vector<Value> constant_items_;
};

/// Keeps the order of insertion. Keys are numbers and strings by value, and tensors by identity.
class Dict : public RefCounted {
 public:
  using Entry = std::pair<Value, Value>;

  ~Dict() override;

  size_t size() const { return positions_.size(); }
  /// Valid until the next write. The first call after an erasure takes time for each entry.
  const std::vector<Entry>& entries() const { return is_hole_.empty() ? slots_ : without_holes(); }
  const Value* find(const Value& key) const;
  void set(Value key, Value value);
  /// Returns whether the key was there.
  bool erase(const Value& key);
  /// Removes the entry that was inserted first. The dict must not be empty.
  Entry take_oldest();
  void clear();

 private:
  struct KeyHash {
    size_t operator()(const Value& key) const;
  };
  struct KeyEqual {
    bool operator()(const Value& a, const Value& b) const;
  };

  const std::vector<Entry>& without_holes() const;
  void forget_listing();
  Entry vacate(size_t position);
  void close_holes();

  /// An erasure leaves a hole, so that it moves no other entry.
  std::vector<Entry> slots_;
  /// One flag for each slot, or none while there is no hole.
  std::vector<bool> is_hole_;
  size_t oldest_ = 0;
  std::unordered_map<Value, size_t, KeyHash, KeyEqual> positions_;
  /// Owns a copy of the entries without the holes. Threads that only read may race to make it.
  mutable std::atomic<const std::vector<Entry>*> listing_ = nullptr;
};

/// An instance of a module or a class, with one slot for each field of its type.
class Object : public RefCounted {
 public:
  explicit Object(TypePtr type);
  ~Object() override;

  const TypePtr& type() const { return type_; }
  const Value& get(size_t slot) const { return slots_[slot]; }
  void set(size_t slot, Value value) {
    constancy_[slot].end();
    slots_[slot] = std::move(value);
  }

  void begin_constancy();
  bool was_ever_constant() const { return !constant_slots_.empty(); }
  Constancy& constancy(size_t slot) const { return constancy_[slot]; }
  /// The slot as it was when constancy began. The compiler's thread may read it at any time.
  const Value& constant(size_t slot) const { return constant_slots_[slot]; }

 private:
  TypePtr type_;
  std::vector<Value> slots_;
  mutable std::vector<Constancy> constancy_;
  std::vector<Value> constant_slots_;
};

/// Declares a freshly loaded value constant, with all that it holds.
void begin_constancy(const Value& value);

/// Must be called before a tensor or a list is written.
void end_constancy(const Value& value);

}  // namespace relight
