#include "interpreter/pack/model_parts.h"

#include "runtime/nested_values.h"

namespace relight {

void ModelParts::visit(const Value& value) {
  const Descent descent;
  if (value.is_tensor()) {
    constants_.push_back(&value.as_tensor().storage()->constancy());
  } else if (value.is(Value::Tag::tuple)) {
    for (const Value& item : value.as_tuple()) visit(item);
  } else if (value.is(Value::Tag::list) && lists_.insert(&value.as_list()).second) {
    constants_.push_back(&value.as_list().constancy());
    for (const Value& item : value.as_list().constant_items()) visit(item);
  } else if (value.is(Value::Tag::object) && value.as_object().was_ever_constant()) {
    const Object& object = value.as_object();
    if (!object_numbers_.emplace(&object, objects_.size()).second) return;
    objects_.push_back(value);
    for (size_t slot = 0; slot < object.type()->fields().size(); ++slot) {
      constants_.push_back(&object.constancy(slot));
      visit(object.constant(slot));
    }
  }
}

std::vector<uint64_t> ModelParts::variables() const {
  std::vector<uint64_t> numbers;
  for (uint64_t number = 0; number < constants_.size(); ++number) {
    if (!constants_[number]->holds()) numbers.push_back(number);
  }
  return numbers;
}

void ModelParts::make_variable(std::span<const uint64_t> numbers) const {
  for (const uint64_t number : numbers) constants_.at(number)->end();
}

// A profile has a `Spread` for an integer, so an integer as its guess can mean nothing else.
void ModelParts::number_objects(Profile& profile) const {
  profile.edit_guesses([&](Guess& guess) {
    const Value* value = std::get_if<Value>(&guess);
    if (value == nullptr || !value->is(Value::Tag::object)) return;
    const auto found = object_numbers_.find(&value->as_object());
    guess = found != object_numbers_.end() ? Guess(Value(found->second)) : Guess();
  });
}

void ModelParts::find_objects(Profile& profile) const {
  profile.edit_guesses([&](Guess& guess) {
    Value* value = std::get_if<Value>(&guess);
    if (value != nullptr && value->is(Value::Tag::integer)) *value = objects_.at(value->as_int());
  });
}

}  // namespace relight
