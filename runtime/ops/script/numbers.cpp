// Python's operators on bools, ints and floats. Those on ints alone are queries, so that the
// optimizer can follow them through symbolic sizes.

#include "runtime/ops/script/numbers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "runtime/operator/define.h"
#include "runtime/ops/script/families.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

bool is_float(const Value& number) { return number.is(Value::Tag::floating); }

// With these overloads, one lambda serves numbers, symbolic sizes and formulas.

using std::abs;
using std::floor;
using std::fmod;

Expr fmod(Expr a, Expr b) { return a % b; }
Expr wrapping_add(Expr a, Expr b) { return a + b; }
Expr wrapping_sub(Expr a, Expr b) { return a - b; }
Expr wrapping_mul(Expr a, ExprOrLiteral b) { return a * b; }
using relight::wrapping_add;
using relight::wrapping_mul;
using relight::wrapping_sub;

template <class Number>
Number where(bool condition, const Number& a, const Number& b) {
  return condition ? a : b;
}
using relight::where;

void demand(bool condition, std::string_view message) { check(condition, "{}", message); }
void demand(Expr condition, std::string_view /*message*/) { condition.builder().demand(condition); }

/// Whether `a < b`, or else either where they are equal, which a proof settles more often.
template <class Integer>
auto comes_first(const Integer& a, const Integer& b) {
  if constexpr (std::is_same_v<Integer, SymInt>) {
    if (provably_at_most(a, b)) return true;
  }
  return a < b;
}

/// The overloads for two numbers of which one at least is a float.
constexpr std::array float_overloads = {"float(float a, float b)", "int_float(int a, float b)",
                                        "float_int(float a, int b)"};

template <class OnFloats>
void define_on_floats(Registry& registry, std::string_view name, std::string_view result,
                      OnFloats on_floats) {
  for (const std::string_view overload : float_overloads)
    registry.add(on_numbers<double>(fmt::format("{}.{} -> {}", name, overload, result), on_floats));
}

/// An operator on `Scalar`s, which machine code can compute wherever their types are known.
template <class OnInts, class OnFloats, class Kernel>
Operator on_scalars(std::string_view schema, Kernel kernel, Traits traits = never_fails) {
  Operator op = opaque(schema, kernel, traits);
  op.arithmetic.formula = [](Expr a, Expr b) {
    return is_floating(a.dtype()) || is_floating(b.dtype()) ? trace_on<double, OnFloats>(a, b)
                                                            : trace_on<int64_t, OnInts>(a, b);
  };
  return op;
}

/// Every overload of an operator that gives an int for two ints, and otherwise a float.
template <class OnInts, class OnFloats>
void define_binary(Registry& registry, std::string_view name, OnInts on_ints, OnFloats on_floats,
                   Traits on_ints_traits = never_fails) {
  registry.add(on_sizes(fmt::format("{}.int(int a, int b) -> int", name), on_ints, on_ints_traits));
  define_on_floats(registry, name, "float", on_floats);
  const auto on_either = [=](const Value& a, const Value& b) -> Value {
    if (is_float(a) || is_float(b)) return on_floats(a.to_double(), b.to_double());
    return on_ints(to_int(a), to_int(b));
  };
  registry.add(on_scalars<OnInts, OnFloats>(fmt::format("{}(Scalar a, Scalar b) -> Scalar", name),
                                            on_either, on_ints_traits));
}

template <class Compare>
void define_comparison(Registry& registry, std::string_view name, Compare compare) {
  const auto on_ints = []<class Size>(const Size& a, const Size& b) { return Compare()(a, b); };
  const auto on_floats = [](auto a, auto b) { return Compare()(a, b); };
  const auto on_either = [=](const Value& a, const Value& b) {
    return is_float(a) || is_float(b) ? compare(a.to_double(), b.to_double())
                                      : compare(to_int(a), to_int(b));
  };
  registry.add(on_sizes(fmt::format("{}.int(int a, int b) -> bool", name), on_ints));
  define_on_floats(registry, name, "bool", on_floats);
  registry.add(
      on_scalars<Compare, Compare>(fmt::format("{}(Scalar a, Scalar b) -> bool", name), on_either));
}

