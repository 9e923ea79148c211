#include "interpreter/module/update.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <unordered_map>

#include "runtime/autograd/history.h"
#include "runtime/deep_copy.h"
#include "runtime/device.h"
#include "runtime/nested_values.h"
#include "runtime/support/error.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

bool has_same_shape(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.sizes() == b.sizes();
}

bool has_same_bits(const Tensor& a, const Tensor& b) {
  if (!has_same_shape(a, b)) return false;
  const size_t size = a.numel() * item_size(a.dtype());
  return size == 0 ||
         std::memcmp(contiguous(to_host(a)).bytes(), contiguous(to_host(b)).bytes(), size) == 0;
}

bool holds_the_same(const Value& a, const Value& b) {
  const Descent descent;
  if (a.tag() != b.tag()) return false;
  switch (a.tag()) {
    case Value::Tag::tensor:
      return has_same_bits(a.as_tensor(), b.as_tensor());
    case Value::Tag::string:
      return a.as_string() == b.as_string();
    case Value::Tag::tuple:
      return std::ranges::equal(a.as_tuple(), b.as_tuple(), holds_the_same);
    case Value::Tag::list:
      return std::ranges::equal(a.as_list().items, b.as_list().items, holds_the_same);
    case Value::Tag::dict:
      return std::ranges::equal(a.as_dict().entries(), b.as_dict().entries(),
                                [](const auto& one, const auto& other) {
                                  return holds_the_same(one.first, other.first) &&
                                         holds_the_same(one.second, other.second);
                                });
    default:
      return a.is_same(b);
  }
}

/// An attribute that a method assigns is a variable, so setting it changes no other name.
bool may_reach_others(const Assignment& assignment, const AttributeWrites& writes) {
  return !writes.assigned.contains(assignment.slot.field()) &&
         !Contents(assignment.value).memory.empty();
}

bool may_any_reach_others(std::span<const Assignment> assignments, const AttributeWrites& writes) {
  return std::ranges::any_of(
      assignments, [&](const Assignment& each) { return may_reach_others(each, writes); });
}

bool can_overwrite(const Value& given, const Value& present) {
  return given.is_tensor() && present.is_tensor() && present.as_tensor().numel() > 0 &&
         has_same_shape(given.as_tensor(), present.as_tensor());
}

Tensor brought_to(cuda::Stream* stream, const Tensor& tensor) {
  if (tensor.stream() == stream) return tensor;
  return tensor.stream() == nullptr ? to_gpu(tensor, *stream) : copy_with_strides(tensor, stream);
}

void write_elements(const Tensor& target, const Assignment& assignment) {
  const Tensor given = brought_to(target.stream(), assignment.value.as_tensor());
  copy_elements(target, given);
  check(has_distinct_elements(target.layout()) || has_same_bits(target, given),
        "elements of '{}' share their memory, but were given different values", assignment.name);
}

/// The copy has the model's order of strides, on which its `view`s may count.
Tensor copy_like(const Tensor& present, const Tensor& given) {
  // What comes from the host is best arranged there, which needs no kernel.
  cuda::Stream* stream = given.stream() != nullptr ? present.stream() : nullptr;
  Tensor copy = Tensor::empty(dense_like(present.layout()), stream);
  copy_elements(copy, brought_to(stream, given));
  return copy;
}

/// Later clones share the storage, so the host must not write it.
void hand_over(Storage& fresh, cuda::Stream* stream) {
  if (fresh.stream() != stream) fresh.move_to(stream);
  fresh.constancy().begin();
}

}  // namespace

bool Update::reads_state(std::span<const Assignment> assignments, const AttributeWrites& writes) {
  const bool has_state = !writes.assigned.empty() || !writes.modified.empty();
  return has_state && may_any_reach_others(assignments, writes);
}

