#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "runtime/formula/formula.h"

namespace relight {

class FormulaBuilder;
class Value;

/// One element in a formula. Its dtype is known while the formula is recorded, so plain C++ may
/// branch on it.
class Expr {
 public:
  Expr(FormulaBuilder& builder, uint32_t step) : builder_(&builder), step_(step) {}

  DType dtype() const;
  FormulaBuilder& builder() const { return *builder_; }
  uint32_t step() const { return step_; }
  /// The element's bits, if it is a constant.
  std::optional<uint64_t> constant_bits() const;

 private:
  FormulaBuilder* builder_;
  uint32_t step_;
};

/// Records steps, each distinct one once. It folds only what leaves every result as it was.
class FormulaBuilder {
 public:
  Expr input(uint32_t number, DType dtype);
  /// A bool, an int or a float, with the dtype bool, int64 or float64.
  Expr constant(const Value& number);
  /// `dtype` is the result's, and the operands are as `Primitive` demands.
  Expr apply(Primitive primitive, DType dtype, std::initializer_list<Expr> operands);

  /// Notes a bool without which the results mean nothing, since an error is due instead.
  void demand(Expr condition) { demands_.push_back(condition); }
  /// Whether all holds that was demanded since this was last asked.
  Expr take_demands();

  /// Keeps only the steps that the outputs need. Inputs keep their numbers.
  Formula finish(std::span<const Expr> outputs) const;

 private:
  friend class Expr;

  Expr record(const Step& step);
  std::optional<Expr> fold(const Step& step);
  bool is_one(uint32_t step) const;

  std::vector<Step> steps_;
  std::vector<Expr> demands_;
  std::map<std::tuple<Primitive, DType, std::array<uint32_t, 3>, uint64_t>, uint32_t> recorded_;
};

/// Converts as PyTorch does, between any two dtypes.
Expr cast(Expr x, DType dtype);

/// A constant with the dtype of `like`.
Expr literal(Expr like, double value);

/// An operand beside which a plain number may stand, and take the other's dtype.
class ExprOrLiteral {
 public:
  ExprOrLiteral(Expr expr) : expr_(expr) {}
  ExprOrLiteral(double value) : literal_(value) {}

  Expr beside(const ExprOrLiteral& other) const {
    return expr_ ? *expr_ : literal(other.expr_.value(), literal_);
  }

 private:
  std::optional<Expr> expr_;
  double literal_ = 0;
};

// Each of these is its `Primitive`, and operands must have one dtype. Arithmetic and comparisons
// also take bools, as 0 and 1, and round a nonzero result to true.

Expr apply(Primitive primitive, Expr x);
Expr apply(Primitive primitive, ExprOrLiteral a, ExprOrLiteral b);
Expr where(Expr condition, ExprOrLiteral a, ExprOrLiteral b);

inline Expr operator-(Expr x) { return apply(Primitive::negate, x); }
inline Expr operator+(ExprOrLiteral a, ExprOrLiteral b) { return apply(Primitive::add, a, b); }
inline Expr operator-(ExprOrLiteral a, ExprOrLiteral b) { return apply(Primitive::subtract, a, b); }
inline Expr operator*(ExprOrLiteral a, ExprOrLiteral b) { return apply(Primitive::multiply, a, b); }
inline Expr operator/(ExprOrLiteral a, ExprOrLiteral b) { return apply(Primitive::divide, a, b); }
/// Has the sign of `a`, for integers and floats alike.
Expr operator%(Expr a, Expr b);
/// These divide integers as Python does. The quotient is 0 for a divisor of 0.
Expr floor_div(Expr a, Expr b);
Expr floor_mod(Expr a, Expr b);

inline Expr operator==(ExprOrLiteral a, ExprOrLiteral b) { return apply(Primitive::equal, a, b); }
inline Expr operator!=(ExprOrLiteral a, ExprOrLiteral b) {
  return apply(Primitive::not_equal, a, b);
}
inline Expr operator<(ExprOrLiteral a, ExprOrLiteral b) { return apply(Primitive::less, a, b); }
inline Expr operator<=(ExprOrLiteral a, ExprOrLiteral b) {
  return apply(Primitive::less_equal, a, b);
}
inline Expr operator>(ExprOrLiteral a, ExprOrLiteral b) { return b < a; }
inline Expr operator>=(ExprOrLiteral a, ExprOrLiteral b) { return b <= a; }

inline Expr operator&(ExprOrLiteral a, ExprOrLiteral b) { return apply(Primitive::bit_and, a, b); }
inline Expr operator|(ExprOrLiteral a, ExprOrLiteral b) { return apply(Primitive::bit_or, a, b); }
inline Expr operator^(ExprOrLiteral a, ExprOrLiteral b) { return apply(Primitive::bit_xor, a, b); }
inline Expr operator~(Expr x) { return x ^ -1; }
inline Expr operator<<(Expr a, ExprOrLiteral b) { return apply(Primitive::shift_left, a, b); }
inline Expr operator>>(Expr a, ExprOrLiteral b) { return apply(Primitive::shift_right, a, b); }

/// A constant is cheaper as the first operand, which alone is tested for NaN.
inline Expr minimum(ExprOrLiteral a, ExprOrLiteral b) { return apply(Primitive::minimum, a, b); }
inline Expr maximum(ExprOrLiteral a, ExprOrLiteral b) { return apply(Primitive::maximum, a, b); }
inline Expr copy_sign(ExprOrLiteral a, Expr b) { return apply(Primitive::copy_sign, a, b); }
inline Expr pow(ExprOrLiteral a, ExprOrLiteral b) { return apply(Primitive::pow, a, b); }

inline Expr abs(Expr x) { return apply(Primitive::absolute, x); }
inline Expr sqrt(Expr x) { return apply(Primitive::sqrt, x); }
inline Expr exp(Expr x) { return apply(Primitive::exp, x); }
inline Expr expm1(Expr x) { return apply(Primitive::expm1, x); }
inline Expr log(Expr x) { return apply(Primitive::log, x); }
inline Expr tanh(Expr x) { return apply(Primitive::tanh, x); }
inline Expr erf(Expr x) { return apply(Primitive::erf, x); }
inline Expr sin(Expr x) { return apply(Primitive::sin, x); }
inline Expr cos(Expr x) { return apply(Primitive::cos, x); }

// These leave an integer as it is.
Expr floor(Expr x);
Expr ceil(Expr x);
Expr trunc(Expr x);
Expr round(Expr x);

// These are made of several primitives, and the tests take any dtype.
Expr is_nan(Expr x);
Expr is_infinite(Expr x);
Expr log1p(Expr x);
inline Expr square(Expr x) { return x * x; }
inline Expr sigmoid(Expr x) { return 1 / (1 + exp(-x)); }
/// Where the bounds cross, `high` wins.
inline Expr clamp(Expr x, ExprOrLiteral low, ExprOrLiteral high) {
  return minimum(high, maximum(low, x));
}

}  // namespace relight