template <class Size>
Size nonzero_divisor(const Size& divisor) {
  demand(divisor != 0, "ZeroDivisionError: integer division or modulo by zero");
  return divisor;
}

void define_sums_and_products(Registry& registry) {
  define_binary(
      registry, "aten::add",
      []<class Size>(const Size& a, const Size& b) { return wrapping_add(a, b); },
      [](auto a, auto b) { return a + b; });
  define_binary(
      registry, "aten::sub",
      []<class Size>(const Size& a, const Size& b) { return wrapping_sub(a, b); },
      [](auto a, auto b) { return a - b; });
  define_binary(
      registry, "aten::mul",
      []<class Size>(const Size& a, const Size& b) { return wrapping_mul(a, b); },
      [](auto a, auto b) { return a * b; });
  define_binary(
      registry, "prim::min",
      []<class Size>(const Size& a, const Size& b) { return where(comes_first(a, b), a, b); },
      [](auto a, auto b) { return where(a < b, a, b); });
  define_binary(
      registry, "prim::max",
      []<class Size>(const Size& a, const Size& b) { return where(comes_first(b, a), a, b); },
      [](auto a, auto b) { return where(a > b, a, b); });
}

void define_quotients(Registry& registry) {
  define_binary(
      registry, "aten::floordiv",
      []<class Size>(const Size& a, const Size& b) { return floor_div(a, nonzero_divisor(b)); },
      [](auto a, auto b) { return floor(a / b); }, {});
  define_binary(
      registry, "aten::remainder",
      []<class Size>(const Size& a, const Size& b) { return floor_mod(a, nonzero_divisor(b)); },
      [](auto a, auto b) { return fmod(b + fmod(a, b), b); }, {});
  registry.add(opaque(
      "aten::__round_to_zero_floordiv.int(int a, int b) -> int",
      [](int64_t a, int64_t b) { return nonzero_divisor(b) == -1 ? wrapping_sub(0, a) : a / b; }));

  constexpr auto divide = [](auto a, auto b) { return a / b; };
  for (const std::string_view overload :
       {".int(int a, int b)", ".float(float a, float b)", "(Scalar a, Scalar b)"}) {
    registry.add(on_numbers<double>(fmt::format("aten::div{} -> float", overload), divide));
  }

  registry.add(composite("aten::divmod.int(int x, int y) -> (int, int)", "return x // y, x % y"));
  constexpr auto divide_whole = [](double a, double b) {
    check(b != 0, "ZeroDivisionError: float divmod()");
    const double quotient = std::floor(a / b);
    return std::tuple(quotient, a - quotient * b);
  };
  for (const std::string_view overload : float_overloads)
    registry.add(opaque(fmt::format("aten::divmod.{} -> (float, float)", overload), divide_whole));
}

/// Every overload of an operator that keeps the type of its one number.
template <class OnInt, class OnFloat>
void define_unary(Registry& registry, std::string_view name, OnInt on_int, OnFloat on_float) {
  const auto on_either = [=](const Value& a) {
    return is_float(a) ? Value(on_float(a.as_float())) : Value(on_int(to_int(a)));
  };
  registry.add(on_sizes(fmt::format("{}.int(int a) -> int", name), on_int));
  registry.add(on_numbers<double>(fmt::format("{}.float(float a) -> float", name), on_float));
  registry.add(
      on_scalars<OnInt, OnFloat>(fmt::format("{}.Scalar(Scalar a) -> Scalar", name), on_either));
}

void define_signs(Registry& registry) {
  define_unary(
      registry, "aten::neg", []<class Size>(const Size& a) { return wrapping_mul(a, -1); },
      [](auto a) { return -a; });
  define_unary(
      registry, "prim::abs",
      []<class Size>(const Size& a) { return where(a < 0, wrapping_mul(a, -1), a); },
      [](auto a) { return abs(a); });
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
  registry.add(on_numbers<bool>(fmt::format("{}.bool(bool a, bool b) -> bool", name),
                                [](auto a, auto b) { return Combine()(a, b) != 0; }));
  registry.add(on_numbers<int64_t>(fmt::format("{}.int(int a, int b) -> int", name),
                                   [](auto a, auto b) { return Combine()(a, b); }));
}

