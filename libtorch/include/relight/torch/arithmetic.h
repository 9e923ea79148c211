#pragma once

// C++'s operators on tensors.

#include <relight/torch/tensor.h>

namespace at {
inline namespace on_relight {

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are operators and names.
#define RELIGHT_BINARY(symbol, method, reversed)                                          \
  inline Tensor operator symbol(const Tensor& x, const Tensor& y) { return x.method(y); } \
  inline Tensor operator symbol(const Tensor& x, const Scalar& y) { return x.method(y); } \
  inline Tensor operator symbol(const Scalar& x, const Tensor& y) { return reversed; }

#define RELIGHT_ARITHMETIC(symbol, method, reversed)                                               \
  RELIGHT_BINARY(symbol, method, reversed)                                                         \
  inline Tensor& operator symbol##=(const Tensor & x, const Tensor & y) { return x.method##_(y); } \
  inline Tensor& operator symbol##=(const Tensor & x, const Scalar & y) { return x.method##_(y); }
// NOLINTEND(bugprone-macro-parentheses)

// Unlike Python, libtorch gives a number on the left of `-`, `/` and `%` the tensor's dtype.
RELIGHT_ARITHMETIC(+, add, y.add(x))
RELIGHT_ARITHMETIC(-, sub, full_like(y, x).sub_(y))
RELIGHT_ARITHMETIC(*, mul, y.mul(x))
RELIGHT_ARITHMETIC(/, div, full_like(y, x).div_(y))
RELIGHT_ARITHMETIC(&, bitwise_and, y.bitwise_and(x))
RELIGHT_ARITHMETIC(|, bitwise_or, y.bitwise_or(x))
RELIGHT_ARITHMETIC(^, bitwise_xor, y.bitwise_xor(x))
RELIGHT_BINARY(%, remainder, full_like(y, x).remainder_(y))
RELIGHT_BINARY(<, lt, y.gt(x))
RELIGHT_BINARY(<=, le, y.ge(x))
RELIGHT_BINARY(>, gt, y.lt(x))
RELIGHT_BINARY(>=, ge, y.le(x))
RELIGHT_BINARY(==, eq, y.eq(x))
RELIGHT_BINARY(!=, ne, y.ne(x))
#undef RELIGHT_ARITHMETIC
#undef RELIGHT_BINARY

inline Tensor operator-(const Tensor& x) { return x.neg(); }
inline Tensor operator~(const Tensor& x) { return x.bitwise_not(); }

}  // namespace on_relight
}  // namespace at
