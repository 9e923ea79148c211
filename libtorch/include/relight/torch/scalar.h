#pragma once

#include <cmath>
#include <limits>
#include <type_traits>
#include <variant>

#include <relight/torch/dtypes.h>

namespace c10 {
inline namespace on_relight {

/// A bool, an integer or a float.
class Scalar {
 public:
  Scalar() = default;
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Scalar(Number number) {
    if constexpr (std::is_same_v<Number, bool>) {
      number_ = number;
    } else if constexpr (std::is_integral_v<Number>) {
      TORCH_CHECK(std::is_signed_v<Number> || static_cast<int64_t>(number) >= 0,
                  "relight has no integers above 2^63");
      number_ = static_cast<int64_t>(number);
    } else {
      number_ = static_cast<double>(number);
    }
  }
  Scalar(Half number) : Scalar(static_cast<float>(number)) {}
  Scalar(BFloat16 number) : Scalar(static_cast<float>(number)) {}

  bool isBoolean() const { return std::holds_alternative<bool>(number_); }
  bool isFloatingPoint() const { return std::holds_alternative<double>(number_); }
  bool isIntegral(bool includes_bool) const {
    return isBoolean() ? includes_bool : !isFloatingPoint();
  }
  ScalarType type() const { return isBoolean() ? kBool : isFloatingPoint() ? kDouble : kLong; }

  /// Throws if the number does not fit.
  template <class T>
  T to() const {
    return std::visit(
        [](auto number) {
          TORCH_CHECK(fits<T>(number), "value cannot be converted without overflow");
          return static_cast<T>(number);
        },
        number_);
  }
  bool toBool() const { return to<bool>(); }
  uint8_t toByte() const { return to<uint8_t>(); }
  int16_t toShort() const { return to<int16_t>(); }
  int toInt() const { return to<int>(); }
  int64_t toLong() const { return to<int64_t>(); }
  float toFloat() const { return to<float>(); }
  double toDouble() const { return to<double>(); }

  relight::Value value() const {
    return std::visit([](auto number) { return relight::Value(number); }, number_);
  }
  static Scalar of(const relight::Value& value) {
    if (value.kind() == relight::Kind::boolean) return value.as_bool();
    return value.kind() == relight::Kind::integer ? Scalar(value.as_int()) : value.as_float();
  }

  friend std::ostream& operator<<(std::ostream& out, const Scalar& scalar) {
    if (scalar.isBoolean()) return out << (scalar.toBool() ? "true" : "false");
    return scalar.isFloatingPoint() ? out << scalar.toDouble() : out << scalar.toLong();
  }

 private:
  template <class T, class Number>
  static bool fits(Number number) {
    using Limits = std::numeric_limits<T>;
    const auto exact = static_cast<long double>(number);
    if constexpr (std::is_same_v<T, bool> || !std::is_arithmetic_v<T>) {
      return true;
    } else if constexpr (std::is_unsigned_v<T> && std::is_integral_v<Number>) {
      // A negative integer wraps around, as in `uint8_t(-1)`.
      return std::abs(exact) <= Limits::max();
    } else {
      return (Limits::has_infinity && !std::isfinite(exact)) ||
             (exact >= Limits::lowest() && exact <= Limits::max());
    }
  }

  std::variant<int64_t, bool, double> number_;
};

}  // namespace on_relight
}  // namespace c10
