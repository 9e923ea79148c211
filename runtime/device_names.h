#pragma once

#include <string_view>

#include "runtime/tensor.h"

namespace relight {

/// The device with a name such as `cpu` or `cuda:1`. No tensor is ever on PyTorch's other kinds of
/// device, such as `mps`, but a program may hold and compare those, so they are numbered after
/// relight's own.
Device device_named(std::string_view name);

/// The name without an index, such as `cuda`.
std::string_view device_type_name(Device device);

}  // namespace relight
