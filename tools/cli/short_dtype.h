#pragma once

#include <string>

#include <fmt/core.h>

#include "runtime/dtype.h"

namespace relight {

/// The `f32` of `f32[1,512]`, as the command reads and prints it.
inline std::string short_dtype_name(DType dtype) {
  if (dtype == DType::boolean) return "bool";
  if (dtype == DType::bfloat16) return "bf16";
  return fmt::format("{}{}", dtype_name(dtype).front(), 8 * item_size(dtype));
}

}  // namespace relight
