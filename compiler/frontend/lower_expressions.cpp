// Names, literals and operators.

#include <algorithm>
#include <array>
#include <limits>
#include <numbers>

#include "compiler/frontend/complex_numbers.h"
#include "compiler/frontend/conversion.h"
#include "compiler/frontend/lowering.h"
#include "compiler/frontend/typing.h"
#include "compiler/frontend/upgraders.h"

namespace relight::frontend {
namespace {

using Kind = Expression::Kind;

struct BinaryOperator {
  std::string_view symbol;
  std::string_view name;
  std::string_view method;
  /// What gives the same with the operands swapped, if anything does.
  std::string_view mirror;
};

constexpr auto binary_operators = std::to_array<BinaryOperator>({
    {"+", "aten::add", "__add__", "aten::add"},
    {"-", "aten::sub", "__sub__"},
    {"*", "aten::mul", "__mul__", "aten::mul"},
    {"/", "aten::div", "__truediv__"},
    {"//", "aten::floordiv", "__floordiv__"},
    {"%", "aten::remainder", "__mod__"},
    {"**", "aten::pow", "__pow__"},
    {"@", "aten::matmul", "__matmul__"},
    {"&", "aten::__and__", "__and__", "aten::__and__"},
    {"|", "aten::__or__", "__or__", "aten::__or__"},
    {"^", "aten::__xor__", "__xor__", "aten::__xor__"},
    {"<<", "aten::__lshift__", "__lshift__"},
    {">>", "aten::__rshift__", "__rshift__"},
    {"==", "aten::eq", "__eq__", "aten::eq"},
    {"!=", "aten::ne", "__ne__", "aten::ne"},
    {"<", "aten::lt", "__lt__", "aten::gt"},
    {">", "aten::gt", "__gt__", "aten::lt"},
    {"<=", "aten::le", "__le__", "aten::ge"},
    {">=", "aten::ge", "__ge__", "aten::le"},
    {"in", "aten::__contains__", "__contains__"},
});

std::optional<Value> named_constant(std::string_view path) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  static constexpr auto reals =
      std::to_array<std::pair<std::string_view, double>>({{"pi", std::numbers::pi},
                                                          {"tau", 2 * std::numbers::pi},
                                                          {"e", std::numbers::e},
                                                          {"inf", infinity},
                                                          {"nan", nan}});
  // PyTorch's numbers for dtypes under their other names, layouts and memory formats.
  static constexpr auto codes =
      std::to_array<std::pair<std::string_view, int>>({{"short", 2},
                                                       {"int", 3},
                                                       {"long", 4},
                                                       {"half", 5},
                                                       {"float", 6},
                                                       {"double", 7},
                                                       {"cfloat", 9},
                                                       {"cdouble", 10},
                                                       {"qint8", 12},
                                                       {"quint8", 13},
                                                       {"qint32", 14},
                                                       {"strided", 0},
                                                       {"sparse_coo", 1},
                                                       {"contiguous_format", 0},
                                                       {"preserve_format", 1},
                                                       {"channels_last", 2},
                                                       {"channels_last_3d", 3}});
  const size_t dot = path.find('.');
  const std::string_view module = dot == std::string_view::npos ? "" : path.substr(0, dot);
  const std::string_view name = path.substr(dot + 1);
  for (const auto& [known, real] : reals) {
    const bool is_visible = module == "math" || module == "torch" || path == "inf" || path == "nan";
    if (name == known && is_visible) return real;
  }
  if (module != "torch") return std::nullopt;
  for (const auto& [known, code] : codes) {
    if (name == known) return code;
  }
  for (const DType dtype : storable_dtypes) {
    if (name == dtype_name(dtype)) return dtype;
  }
  return std::nullopt;
}

/// The one alternative of the hint that is of this kind, or null.
TypePtr hinted(const TypePtr& hint, Type::Kind kind) {
  TypePtr found;
  if (!hint) return nullptr;
  for (const TypePtr& type : alternatives(hint)) {
    if (type->is(kind) && std::exchange(found, type)) return nullptr;
  }
  return found;
}

}  // namespace

std::string in_place_method(std::string_view symbol) {
  const auto* op = std::ranges::find(binary_operators, symbol, &BinaryOperator::symbol);
  return op == binary_operators.end() ? "" : std::string(op->method).insert(2, "i");
}

