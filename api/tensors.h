#pragma once

#include <relight/relight.h>

#include "runtime/tensor.h"

namespace relight::api {

Device device_from_code(relight_device code);

/// As `relight_wrap` makes it.
relight_value* wrap(const relight_tensor& memory, void (*release)(void*), void* context);

/// Points into the tensor.
relight_tensor describe(const Tensor& tensor);

}  // namespace relight::api
