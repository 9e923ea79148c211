#pragma once

#include <optional>
#include <string_view>

#include "tests/fake_cuda/ptx/lanes.h"

namespace fake_cuda {

struct Type {
  enum class Kind { predicate, untyped, unsigned_integer, signed_integer, ieee_float, brain_float };

  Kind kind;
  /// Of one element, in bits.
  unsigned width;
  /// Whether a register holds two elements, as with f16x2.
  bool is_pair = false;

  /// From a name without its dot.
  static std::optional<Type> named(std::string_view name);

  bool is_float() const { return kind == Kind::ieee_float || kind == Kind::brain_float; }
  bool is_small_float() const { return is_float() && width == 16; }
  bool is_signed() const { return kind == Kind::signed_integer; }
  unsigned bytes() const { return is_pair ? width / 4 : width / 8; }

  Bits mask() const { return ~Bits{0} >> (64 - width); }
  Bits sign_bit() const { return Bits{is_signed()} << (width - 1); }
  /// Counts up from the least integer of the type, so that ranks compare as the integers do.
  Bits rank(Bits value) const { return (value & mask()) ^ sign_bit(); }
  /// Extends an integer to 64 bits.
  Bits extend(Bits value) const { return rank(value) - sign_bit(); }
};

}  // namespace fake_cuda