Meaning Lowering::meaning(const Expression& expression, const TypePtr& hint) {
  if (expression.is(Kind::name)) {
    const Binding* binding = find(expression.text);
    if (binding == nullptr) return file_->expand(expression.text);
    if (!std::holds_alternative<std::monostate>(binding->meaning)) return binding->meaning;
  }
  const At at(*this, expression.offset);
  switch (expression.kind) {
    case Kind::name:
      emit_.fail("'{}' is not defined on every path to here", expression.text);
    case Kind::literal:
      if (expression.value.is(Value::Tag::boolean)) return emit_.truth(expression.value.as_bool());
      // Only an imaginary number is parsed to a pair.
      return emit_.constant(expression.value,
                            expression.value.is(Value::Tag::tuple) ? complex_type() : nullptr);
    case Kind::attribute:
      return member(meaning(expression[0]), expression.text);
    case Kind::call:
      return call(expression, hint);
    case Kind::subscript:
      return place(expression).read();
    case Kind::unary:
      return unary(expression);
    case Kind::binary: {
      if (expression.text == "is") return test(expression).value;
      Var* left = value(expression[0], hinted(hint, Type::Kind::list));
      return binary(expression.text, left, value(expression[1]));
    }
    case Kind::logical:
      return test(expression).value;
    case Kind::conditional:
      return choose(
          test(expression[0]), [&] { return value(expression[1], hint); },
          [&] { return value(expression[2], hint); });
    case Kind::tuple:
      return tuple(expression, hint);
    case Kind::list:
    case Kind::dict:
      return container(expression, hint);
    case Kind::comprehension:
      return comprehension(expression, hint);
    default:
      emit_.fail("expected a value");
  }
}

Var* Lowering::value(const Expression& expression, const TypePtr& hint) {
  const Meaning found = meaning(expression, hint);
  if (const auto* var = std::get_if<Var*>(&found)) return *var;
  const At at(*this, expression.offset);
  return as_value(found);
}

Var* Lowering::as_value(const Meaning& meaning) {
  if (const auto* var = std::get_if<Var*>(&meaning)) return *var;
  const auto* path = std::get_if<std::string>(&meaning);
  if (path == nullptr) emit_.fail("expected a value");
  if (Var* found = path_value(*path)) return found;
  if (path->find('.') == std::string::npos) emit_.fail("'{}' is not defined", *path);
  emit_.fail("'{}' is not a value", *path);
}

Var* Lowering::path_value(std::string_view path) {
  if (const Value* saved = definitions_.find_saved_constant(path)) return emit_.constant(*saved);
  if (Constant* global = definitions_.find_constant(path)) return constant(*global);
  std::optional<Value> named = named_constant(path);
  return named ? emit_.constant(std::move(*named)) : nullptr;
}

Var* Lowering::constant(Constant& definition) {
  Lowering elsewhere(definitions_, *definition.file, definition.expression->offset);
  const TypePtr declared = definition.annotation ? elsewhere.type(*definition.annotation) : nullptr;
  if (!definition.value)
    definition.value = elsewhere.default_value(*definition.expression, declared);
  return emit_.constant(*definition.value, definition.value->is_reference() ? declared : nullptr);
}

std::vector<Var*> Lowering::values(Expressions expressions, std::span<const TypePtr> hints) {
  std::vector<Var*> result;
  result.reserve(expressions.size());
  for (const Expression& expression : expressions) {
    if (!expression.is(Kind::starred)) {
      result.push_back(
          value(expression, hints.empty() ? nullptr : hints[result.size() % hints.size()]));
      continue;
    }
    Var* spread = value(expression[0]);
    if (!spread->type->is(Type::Kind::tuple)) emit_.fail("only a tuple can follow '*'");
    std::ranges::copy(emit_.items(spread), std::back_inserter(result));
  }
  return result;
}

Var* Lowering::tuple(const Expression& expression, const TypePtr& hint) {
  const TypePtr wanted = hinted(hint, Type::Kind::tuple);
  if (!wanted) return emit_.tuple(values(expression.operands));
  std::vector<Var*> items = values(expression.operands, wanted->elements());
  if (items.size() != wanted->elements().size()) return emit_.tuple(items);
  for (size_t i = 0; i < items.size(); ++i) {
    const std::optional<Conversion> conversion = Conversion::find(items[i], wanted->elements()[i]);
    if (conversion) items[i] = conversion->apply(emit_, items[i]);
  }
  return emit_.tuple(items);
}

