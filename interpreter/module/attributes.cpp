#include "interpreter/module/attributes.h"

#include <algorithm>
#include <optional>
#include <set>

#include "interpreter/module/arguments.h"
#include "interpreter/module/mutable_attributes.h"
#include "interpreter/module/slots.h"
#include "interpreter/module/turns.h"
#include "interpreter/module/update.h"
#include "runtime/cuda/queue.h"
#include "runtime/deep_copy.h"
#include "runtime/device.h"
#include "runtime/nested_values.h"
#include "runtime/support/error.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

AttributeSlot find_slot(const Value& self, std::string_view name, const OwnSlots* own) {
  const Value* owner = &self;
  for (std::string_view rest = name; owner->is(Value::Tag::object);) {
    Object& object = owner->as_object();
    // An exported program has all its weights in one object, by their dotted names.
    if (const std::optional<size_t> index = object.type()->find_field(rest))
      return {&object, *index};
    const size_t dot = rest.find('.');
    const std::optional<size_t> index = object.type()->find_field(rest.substr(0, dot));
    if (!index) break;
    owner = &read_slot(object, *index, own);
    rest.remove_prefix(dot + 1);
  }
  fail("the model has no attribute '{}'", name);
}

/// Whether a script may replace an object on the way to the attribute.
bool is_behind_state(std::string_view name, const AttributeWrites& writes) {
  const std::string dotted = fmt::format(".{}", name);
  return std::ranges::any_of(writes.assigned, [&](const Field& field) {
    return dotted.find("." + field.second + ".") != std::string::npos;
  });
}

/// The slot's tensor, or null unless it has elements and no method assigns or writes it.
const Tensor* weight_in(AttributeSlot slot, const AttributeWrites& writes) {
  if (is_written(slot, writes)) return nullptr;
  const Value& original = slot.value(nullptr);
  return original.is_tensor() && original.as_tensor().numel() > 0 ? &original.as_tensor() : nullptr;
}

/// Checks the sizes and converts the dtype, as PyTorch's `load_state_dict` does.
Tensor fitted_weight(const Tensor& given, const Tensor& weight, std::string_view name) {
  if (given.sizes() != weight.sizes() || !can_cast(given.dtype(), weight.dtype())) {
    fail("the weight '{}' is {}{}, but was given {}{}", name, dtype_name(weight.dtype()),
         sizes_text(weight.sizes()), dtype_name(given.dtype()), sizes_text(given.sizes()));
  }
  return given.dtype() == weight.dtype() ? given : converted(to_host(given), weight.dtype());
}

Value fitted(const Value& value, AttributeSlot slot, std::string_view name) {
  const Type& declared = *slot.object->type()->elements()[slot.index];
  Value result = converted(value, declared);
  if (!result.has_type(declared)) {
    fail("the attribute '{}' has the type {}, but was given {}", name, declared.str(),
         value.type()->str());
  }
  check(!holds_object(result), "an object cannot be set, but its attributes can");
  return result;
}

Assignment checked_assignment(std::string_view name, const Value& value, const Value& self,
                              const OwnSlots& own, const AttributeWrites& writes) {
  const AttributeSlot slot = find_slot(self, name, &own);
  if (const Tensor* weight = value.is_tensor() ? weight_in(slot, writes) : nullptr)
    return {name, slot, fitted_weight(value.as_tensor(), *weight, name)};
  Value result = fitted(value, slot, name);
  if (slot.name() == training_flag && !is_written(slot, writes) &&
      slot.value(&own).is_same(false)) {
    check(result.is_same(false), "'{}' cannot be turned on; call train() before saving the model",
          name);
  }
  return {name, slot, std::move(result)};
}

/// Leaves storages alone, as compiled code may have an outdated copy of one that was written.
void begin_constancy_of_lists(const Value& value) {
  const Descent descent;
  if (value.is(Value::Tag::tuple)) {
    std::ranges::for_each(value.as_tuple(), begin_constancy_of_lists);
  } else if (value.is(Value::Tag::list) && !value.as_list().constancy().has_begun()) {
    value.as_list().begin_constancy();
    std::ranges::for_each(value.as_list().items, begin_constancy_of_lists);
  }
}

/// Gives slots their new values, and the table new settings that tell of them.
void put_all(const std::map<AttributeSlot, NewValue>& values, OwnSlots& own) {
  AttributeSettings::Values settings;
  if (own.settings != nullptr) settings = own.settings->values;
  // Setting only state, as a host does to reset a stream, leaves the settings as they were.
  bool have_changed = false;
  for (const auto& [slot, entry] : values) {
    own.put(*slot.object, slot.index, entry.value);
    if (!entry.is_state) {
      begin_constancy_of_lists(entry.value);
      settings[{slot.object, slot.index}] = entry.value;
      have_changed = true;
    } else if (settings.erase({slot.object, slot.index}) > 0) {
      have_changed = true;
    }
  }
  if (have_changed)
    own.settings =
        std::make_shared<const AttributeSettings>(std::move(settings), own.settings.get());
}

