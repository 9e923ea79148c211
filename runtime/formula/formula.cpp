#include "runtime/formula/formula.h"

#include <iterator>
#include <span>

#include <fmt/core.h>

namespace relight {
namespace {

constexpr PrimitiveInfo primitives[] = {
    {"input", 0, PrimitiveKind::leaf},          {"constant", 0, PrimitiveKind::leaf},
    {"cast", 1, PrimitiveKind::cast},           {"select", 3, PrimitiveKind::select},
    {"add", 2, PrimitiveKind::arithmetic},      {"subtract", 2, PrimitiveKind::arithmetic},
    {"multiply", 2, PrimitiveKind::arithmetic}, {"divide", 2, PrimitiveKind::arithmetic},
    {"negate", 1, PrimitiveKind::arithmetic},   {"absolute", 1, PrimitiveKind::arithmetic},
    {"minimum", 2, PrimitiveKind::arithmetic},  {"maximum", 2, PrimitiveKind::arithmetic},
    {"equal", 2, PrimitiveKind::comparison},    {"not_equal", 2, PrimitiveKind::comparison},
    {"less", 2, PrimitiveKind::comparison},     {"less_equal", 2, PrimitiveKind::comparison},
    {"bit_and", 2, PrimitiveKind::bitwise},     {"bit_or", 2, PrimitiveKind::bitwise},
    {"bit_xor", 2, PrimitiveKind::bitwise},     {"remainder", 2, PrimitiveKind::integer},
    {"shift_left", 2, PrimitiveKind::integer},  {"shift_right", 2, PrimitiveKind::integer},
    {"sqrt", 1, PrimitiveKind::floating},       {"floor", 1, PrimitiveKind::floating},
    {"ceil", 1, PrimitiveKind::floating},       {"truncate", 1, PrimitiveKind::floating},
    {"round", 1, PrimitiveKind::floating},      {"copy_sign", 2, PrimitiveKind::floating},
    {"exp", 1, PrimitiveKind::elementary},      {"expm1", 1, PrimitiveKind::elementary},
    {"log", 1, PrimitiveKind::elementary},      {"tanh", 1, PrimitiveKind::elementary},
    {"erf", 1, PrimitiveKind::elementary},      {"sin", 1, PrimitiveKind::elementary},
    {"cos", 1, PrimitiveKind::elementary},      {"exp2", 1, PrimitiveKind::library},
    {"log2", 1, PrimitiveKind::library},        {"log10", 1, PrimitiveKind::library},
    {"log1p", 1, PrimitiveKind::library},       {"tan", 1, PrimitiveKind::library},
    {"asin", 1, PrimitiveKind::library},        {"acos", 1, PrimitiveKind::library},
    {"atan", 1, PrimitiveKind::library},        {"sinh", 1, PrimitiveKind::library},
    {"cosh", 1, PrimitiveKind::library},        {"asinh", 1, PrimitiveKind::library},
    {"acosh", 1, PrimitiveKind::library},       {"atanh", 1, PrimitiveKind::library},
    {"erfc", 1, PrimitiveKind::library},        {"pow", 2, PrimitiveKind::library},
    {"atan2", 2, PrimitiveKind::library},       {"fmod", 2, PrimitiveKind::library},
    {"hypot", 2, PrimitiveKind::library},       {"nextafter", 2, PrimitiveKind::library},
};
static_assert(std::size(primitives) == static_cast<size_t>(Primitive::nextafter) + 1);

std::string step_list(std::span<const uint32_t> steps) {
  std::string text;
  for (const uint32_t step : steps) text += fmt::format("{}%{}", text.empty() ? "" : ", ", step);
  return text;
}

std::string operands_text(const Step& step) {
  if (step.primitive == Primitive::input) return std::to_string(step.immediate);
  if (step.primitive == Primitive::constant) return fmt::format("{:#x}", step.immediate);
  return step_list(std::span(step.operands).first(info(step.primitive).arity));
}

}  // namespace

bool accepts(PrimitiveKind kind, DType dtype) {
  if (widened(dtype) != dtype) return false;
  switch (kind) {
    case PrimitiveKind::select:
      return true;
    case PrimitiveKind::arithmetic:
    case PrimitiveKind::comparison:
      return dtype != DType::boolean;
    case PrimitiveKind::bitwise:
      return !is_floating(dtype);
    case PrimitiveKind::integer:
      return category(dtype) == Category::integer;
    default:
      return is_floating(dtype);
  }
}

const PrimitiveInfo& info(Primitive primitive) {
  return primitives[static_cast<size_t>(primitive)];
}

std::string Formula::str() const {
  std::string text;
  for (size_t index = 0; const Step& step : steps) {
    text += fmt::format("%{} : {} = {}({})\n", index++, dtype_name(step.dtype),
                        info(step.primitive).name, operands_text(step));
  }
  return text + fmt::format("return ({})\n", step_list(outputs));
}

std::string Formula::on_one_line() const {
  std::string text;
  for (const char letter : str()) text += letter == '\n' ? "; " : std::string(1, letter);
  return text.substr(0, text.size() - 2);
}

}  // namespace relight