Update::Update(std::span<const Assignment> assignments, const Value& self, const OwnSlots* own,
               const AttributeWrites& writes)
    : own_(own) {
  std::set<AttributeSlot> given;
  for (const Assignment& each : assignments) {
    steps_.push_back({each, Way::replace, is_written(each.slot, writes)});
    given.insert(each.slot);
  }
  if (!may_any_reach_others(assignments, writes)) return;

  const std::vector<AttributeSlot> slots = all_slots(self, own);
  const StateTest test(slots, own, writes);
  std::unordered_map<const void*, std::vector<AttributeSlot>> holders;
  for (const AttributeSlot slot : slots) {
    for (const void* memory : Contents(slot.value(own)).memory) holders[memory].push_back(slot);
  }
  for (auto& [assignment, way, is_state] : steps_) {
    if (!may_reach_others(assignment, writes)) continue;
    is_state = test.is_state(assignment.slot);
    const Value& present = assignment.slot.value(own);
    if (!can_overwrite(assignment.value, present)) {
      if (!is_state) way = Way::replace_if_different;
      continue;
    }
    const Storage* storage = present.as_tensor().storage().get();
    const std::vector<AttributeSlot>& names = holders.at(storage);
    // Saved state has all the names of its tensors, and tells how they alias by now.
    if (is_state &&
        std::ranges::all_of(names, [&](AttributeSlot name) { return given.contains(name); }))
      continue;
    way = names.size() == 1 ? Way::copy_alone : Way::write_through;
    if (way == Way::write_through) moving_.insert(storage);
  }
  find_followers(slots, test);
}

void Update::find_followers(const std::vector<AttributeSlot>& slots, const StateTest& test) {
  const auto is_moving = [&](const void* memory) { return moving_.contains(memory); };
  for (size_t known = 0; known < moving_.size();) {
    known = moving_.size();
    for (const AttributeSlot slot : slots) {
      const Contents contents(slot.value(own_));
      if (std::ranges::none_of(contents.memory, is_moving)) continue;
      followers_.emplace(slot, test.is_state(slot));
      // Its containers are copied, and so their other names must follow too.
      moving_.insert(contents.containers.begin(), contents.containers.end());
    }
  }
}

bool Update::copies_state() const {
  return std::ranges::any_of(followers_, [](const auto& follower) { return follower.second; });
}

std::map<AttributeSlot, NewValue> Update::new_values(cuda::Stream* stream) const {
  std::map<AttributeSlot, NewValue> values;
  DeepCopier mover(stream, [&](const Storage& storage) { return !moving_.contains(&storage); });
  for (const auto& [slot, is_state] : followers_)
    values[slot] = {mover.copy(slot.value(own_)), is_state};
  for (const auto& [assignment, way, is_state] : steps_) {
    if (way == Way::write_through)
      write_elements(values.at(assignment.slot).value.as_tensor(), assignment);
  }
  for (const auto& [original, copy] : mover.storages()) hand_over(*copy, stream);

  DeepCopier copier(stream);
  for (const auto& [assignment, way, is_state] : steps_) {
    const auto& [name, slot, given] = assignment;
    if (way == Way::write_through) continue;
    if (way == Way::copy_alone) {
      const Tensor copy = copy_like(slot.value(own_).as_tensor(), given.as_tensor());
      hand_over(*copy.storage(), stream);
      values[slot] = {copy, is_state};
      continue;
    }
    if (way == Way::replace_if_different) {
      values.try_emplace(slot, NewValue{slot.value(own_), is_state});
      if (holds_the_same(given, values.at(slot).value)) continue;
    }
    values[slot] = {copier.copy(given), is_state};
  }
  for (const auto& [original, copy] : copier.storages()) hand_over(*copy, stream);
  // A parameter stays one, whatever its new elements came from.
  for (const auto& [slot, fresh] : values) {
    const Value& present = slot.value(own_);
    if (can_overwrite(fresh.value, present) && !fresh.value.is_same(present))
      copy_leaf_mark(present.as_tensor(), fresh.value.as_tensor());
  }
  return values;
}

}  // namespace relight