Var* Lowering::container(const Expression& expression, const TypePtr& hint) {
  const bool is_list = expression.is(Kind::list);
  const TypePtr wanted = hinted(hint, is_list ? Type::Kind::list : Type::Kind::dict);
  // A dict's keys and values take turns, as its type's elements do.
  std::vector<TypePtr> types = wanted ? wanted->elements() : std::vector<TypePtr>(is_list ? 1 : 2);
  std::vector<Var*> items = values(expression.operands, types);
  if (!is_list && items.size() != expression.operands.size()) emit_.fail("expected a key");
  for (size_t i = 0; i < items.size(); ++i) {
    TypePtr& common = types[i % types.size()];
    if (wanted) {
      items[i] = convert(emit_, items[i], common, "an item");
    } else {
      common = common ? unify(common, items[i]->type) : items[i]->type;
    }
  }
  if (!types.back()) types = {is_list ? Type::tensor() : Type::string(), Type::tensor()};
  return is_list ? emit_.list(items, types[0]) : emit_.dict(items, types[0], types[1]);
}

Var* Lowering::unary(const Expression& expression) {
  if (expression.text == "not") return test(expression).value;
  Var* operand = value(expression[0]);
  const bool is_minus = expression.text == "-";
  if (expression.text == "+") return operand;
  if (operand->type->is(Type::Kind::object)) {
    return call_method(is_minus ? "__neg__" : "__invert__", {operand});
  }
  if (!is_minus && operand->type->is(Type::Kind::integer)) {
    return emit_.call("aten::sub", {emit_.constant(-1), operand});
  }
  return apply_operator(is_minus ? "aten::neg" : "aten::bitwise_not", {{operand}});
}

Var* Lowering::binary(std::string_view symbol, Var* left, Var* right) {
  const BinaryOperator& op = *std::ranges::find(binary_operators, symbol, &BinaryOperator::symbol);
  if (symbol == "in") std::swap(left, right);
  const bool is_tuple = right->type->is(Type::Kind::tuple) && !is_complex_number(right);
  if (left->type->is(Type::Kind::object)) return call_method(op.method, {left, right});
  if (symbol == "%" && left->type->is(Type::Kind::string)) {
    return apply_operator("aten::percentFormat", {{left, right}});
  }
  if (symbol == "+" && left->type->is(Type::Kind::tuple) && is_tuple) {
    std::vector<Var*> items = emit_.items(left);
    std::ranges::copy(emit_.items(right), std::back_inserter(items));
    return emit_.tuple(items);
  }
  return apply_operator(op.name, {{left, right}});
}

/// Calls an operator, or what TorchScript makes of it where it has no overload for these operands.
Var* Lowering::apply_operator(std::string_view name, const CallArguments& arguments) {
  if (Var* sorted = sort_objects(name, arguments)) return sorted;
  if (Var* result = try_complex_call(emit_, name, arguments)) return result;
  if (Var* result = emit_.try_call(upgraders(name, definitions_.format_version()), arguments))
    return result;
  if (arguments.positional.size() != 2 || !arguments.keywords.empty())
    return emit_.call(name, arguments);
  Var* left = arguments.positional[0];
  Var* right = arguments.positional[1];
  if (name == "aten::floordiv" && left->type->is(Type::Kind::tensor)) name = "aten::floor_divide";
  if (name == "aten::percentFormat" && right->type->is(Type::Kind::tuple)) {
    std::vector<Var*> spread = emit_.items(right);
    spread.insert(spread.begin(), left);
    return emit_.call(name, spread);
  }
  if (right->type->is(Type::Kind::none) && (name == "aten::__is__" || name == "aten::__isnot__")) {
    Var* is_none = instance_test({}, left, right->type).value;
    return name == "aten::__is__" ? is_none : emit_.call("aten::__not__", {is_none});
  }
  if (const Class* definition = class_of(left); definition != nullptr && definition->is_enum()) {
    return emit_.call(name, {attribute(left, "value"), attribute(right, "value")});
  }
  if (left->type->is_subtype_of(*Type::number()) && right->type->is(Type::Kind::tensor)) {
    if (name == "aten::sub")
      return emit_.call("aten::add", {emit_.call("aten::neg", {right}), left});
    if (name == "aten::div") {
      return emit_.call("aten::mul", {emit_.call("aten::reciprocal", {right}), left});
    }
    const auto* op = std::ranges::find(binary_operators, name, &BinaryOperator::name);
    if (op != binary_operators.end() && !op->mirror.empty())
      return emit_.call(op->mirror, {right, left});
  }
  return emit_.call(name, arguments);
}

}  // namespace relight::frontend
