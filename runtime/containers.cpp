#include "runtime/containers.h"

#include <algorithm>
#include <functional>

#include "runtime/memory/spare_items.h"
#include "runtime/nested_values.h"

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
  forget_listing();
  positions_.clear();
  for (auto& [key, value] : slots_) {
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
  return found == positions_.end() ? nullptr : &slots_[found->second].second;
}

void Dict::set(Value key, Value value) {
  forget_listing();
  const auto [position, is_new] = positions_.try_emplace(key, slots_.size());
  if (is_new) {
    slots_.emplace_back(std::move(key), std::move(value));
    if (!is_hole_.empty()) is_hole_.push_back(false);
  } else {
    slots_[position->second].second = std::move(value);
  }
}

bool Dict::erase(const Value& key) {
  const auto found = positions_.find(key);
  if (found == positions_.end()) return false;
  const size_t position = found->second;
  positions_.erase(found);
  vacate(position);
  return true;
}

Dict::Entry Dict::take_oldest() {
  // A NaN equals no key, not even itself.
  if (positions_.erase(slots_[oldest_].first) == 0) {
    std::erase_if(positions_, [&](const auto& known) { return known.second == oldest_; });
  }
  return vacate(oldest_);
}

void Dict::clear() {
  forget_listing();
  positions_.clear();
  slots_.clear();
  is_hole_.clear();
  oldest_ = 0;
}

const std::vector<Dict::Entry>& Dict::without_holes() const {
  const std::vector<Entry>* known = listing_.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  auto made = std::make_unique<std::vector<Entry>>();
  made->reserve(size());
  for (size_t position = oldest_; position < slots_.size(); ++position) {
    if (!is_hole_[position]) made->push_back(slots_[position]);
  }
  return listing_.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

void Dict::forget_listing() {
  if (listing_.load(std::memory_order_relaxed) != nullptr) delete listing_.exchange(nullptr);
}

Dict::Entry Dict::vacate(size_t position) {
  forget_listing();
  is_hole_.resize(slots_.size());
  is_hole_[position] = true;
  Entry entry = std::exchange(slots_[position], {});
  while (oldest_ < slots_.size() && is_hole_[oldest_]) ++oldest_;
  // The erasures that made half of the slots holes pay for closing them.
  if (2 * size() <= slots_.size()) close_holes();
  return entry;
}

void Dict::close_holes() {
  std::vector<Entry> kept;
  kept.reserve(size());
  std::vector<size_t> moved_to(slots_.size());
  for (size_t position = oldest_; position < slots_.size(); ++position) {
    moved_to[position] = kept.size();
    if (!is_hole_[position]) kept.push_back(std::move(slots_[position]));
  }
  for (auto& [key, position] : positions_) position = moved_to[position];
  slots_ = std::move(kept);
  is_hole_.clear();
  oldest_ = 0;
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
  if (value.is_tensor()) value.as_tensor().storage()->constancy().end();
  if (value.is(Value::Tag::list)) value.as_list().constancy().end();
}

}  // namespace relight