/// What only training wrote becomes a setting, which clones share, code folds and saving keeps.
void enter_eval_mode(const Value& self, OwnSlots& own, const State& state, cuda::Stream* stream) {
  const std::vector<AttributeSlot> slots = all_slots(self, &own);
  const StateTest before(slots, &own, state.writes);
  const StateTest after(slots, &own, state.in_eval_mode->writes);
  DeepCopier copier(stream, [&](const Storage& storage) {
    return storage.constancy().holds() && !before.is_modified(&storage);
  });
  std::map<AttributeSlot, NewValue> values;
  for (const AttributeSlot slot : slots) {
    if (before.is_state(slot) && !after.is_state(slot))
      values[slot] = {copier.copy(slot.value(&own)), holds_object(slot.value(&own))};
  }
  for (const auto& [original, copy] : copier.storages()) copy->constancy().begin();
  put_all(values, own);
  own.is_in_eval_mode = true;
}

}  // namespace

Value Attributes::get(std::string_view name) const {
  const Snapshot own(own_);
  return find_slot(self_, name, own.get()).value(own.get());
}

void Attributes::set(const Named& values, const State& state, Turns& turns, cuda::Stream* stream) {
  const std::lock_guard lock(setting_);
  auto next = std::make_unique<OwnSlots>();
  if (const Snapshot own(own_); own.get() != nullptr) *next = *own.get();
  const AttributeWrites& writes = state.for_mode(next->is_in_eval_mode).writes;

  bool may_end_training = false;
  bool goes_through_state = false;
  for (const auto& [name, value] : values) {
    may_end_training |= state.in_eval_mode && !is_in_eval_mode_ && name.ends_with(training_flag);
    goes_through_state |= is_behind_state(name, writes);
  }
  const Turn whole_turn(turns, may_end_training     ? StateAccess::writes
                               : goes_through_state ? StateAccess::reads
                                                    : StateAccess::none);
  std::vector<Assignment> assignments;
  assignments.reserve(values.size());
  for (const auto& [name, value] : values)
    assignments.push_back(checked_assignment(name, value, self_, *next, writes));

  std::optional<Turn> turn;
  if (Update::reads_state(assignments, writes)) turn.emplace(turns, StateAccess::reads);
  const Update update(assignments, self_, next.get(), writes);
  if (!update.copies_state()) turn.reset();

  // Putting outdates compiled code, so it comes after all that can be refused.
  put_all(update.new_values(stream), *next);
  // The compiler reads constants without regard to the stream.
  if (stream != nullptr) cuda::Queue::use(*stream, &cuda::Queue::wait);
  const auto is_unset = [&](const std::string& flag) {
    return find_slot(self_, flag, next.get()).value(next.get()).is_same(false);
  };
  const bool ends_training =
      may_end_training && std::ranges::all_of(state.training_flags, is_unset);
  if (ends_training) enter_eval_mode(self_, *next, state, stream);
  own_.replace(std::move(next));
  if (ends_training) is_in_eval_mode_ = true;
}

Attributes::Named Attributes::all() const {
  const Snapshot own(own_);
  Named named;
  for_each_named(self_, own.get(), [&](const std::string& name, AttributeSlot slot) {
    const Value& value = slot.value(own.get());
    if (!value.is(Value::Tag::object)) named.emplace_back(name, value);
  });
  return named;
}

Attributes::Named Attributes::own() const {
  const Snapshot own(own_);
  if (own.get() == nullptr) return {};
  Named named;
  // A setting without a name has only followed a weight, and will again.
  std::set<std::pair<const Object*, size_t>> found;
  if (const AttributeSettings* settings = own.get()->settings.get()) {
    for (const auto& [slot, value] : settings->values) found.insert(slot);
  }
  for_each_named(self_, own.get(), [&](const std::string& name, AttributeSlot slot) {
    const Value* value = own.get()->find(*slot.object, slot.index);
    if (value == nullptr) return;
    found.emplace(slot.object, slot.index);
    if (!value->is(Value::Tag::object)) {
      named.emplace_back(name, *value);
    } else if (slot.object->was_ever_constant()) {
      check(slot.object->constant(slot.index).is(Value::Tag::object),
            "'{}' has become an object, which a fresh module would lack", name);
    }
  });
  check(found.size() == own.get()->size(),
        "the model has state without a name, in objects in containers");
  return named;
}

}  // namespace relight
