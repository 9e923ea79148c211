// Python's operators on bools, ints and floats. Those on ints alone are queries, so that the
// optimizer can follow them through symbolic sizes.

#include "runtime/ops/script/numbers.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "runtime/operator/define.h"
#include "runtime/ops/script/families.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

bool is_float(const Value& number) { return number.is(Value::Tag::floating); }

/// Defines an operator by a lambda on one or two `Number`s, which the bytecode calls directly. The
/// lambda captures nothing. If it is a template over `Size`, the operator is a query.
template <class Number, class Operation>
Operator direct(std::string_view schema, Operation operation, Traits traits = never_fails) {
  Operator result;
  if constexpr (requires { &Operation::template operator()<SymInt>; }) {
    result = query(schema, operation, traits);
  } else {
    result = opaque(schema, operation, traits);
  }
  if (result.schema.results.size() != 1) return result;
  result.run_on_numbers = [](Value& answer, const Value& a, const Value& b) {
    constexpr binding::As<Number> type;
    if constexpr (std::is_invocable_v<Operation, Number, Number>) {
      answer = binding::to_value(Operation()(binding::read(a, type), binding::read(b, type)));
    } else {
      answer = Operation()(binding::read(a, type));
    }
  };
  return result;
}

/// The overloads of `name` for two numbers of which one at least is a float.
template <class OnFloats>
void define_on_floats(Registry& registry, std::string_view name, std::string_view result,
                      OnFloats on_floats, Traits traits = never_fails) {
  for (const std::string_view overload :
       {"float(float a, float b)", "int_float(int a, float b)", "float_int(float a, int b)"}) {
    registry.add(
        direct<double>(fmt::format("{}.{} -> {}", name, overload, result), on_floats, traits));
  }
}

/// Every overload of an operator that gives an int for two ints, and otherwise a float.
template <class OnInts, class OnFloats>
void define_binary(Registry& registry, std::string_view name, OnInts on_ints, OnFloats on_floats,
                   Traits on_ints_traits = never_fails) {
  registry.add(
      direct<int64_t>(fmt::format("{}.int(int a, int b) -> int", name), on_ints, on_ints_traits));
  define_on_floats(registry, name, "float", on_floats);
  const auto on_either = [=](const Value& a, const Value& b) -> Value {
    if (is_float(a) || is_float(b)) return on_floats(a.to_double(), b.to_double());
    return on_ints(to_int(a), to_int(b));
  };
  registry.add(
      opaque(fmt::format("{}(Scalar a, Scalar b) -> Scalar", name), on_either, on_ints_traits));
}

template <class Compare>
void define_comparison(Registry& registry, std::string_view name, Compare compare) {
  const auto on_ints = []<class Size>(const Size& a, const Size& b) { return Compare()(a, b); };
  const auto on_floats = [](double a, double b) { return Compare()(a, b); };
  const auto on_either = [=](const Value& a, const Value& b) {
    return is_float(a) || is_float(b) ? compare(a.to_double(), b.to_double())
                                      : compare(to_int(a), to_int(b));
  };
  registry.add(direct<int64_t>(fmt::format("{}.int(int a, int b) -> bool", name), on_ints));
  define_on_floats(registry, name, "bool", on_floats);
  registry.add(opaque(fmt::format("{}(Scalar a, Scalar b) -> bool", name), on_either, never_fails));
}

template <class Size>
Size nonzero_divisor(const Size& divisor) {
  check(divisor != 0, "ZeroDivisionError: integer division or modulo by zero");
  return divisor;
}

void define_sums_and_products(Registry& registry) {
  define_binary(
      registry, "aten::add",
      []<class Size>(const Size& a, const Size& b) { return wrapping_add(a, b); },
      [](double a, double b) { return a + b; });
  define_binary(
      registry, "aten::sub",
      []<class Size>(const Size& a, const Size& b) { return wrapping_sub(a, b); },
      [](double a, double b) { return a - b; });
  define_binary(
      registry, "aten::mul",
      []<class Size>(const Size& a, const Size& b) { return wrapping_mul(a, b); },
      [](double a, double b) { return a * b; });
  define_binary(
      registry, "prim::min",
      []<class Size>(const Size& a, const Size& b) {
        return provably_at_most(a, b) || a < b ? a : b;
      },
      [](double a, double b) { return a < b ? a : b; });
  define_binary(
      registry, "prim::max",
      []<class Size>(const Size& a, const Size& b) {
        return provably_at_most(b, a) || a > b ? a : b;
      },
      [](double a, double b) { return a > b ? a : b; });
}

