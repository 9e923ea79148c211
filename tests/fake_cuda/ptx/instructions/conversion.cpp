#include <algorithm>
#include <cmath>
#include <utility>

#include "tests/fake_cuda/ptx/instructions/families.h"
#include "tests/fake_cuda/ptx/instructions/floats.h"

namespace fake_cuda {
namespace {

// An integer result is extended, since its register may be wider than its type.

Bits least_of(Type type) { return type.extend(type.sign_bit()); }
Bits greatest_of(Type type) { return type.mask() ^ type.sign_bit(); }

Operation between_integers(Type to, Type from, bool saturates) {
  if (!saturates) return [=](Bits value) { return to.extend(from.extend(value)); };
  return [=](Bits value) {
    value = from.extend(value);
    if ((value & from.sign_bit()) == 0) return std::min(value, greatest_of(to));
    return to.is_signed() ? std::max(value, least_of(to)) : 0;
  };
}

/// From a whole number in a double. Clamps.
Operation to_integer(Type to, Type from) {
  const bool is_wide = to.width == 64 || from.width == 64;
  const Bits for_nan = is_wide ? to.extend(Bits{1} << (to.width - 1)) : 0;
  const double end = std::ldexp(1, to.width - to.is_signed());
  return [=](double value) -> Bits {
    if (std::isnan(value)) return for_nan;
    if (value >= end) return greatest_of(to);
    if (value <= (to.is_signed() ? -end : 0)) return least_of(to);
    return value < 0 ? static_cast<int64_t>(value) : static_cast<Bits>(value);
  };
}

std::optional<Operation> take_whole_rounding(Statement& statement) {
  if (statement.take("rni")) return [](double value) { return std::nearbyint(value); };
  if (statement.take("rzi")) return [](double value) { return std::trunc(value); };
  if (statement.take("rmi")) return [](double value) { return std::floor(value); };
  if (statement.take("rpi")) return [](double value) { return std::ceil(value); };
  return std::nullopt;
}

/// A double that narrows to `to.type` as the integer itself would.
Register from_integer(Statement& statement, const FloatMode& to, Type from, Register source) {
  if (from.width < 64) {
    return statement.derive(
        [from](Bits value) {
          return static_cast<double>(static_cast<int64_t>(from.extend(value)));
        },
        {source});
  }
  const Register upper = statement.derive(
      [half = Type{from.kind, 32}](Bits value) {
        return static_cast<double>(static_cast<int64_t>(half.extend(value >> 32))) * 0x1p32;
      },
      {source});
  // Bits that a double would round away only matter to a narrower type by being there at all.
  const Register lower = statement.derive(
      [narrows = to.type.width < 64](uint32_t value, double above) -> double {
        const bool is_inexact = narrows && std::abs(above) >= 0x1p53 && (value & 0xfff) != 0;
        return is_inexact ? (value & ~0xfffU) | 0x800 : value;
      },
      {source, upper});
  return statement.derive(rounded([](double a, double b) { return a + b; }, to.rounding),
                          {upper, lower});
}

/// Every conversion with a float on either side goes through a double.
class FloatConversion {
 public:
  FloatConversion(Statement& statement, Type to, Type from)
      : statement_(statement),
        to_(FloatMode::take(statement, to)),
        from_{.type = from, .flushes = to_.flushes && from.width == 32},
        whole_rounding_(take_whole_rounding(statement)) {
    to_.flushes = to_.flushes && to.width == 32;
    if (!to.is_float() && !whole_rounding_) statement.refuse("expected a modifier such as .rzi");
  }

  void assign(Register result, Register source) {
    Register value =
        from_.type.is_float()
            ? statement_.derive(widening(from_.type), {read_float(statement_, from_, source)})
            : from_integer(statement_, to_, from_.type, source);
    if (whole_rounding_) value = statement_.derive(*whole_rounding_, {value});
    if (!to_.type.is_float()) {
      return statement_.assign(result, to_integer(to_.type, from_.type), {value});
    }
    statement_.assign(result, rounded(narrowing(to_.type), to_.rounding), {value});
    finish_float(statement_, to_, result);
  }

 private:
  Statement& statement_;
  FloatMode to_;
  FloatMode from_;
  std::optional<Operation> whole_rounding_;
};

}  // namespace

bool decode_conversion(Statement& statement) {
  if (statement.name() != "cvt") return false;
  const Type to = statement.take_type();
  const Type from = statement.take_type();
  if (!to.is_float() && !from.is_float()) {
    statement.compute(between_integers(to, from, statement.take("sat")));
    return true;
  }

  FloatConversion conversion(statement, to, from);
  const Register result = statement.destination();
  if (to.is_pair) {
    const Register upper = statement.temporary();
    const Register lower = statement.temporary();
    conversion.assign(upper, statement.source());
    conversion.assign(lower, statement.source());
    assign_pair(statement, result, lower, upper);
  } else {
    conversion.assign(result, statement.source());
  }
  return true;
}

}  // namespace fake_cuda
