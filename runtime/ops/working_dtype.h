#pragma once

// A kernel that computes need be compiled for only three types, if it converts its operands.

#include <cstdint>

#include "runtime/dtype.h"

namespace relight {

/// Whichever of int64, float32 and float64 holds every value of `dtype`.
constexpr DType working_dtype(DType dtype) {
  return is_floating(dtype) ? widened(dtype) : DType::int64;
}

/// Calls the visitor as `visit_dtype` does, with the element type of the `working_dtype`.
template <class Visitor>
decltype(auto) visit_working_dtype(DType dtype, Visitor&& visitor) {
  if (dtype == DType::float64) return visitor.template operator()<double>();
  if (is_floating(dtype)) return visitor.template operator()<float>();
  return visitor.template operator()<int64_t>();
}

}  // namespace relight
