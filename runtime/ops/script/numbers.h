#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "runtime/formula/expr.h"
#include "runtime/operator/define.h"
#include "runtime/value.h"

// What the families of operators on Python's numbers share.

namespace relight {

/// Drops the fraction. Fails on NaN and on what no int can hold.
int64_t truncate_to_int(double number);
Expr truncate_to_int(Expr number);

/// Python's `int()` of a bool, an int or a float.
int64_t to_int(const Value& number);

/// The signs of `a` and `b` are ignored.
int64_t greatest_common_divisor(int64_t a, int64_t b);

/// Applies an operation on one or two numbers. One that takes a single number gets `a`.
template <class Operation, class T>
auto apply_to(const T& a, const T& b) {
  if constexpr (std::is_invocable_v<Operation, T, T>) {
    return Operation()(a, b);
  } else {
    return Operation()(a);
  }
}

template <class Number, class Operation>
Expr trace_on(Expr a, Expr b) {
  const DType dtype = Value(Number()).number_dtype();
  return apply_to<Operation>(cast(a, dtype), cast(b, dtype));
}

/// Lets the bytecode call `Operation` directly, and machine code compute it as a formula.
template <class Number, class Operation>
Operator with_shortcuts(Operator op) {
  op.run_on_numbers = [](Value& answer, const Value& a, const Value& b) {
    constexpr binding::As<Number> type;
    answer = apply_to<Operation>(binding::read(a, type), binding::read(b, type));
  };
  op.arithmetic.formula = trace_on<Number, Operation>;
  return op;
}

/// Defines an operator by a lambda on one or two `Number`s. The lambda captures nothing, and is a
/// template that takes `Expr`s as well.
template <class Number, class Operation>
Operator on_numbers(std::string_view schema, Operation /*operation*/, Traits traits = never_fails) {
  if constexpr (std::is_invocable_v<Operation, Number, Number>) {
    constexpr auto kernel = [](Number a, Number b) { return Operation()(a, b); };
    return with_shortcuts<Number, Operation>(opaque(schema, kernel, traits));
  } else {
    constexpr auto kernel = [](Number a) { return Operation()(a); };
    return with_shortcuts<Number, Operation>(opaque(schema, kernel, traits));
  }
}

/// The same for a lambda on ints that takes `SymInt`s too, which makes the operator a query.
template <class Operation>
Operator on_sizes(std::string_view schema, Operation operation, Traits traits = never_fails) {
  return with_shortcuts<int64_t, Operation>(query(schema, operation, traits));
}

}  // namespace relight
