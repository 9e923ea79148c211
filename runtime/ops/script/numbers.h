#pragma once

// What the families of operators on Python's numbers share.

#include <cstdint>

#include "runtime/value.h"

namespace relight {

/// Drops the fraction. Fails on NaN and on what no int can hold.
int64_t truncate_to_int(double number);

/// Python's `int()` of a bool, an int or a float.
int64_t to_int(const Value& number);

/// The signs of `a` and `b` are ignored.
int64_t greatest_common_divisor(int64_t a, int64_t b);

}  // namespace relight
