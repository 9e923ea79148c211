#include "interpreter/gpu/stretch_outcome.h"

#include <algorithm>

#include "runtime/containers.h"
#include "runtime/support/overloaded.h"

namespace relight {
namespace {

constexpr size_t most_values = 256;

}  // namespace

class StretchOutcome::Describer {
 public:
  Describer(const StretchSurvey& survey, const Situation& before, const FrameState& after,
            const cuda::Recorder& recorder, StretchOutcome& outcome)
      : before_(before), recorder_(recorder), outcome_(outcome) {
    for (const Operand operand : survey.constants) constants_.push_back(after.read(operand));
  }

  /// Gives the number of the value's recipe. A value with two names has one recipe.
  std::optional<size_t> describe(const Value& value) {
    const auto known = find_same(described_, value);
    if (known) return known;
    std::optional<Recipe> recipe = ++visits_ <= most_values ? recipe_for(value) : std::nullopt;
    if (!recipe) return std::nullopt;
    outcome_.recipes_.push_back(std::move(*recipe));
    described_.push_back(value);
    return described_.size() - 1;
  }

 private:
  static std::optional<size_t> find_same(std::span<const Value> values, const Value& value) {
    const auto found =
        std::ranges::find_if(values, [&](const Value& other) { return other.is_same(value); });
    return found != values.end() ? std::optional<size_t>(found - values.begin()) : std::nullopt;
  }

  std::optional<Recipe> recipe_for(const Value& value) {
    if (!value.is_reference() || value.is(Value::Tag::string) || find_same(constants_, value))
      return value;
    if (const std::optional<size_t> given = find_same(before_.references(), value))
      return Given{*given};
    if (value.is_tensor()) return recipe_for(value.as_tensor());
    if (!value.is(Value::Tag::list) && !value.is(Value::Tag::tuple)) return std::nullopt;
    Container container = {value.is(Value::Tag::list)};
    for (const Value& item : container.is_list ? value.as_list().items : value.as_tuple()) {
      const std::optional<size_t> recipe = describe(item);
      if (!recipe) return std::nullopt;
      container.items.push_back(*recipe);
    }
    return container;
  }

  std::optional<Recipe> recipe_for(const Tensor& tensor) {
    const Ref<Storage>& storage = tensor.storage();
    Layout layout = tensor.layout();
    for (size_t base = 0; base < before_.bases().size(); ++base) {
      if (before_.base(base).storage() != storage) continue;
      if (before_.base(base).dtype() != layout.dtype) return std::nullopt;
      layout.offset -= before_.base(base).layout().offset;
      return ViewOfBase{base, layout};
    }
    const auto has_it = [&](const Value& each) {
      return each.is_tensor() && each.as_tensor().storage() == storage;
    };
    if (std::ranges::any_of(constants_, has_it)) return ViewOfConstant{storage, layout};

    const cuda::Extent extent = {cuda::address_of(storage->data()), storage->size()};
    if (storage->stream() == nullptr || storage->is_borrowed() ||
        (extent.size > 0 && !recorder_.has_block_at(extent.start)))
      return std::nullopt;
    const size_t number = std::ranges::find(fresh_, storage.get()) - fresh_.begin();
    if (number == fresh_.size()) {
      fresh_.push_back(storage.get());
      outcome_.fresh_.push_back(extent);
    }
    return FreshTensor{number, layout};
  }

  const Situation& before_;
  const cuda::Recorder& recorder_;
  StretchOutcome& outcome_;
  std::vector<Value> constants_;
  std::vector<Value> described_;
  std::vector<const Storage*> fresh_;
  size_t visits_ = 0;
};

std::optional<StretchOutcome> StretchOutcome::of(const StretchSurvey& survey,
                                                 const Situation& before, const FrameState& after,
                                                 const cuda::Recorder& recorder) {
  StretchOutcome outcome;
  Describer describer(survey, before, after, recorder, outcome);
  for (const Operand output : survey.outputs) {
    const std::optional<size_t> recipe = describer.describe(after.read(output));
    if (!recipe) return std::nullopt;
    outcome.outputs_.push_back(*recipe);
  }
  for (const uint32_t symbol : survey.output_symbols)
    outcome.symbols_.push_back(after.symbols[symbol]);
  return outcome;
}

void StretchOutcome::reproduce(const StretchSurvey& survey, const Situation& situation,
                               std::span<const Ref<Storage>> fresh, FrameState& frame) const {
  SmallVector<Value, 8> values;
  const Overloaded make = {
      [](const Value& fixed) { return fixed; },
      [&](const Given& given) { return situation.references()[given.reference]; },
      [&](const ViewOfBase& view) -> Value {
        return situation.base(view.base).relative_view(view.layout);
      },
      [](const ViewOfConstant& view) -> Value { return Tensor(view.storage, view.layout); },
      [&](const FreshTensor& tensor) -> Value {
        return Tensor(fresh[tensor.storage], tensor.layout);
      },
      [&](const Container& container) {
        std::vector<Value> items;
        items.reserve(container.items.size());
        for (const size_t item : container.items) items.push_back(values[item]);
        return container.is_list ? Value::list(std::move(items)) : Value::tuple(std::move(items));
      }};
  for (const Recipe& recipe : recipes_) values.push_back(std::visit(make, recipe));

  for (const Operand operand : survey.cleared) frame.registers[operand] = {};
  for (size_t index = 0; index < outputs_.size(); ++index)
    frame.registers[survey.outputs[index]] = values[outputs_[index]];
  for (size_t index = 0; index < symbols_.size(); ++index)
    frame.symbols[survey.output_symbols[index]] = symbols_[index];
}

}  // namespace relight
