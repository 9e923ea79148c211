#include "runtime/containers.h"

#include <algorithm>
#include <functional>

#include "runtime/mapped_file.h"
#include "runtime/nested_values.h"
#include "runtime/spare_items.h"

namespace relight {

List::~List() {
  keep_spare_items(items);
  std::ranges::for_each(constant_items_, release_nested);
}

void List::begin_constancy() {
  constant_items_ = items;
  constancy_.begin();
}

Dict::~Dict() {
  positions_.clear();
  for (auto& [key, value] : entries_) {
    release_nested(key);
    release_nested(value);
  }
}

size_t Dict::KeyHash::operator()(const Value& key) const {
  if (key.is(Value::Tag::string)) return std::hash<std::string>()(key.as_string());
  if (key.is_tensor()) return std::hash<const void*>()(&key.as_tensor().layout());
  return key.is_number() ? std::hash<double>()(key.to_double()) : 0;
}

bool Dict::KeyEqual::operator()(const Value& a, const Value& b) const {
  if (a.tag() != b.tag()) return false;
  if (a.is(Value::Tag::string)) return a.as_string() == b.as_string();
  return a.is(Value::Tag::floating) ? a.as_float() == b.as_float() : a.is_same(b);
}

const Value* Dict::find(const Value& key) const {
  const auto found = positions_.find(key);
  return found == positions_.end() ? nullptr : &entries_[found->second].second;
}

void Dict::set(Value key, Value value) {
  const auto [position, is_new] = positions_.try_emplace(key, entries_.size());
  if (is_new) {
    entries_.emplace_back(std::move(key), std::move(value));
  } else {
    entries_[position->second].second = std::move(value);
  }
}

bool Dict::erase(const Value& key) {
  const auto found = positions_.find(key);
  if (found == positions_.end()) return false;
  const size_t erased = found->second;
  positions_.erase(found);
  entries_.erase(entries_.begin() + static_cast<ptrdiff_t>(erased));
  for (auto& [other, position] : positions_) position -= position > erased ? 1 : 0;
  return true;
}

void Dict::clear() {
  positions_.clear();
  entries_.clear();
}

Object::Object(TypePtr type)
    : type_(std::move(type)), slots_(type_->fields().size()), constancy_(slots_.size()) {}

Object::~Object() {
  std::ranges::for_each(slots_, release_nested);
  std::ranges::for_each(constant_slots_, release_nested);
}

void Object::begin_constancy() {
  constant_slots_ = slots_;
  for (Constancy& slot : constancy_) slot.begin();
}

void begin_constancy(const Value& value) {
  const Descent descent;
  switch (value.tag()) {
    case Value::Tag::tensor:
      value.as_tensor().storage()->constancy().begin();
      break;
    case Value::Tag::tuple:
      std::ranges::for_each(value.as_tuple(), begin_constancy);
      break;
    case Value::Tag::list:
      if (List& list = value.as_list(); !list.constancy().has_begun()) {
        list.begin_constancy();
        std::ranges::for_each(list.items, begin_constancy);
      }
      break;
    case Value::Tag::object:
      if (Object& object = value.as_object(); !object.was_ever_constant()) {
        object.begin_constancy();
        for (size_t slot = 0; slot < object.type()->fields().size(); ++slot) {
          begin_constancy(object.get(slot));
        }
      }
      break;
    default:
      break;
  }
}

void end_constancy(const Value& value) {
  if (value.is_tensor()) end_constancy(*value.as_tensor().storage());
  if (value.is(Value::Tag::list)) value.as_list().constancy().end();
}

}  // namespace relight