template <class Integer>
Integer shift_count(Integer count) {
  demand(count >= 0, "negative shift count");
  return count;
}

/// These shift as the primitives do, by any count that is not negative.
int64_t shifted_left(int64_t a, int64_t count) { return count < 64 ? a << count : 0; }
int64_t shifted_right(int64_t a, int64_t count) { return a >> std::min<int64_t>(count, 63); }
Expr shifted_left(Expr a, Expr count) { return a << count; }
Expr shifted_right(Expr a, Expr count) { return a >> count; }

void define_bits(Registry& registry) {
  define_bitwise<std::bit_and<>>(registry, "aten::__and__");
  define_bitwise<std::bit_or<>>(registry, "aten::__or__");
  define_bitwise<std::bit_xor<>>(registry, "aten::__xor__");
  registry.add(on_numbers<bool>("aten::__not__(bool self) -> bool", [](auto a) { return a == 0; }));
  registry.add(on_numbers<bool>("aten::eq.bool(bool a, bool b) -> bool",
                                [](auto a, auto b) { return a == b; }));
  registry.add(on_numbers<bool>("aten::ne.bool(bool a, bool b) -> bool",
                                [](auto a, auto b) { return a != b; }));
  registry.add(on_numbers<int64_t>("aten::__lshift__.int(int a, int b) -> int",
                                   [](auto a, auto b) { return shifted_left(a, shift_count(b)); },
                                   {}));
  registry.add(on_numbers<int64_t>("aten::__rshift__.int(int a, int b) -> int",
                                   [](auto a, auto b) { return shifted_right(a, shift_count(b)); },
                                   {}));
}

/// Each of these reads the element, and then converts it as it would any number.
void define_tensor_casts(Registry& registry) {
  registry.add(composite("aten::Int.Tensor(Tensor a) -> int", "return int(a.item())"));
  registry.add(composite("aten::Float.Tensor(Tensor a) -> float", "return float(a.item())"));
  registry.add(composite("aten::FloatImplicit(Tensor a) -> float", "return float(a.item())"));
  registry.add(opaque("aten::IntImplicit(Tensor a) -> int",
                      [](const Tensor& a) { return item(a).as_int(); }));
  registry.add(composite("aten::Bool.Tensor(Tensor a) -> bool", R"(
      if a.numel() != 1:
          raise RuntimeError("Boolean value of Tensor with {} values is ambiguous".format(a.numel()))
      return float(a.item()) != 0.
  )"));
}

void define_casts(Registry& registry) {
  constexpr auto unchanged = [](auto a) { return a; };
  constexpr auto to_integer = [](auto a) { return truncate_to_int(a); };
  registry.add(on_numbers<double>("aten::Int.bool(bool a) -> int", to_integer));
  registry.add(on_numbers<double>("aten::Int.float(float a) -> int", to_integer, {}));
  registry.add(on_scalars<decltype(unchanged), decltype(to_integer)>(
      "aten::Int.Scalar(Scalar a) -> int", [](const Value& a) { return to_int(a); }, {}));
  for (const std::string_view overload : {"bool(bool a)", "int(int a)", "Scalar(Scalar a)"})
    registry.add(on_numbers<double>(fmt::format("aten::Float.{} -> float", overload), unchanged));
  registry.add(
      on_sizes("aten::Bool.int(int a) -> bool", []<class Size>(const Size& a) { return a != 0; }));
  registry.add(
      on_numbers<double>("aten::Bool.float(float a) -> bool", [](auto a) { return a != 0; }));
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

Expr truncate_to_int(Expr number) {
  number.builder().demand((number >= -0x1p63) & (number < 0x1p63));
  return cast(number, DType::int64);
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
  define_tensor_casts(registry);
  define_casts(registry);
  define_loop_ranges(registry);
}

}  // namespace relight
