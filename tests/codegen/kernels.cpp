#include "tests/codegen/kernels.h"

#include <algorithm>
#include <utility>

namespace relight {
namespace {

Formula one_step(Primitive primitive, const std::vector<DType>& operands, DType result) {
  Formula formula;
  Step step = {primitive, result};
  for (uint32_t number = 0; number < operands.size(); ++number) {
    formula.steps.push_back({Primitive::input, operands[number], {}, number});
    step.operands.at(number) = number;
  }
  formula.outputs.push_back(formula.steps.size());
  formula.steps.push_back(step);
  return formula;
}

bool is_narrow_float(DType dtype) { return widened(dtype) != dtype; }

bool is_single_cast(DType from, DType to) {
  if (from == to) return false;
  if (is_narrow_float(from)) return to == DType::float32;
  if (is_narrow_float(to)) return from == DType::float32;
  return !is_floating(from) || category(to) != Category::integer || item_size(to) >= 4;
}

bool is_input(const Step& step) { return step.primitive == Primitive::input; }

}  // namespace

std::vector<Formula> formulas_of(Primitive primitive) {
  const auto [name, arity, kind] = info(primitive);
  std::vector<Formula> formulas;
  for (const DType dtype : all_dtypes) {
    if (kind == PrimitiveKind::cast) {
      for (const DType to : all_dtypes) {
        if (is_single_cast(dtype, to)) formulas.push_back(one_step(primitive, {dtype}, to));
      }
    } else if (accepts(kind, dtype)) {
      std::vector<DType> operands(arity, dtype);
      if (kind == PrimitiveKind::select) operands[0] = DType::boolean;
      const DType result = kind == PrimitiveKind::comparison ? DType::boolean : dtype;
      formulas.push_back(one_step(primitive, operands, result));
    }
  }
  return formulas;
}

std::vector<Primitive> all_primitives() {
  std::vector<Primitive> primitives;
  for (int code = 0; code <= static_cast<int>(Primitive::nextafter); ++code) {
    const auto primitive = static_cast<Primitive>(code);
    if (info(primitive).kind != PrimitiveKind::leaf) primitives.push_back(primitive);
  }
  return primitives;
}

PlainNest PlainNest::dense(Formula body, int64_t extent) {
  const size_t accesses = std::ranges::count_if(body.steps, is_input) + body.outputs.size();
  return {std::move(body), {extent}, std::vector<Strides>(accesses, {1})};
}

PlainLaunch::PlainLaunch(const PlainNest& nest) : slots(nest.strides.size()) {
  const auto indices = [&](const std::vector<int64_t>& values, bool in_slots) {
    std::vector<Index> result;
    for (const int64_t value : values) {
      result.push_back({in_slots ? std::ssize(slots) : value, in_slots});
      if (in_slots) slots.push_back({.integer = value});
    }
    return result;
  };
  const auto access = [&](uint32_t slot, DType dtype) {
    const PlainNest::Strides& strides = nest.strides.at(slot);
    if (strides.empty()) return Access{slot, dtype, true, std::vector<Index>(nest.extents.size())};
    return Access{slot, dtype, false, indices(strides, nest.strides_in_slots)};
  };

  kernel.body = nest.body;
  kernel.axes = indices(nest.extents, nest.extents_in_slots);
  kernel.inputs.resize(nest.strides.size() - nest.body.outputs.size());
  for (const Step& step : nest.body.steps) {
    if (is_input(step)) kernel.inputs.at(step.immediate) = access(step.immediate, step.dtype);
  }
  for (uint32_t slot = kernel.inputs.size(); const uint32_t step : nest.body.outputs) {
    kernel.outputs.push_back(access(slot++, nest.body.steps[step].dtype));
  }
  kernel.slot_count = slots.size();
}

}  // namespace relight
