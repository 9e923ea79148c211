#include "compiler/frontend/conversion.h"

#include <algorithm>

#include "compiler/frontend/typing.h"

namespace relight::frontend {
namespace {

using Kind = Conversion::Kind;

constexpr int loose_fit = 1;
constexpr int lossless = 100;
/// Reads a tensor's element, or may truncate.
constexpr int lossy = 10'000;

std::optional<Conversion> find_scalar(const Type& given, const TypePtr& wanted) {
  const bool is_tensor = given.is(Type::Kind::tensor);
  const bool is_any_number = is_tensor || given.is(Type::Kind::number);
  switch (wanted->kind()) {
    case Type::Kind::number:
      if (is_tensor) return Conversion{Kind::to_number, lossy};
      break;
    case Type::Kind::floating:
      if (given.is(Type::Kind::integer)) return Conversion{Kind::to_float, lossless};
      if (is_any_number) return Conversion{Kind::to_float, lossy + lossless};
      break;
    case Type::Kind::integer:
      if (is_any_number) return Conversion{Kind::to_int, lossy + 2 * lossless};
      break;
    case Type::Kind::device:
      if (given.is(Type::Kind::string)) return Conversion{Kind::to_device, lossless};
      break;
    default:
      break;
  }
  return std::nullopt;
}

std::optional<Conversion> find_list(const Var* value, const TypePtr& wanted) {
  const std::vector<TypePtr>& given = value->type->elements();
  const TypePtr& element = wanted->elements()[0];
  const bool elements_fit = std::ranges::all_of(
      given, [&](const TypePtr& type) { return type->is_subtype_of(*element); });
  if (value->type->is(Type::Kind::tuple) && elements_fit) {
    return Conversion{Kind::tuple_to_list, loose_fit, element};
  }
  if (!value->type->is(Type::Kind::list)) return std::nullopt;
  if (elements_fit) return Conversion{Kind::keep, loose_fit};
  const Node* maker = value->node();
  if (maker->is(NodeKind::make_list) && maker->inputs().empty() && value->uses().empty()) {
    return Conversion{Kind::retype, loose_fit, wanted};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Conversion> Conversion::find(const Var* value, const TypePtr& wanted) {
  const Type& given = *value->type;
  if (given.is_subtype_of(*wanted)) {
    const auto is_alike = [&](const TypePtr& type) { return type->kind() == given.kind(); };
    const bool is_perfect = is_alike(wanted) || std::ranges::any_of(alternatives(wanted), is_alike);
    return Conversion{Kind::keep, is_perfect ? 0 : loose_fit};
  }
  std::optional<Conversion> best;
  for (const TypePtr& type : alternatives(wanted)) {
    auto found = type->is(Type::Kind::list) ? find_list(value, type) : find_scalar(given, type);
    if (found && (!best || found->cost < best->cost)) best = std::move(found);
  }
  return best;
}

Var* Conversion::apply(Emitter& emit, Var* value) const {
  const bool is_tensor = value->type->is(Type::Kind::tensor);
  switch (kind) {
    case Kind::keep:
      break;
    case Kind::retype:
      return emit.cast(value, target);
    case Kind::tuple_to_list:
      return emit.list(emit.items(value), target);
    case Kind::to_number:
      return emit.call("aten::ScalarImplicit", {value});
    case Kind::to_float:
      return emit.call(is_tensor ? "aten::FloatImplicit" : "aten::Float", {value});
    case Kind::to_int:
      return emit.call(is_tensor ? "aten::IntImplicit" : "aten::Int", {value});
    case Kind::to_device:
      return emit.call("aten::device", {value});
  }
  return value;
}

Var* convert(Emitter& emit, Var* value, const TypePtr& wanted, std::string_view role) {
  const std::optional<Conversion> conversion = Conversion::find(value, wanted);
  if (!conversion) emit.fail("{} must be {}, but is {}", role, wanted->str(), value->type->str());
  return conversion->apply(emit, value);
}

}  // namespace relight::frontend
