#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/dtype.h"

namespace relight {

/// The dtypes that an operator computes in.
enum class Domain : uint8_t {
  any,
  numeric,   ///< All but bool.
  integral,  ///< Bool and the integers.
  integer,
  floating,
  to_floating,  ///< Any, with bool and the integers taken as float32.
};

/// Fails where the domain lacks the dtype, and otherwise gives the one to compute in.
DType admit(Domain domain, DType dtype, std::string_view operator_name);

}  // namespace relight