void define_quotients(Registry& registry) {
  define_binary(
      registry, "aten::floordiv",
      []<class Size>(const Size& a, const Size& b) { return floor_div(a, nonzero_divisor(b)); },
      [](double a, double b) { return std::floor(a / b); }, {});
  define_binary(
      registry, "aten::remainder",
      []<class Size>(const Size& a, const Size& b) { return floor_mod(a, nonzero_divisor(b)); },
      [](double a, double b) { return std::fmod(b + std::fmod(a, b), b); }, {});
  registry.add(opaque(
      "aten::__round_to_zero_floordiv.int(int a, int b) -> int",
      [](int64_t a, int64_t b) { return nonzero_divisor(b) == -1 ? wrapping_sub(0, a) : a / b; }));

  constexpr auto divide = [](double a, double b) { return a / b; };
  for (const std::string_view overload :
       {".int(int a, int b)", ".float(float a, float b)", "(Scalar a, Scalar b)"}) {
    registry.add(direct<double>(fmt::format("aten::div{} -> float", overload), divide));
  }

  registry.add(composite("aten::divmod.int(int x, int y) -> (int, int)", "return x // y, x % y"));
  define_on_floats(registry, "aten::divmod", "(float, float)",
                   [](double a, double b) {
                     check(b != 0, "ZeroDivisionError: float divmod()");
                     const double quotient = std::floor(a / b);
                     return std::tuple(quotient, a - quotient * b);
                   },
                   {});
}

/// Every overload of an operator that keeps the type of its one number.
template <class OnInt, class OnFloat>
void define_unary(Registry& registry, std::string_view name, OnInt on_int, OnFloat on_float) {
  const auto on_either = [=](const Value& a) {
    return is_float(a) ? Value(on_float(a.as_float())) : Value(on_int(to_int(a)));
  };
  registry.add(direct<int64_t>(fmt::format("{}.int(int a) -> int", name), on_int));
  registry.add(direct<double>(fmt::format("{}.float(float a) -> float", name), on_float));
  registry.add(opaque(fmt::format("{}.Scalar(Scalar a) -> Scalar", name), on_either, never_fails));
}

void define_signs(Registry& registry) {
  define_unary(
      registry, "aten::neg", []<class Size>(const Size& a) { return wrapping_sub(Size(0), a); },
      [](double a) { return -a; });
  define_unary(
      registry, "prim::abs",
      []<class Size>(const Size& a) { return a < 0 ? wrapping_sub(Size(0), a) : a; },
      [](double a) { return std::abs(a); });
  registry.add(composite("prim::abs(Tensor x) -> Tensor", "return torch.abs(x)"));
}

void define_comparisons(Registry& registry) {
  define_comparison(registry, "aten::eq", std::equal_to());
  define_comparison(registry, "aten::ne", std::not_equal_to());
  define_comparison(registry, "aten::lt", std::less());
  define_comparison(registry, "aten::le", std::less_equal());
  define_comparison(registry, "aten::gt", std::greater());
  define_comparison(registry, "aten::ge", std::greater_equal());
}

template <class Combine>
void define_bitwise(Registry& registry, std::string_view name) {
  registry.add(direct<bool>(fmt::format("{}.bool(bool a, bool b) -> bool", name),
                            [](bool a, bool b) { return Combine()(a, b) != 0; }));
  registry.add(direct<int64_t>(fmt::format("{}.int(int a, int b) -> int", name),
                               [](int64_t a, int64_t b) { return Combine()(a, b); }));
}

int64_t shift_count(int64_t count) {
  check(count >= 0, "negative shift count");
  return count;
}

