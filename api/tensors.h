#pragma once

#include <relight/relight.h>

#include "runtime/tensor.h"

namespace relight::api {

Device device_from_code(relight_device code);

/// Makes a tensor over the host's memory, as `relight_wrap` does.
relight_value* wrap(const relight_tensor& memory, void (*release)(void*), void* context);

/// The description points into the tensor, which must outlive it.
relight_tensor describe(const Tensor& tensor);

}  // namespace relight::api