void define_bits(Registry& registry) {
  define_bitwise<std::bit_and<>>(registry, "aten::__and__");
  define_bitwise<std::bit_or<>>(registry, "aten::__or__");
  define_bitwise<std::bit_xor<>>(registry, "aten::__xor__");
  registry.add(direct<bool>("aten::__not__(bool self) -> bool", [](bool a) { return !a; }));
  registry.add(opaque(
      "aten::eq.bool(bool a, bool b) -> bool", [](bool a, bool b) { return a == b; }, never_fails));
  registry.add(opaque(
      "aten::ne.bool(bool a, bool b) -> bool", [](bool a, bool b) { return a != b; }, never_fails));
  registry.add(opaque("aten::__lshift__.int(int a, int b) -> int",
                      [](int64_t a, int64_t b) { return shift_count(b) < 64 ? a << b : 0; }));
  registry.add(opaque("aten::__rshift__.int(int a, int b) -> int", [](int64_t a, int64_t b) {
    return a >> std::min<int64_t>(shift_count(b), 63);
  }));
}

void define_casts(Registry& registry) {
  constexpr auto tensor_to_int = [](const Tensor& a) { return to_int(item(a)); };
  constexpr auto tensor_to_float = [](const Tensor& a) { return item(a).to_double(); };
  registry.add(opaque("aten::Int.Tensor(Tensor a) -> int", tensor_to_int));
  registry.add(opaque("aten::Float.Tensor(Tensor a) -> float", tensor_to_float));
  registry.add(opaque("aten::IntImplicit(Tensor a) -> int",
                      [](const Tensor& a) { return item(a).as_int(); }));
  registry.add(opaque("aten::FloatImplicit(Tensor a) -> float", tensor_to_float));
  registry.add(opaque("aten::Bool.Tensor(Tensor a) -> bool", [](const Tensor& a) {
    check(a.numel() == 1, "Boolean value of Tensor with {} values is ambiguous", a.numel());
    return item(a).to_double() != 0;
  }));

  constexpr auto number_to_int = [](const Value& a) { return to_int(a); };
  constexpr auto number_to_float = [](double a) { return a; };
  registry.add(opaque("aten::Int.bool(bool a) -> int", number_to_int, never_fails));
  registry.add(opaque("aten::Int.float(float a) -> int", number_to_int));
  registry.add(opaque("aten::Int.Scalar(Scalar a) -> int", number_to_int));
  registry.add(opaque("aten::Float.bool(bool a) -> float", number_to_float, never_fails));
  registry.add(direct<double>("aten::Float.int(int a) -> float", number_to_float));
  registry.add(opaque("aten::Float.Scalar(Scalar a) -> float", number_to_float, never_fails));
  registry.add(query(
      "aten::Bool.int(int a) -> bool", []<class Size>(const Size& a) { return a != 0; },
      never_fails));
  registry.add(
      opaque("aten::Bool.float(float a) -> bool", [](double a) { return a != 0; }, never_fails));
}

void define_loop_ranges(Registry& registry) {
  registry.add(query("aten::__range_length(int lo, int hi, int step) -> int",
                     []<class Size>(const Size& start, const Size& end, const Size& step) {
                       return range_length(start, end, step);
                     }));
  registry.add(query(
      "aten::__derive_index(int index, int start, int step) -> int",
      []<class Size>(const Size& index, const Size& start, const Size& step) {
        return wrapping_add(start, wrapping_mul(index, step));
      },
      never_fails));
}

}  // namespace

int64_t truncate_to_int(double number) {
  check(number >= -0x1p63 && number < 0x1p63, "cannot convert float {} to integer", number);
  return static_cast<int64_t>(number);
}

int64_t to_int(const Value& number) {
  if (is_float(number)) return truncate_to_int(number.as_float());
  return number.is(Value::Tag::boolean) ? int64_t{number.as_bool()} : number.as_int();
}

void define_numbers(Registry& registry) {
  define_sums_and_products(registry);
  define_quotients(registry);
  define_signs(registry);
  define_comparisons(registry);
  define_bits(registry);
  define_casts(registry);
  define_loop_ranges(registry);
}

}  // namespace relight
