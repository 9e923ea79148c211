#pragma once

// Tensors on their way between the host and a GPU. A null stream stands for the host.

#include "runtime/value.h"

namespace relight {

/// The tensor itself if it is on the host, and otherwise a copy there with the same strides.
Tensor to_host(const Tensor& tensor);

/// Likewise for a tensor or a list of them. Any other value stays as it is.
Value to_host(const Value& value);

/// Overwrites a tensor on a GPU with its `to_host`, which has been written since.
void write_back(const Tensor& tensor, const Tensor& host_copy);

/// Moves the storage of each tensor that the value holds, so that views stay views. No other thread
/// is using them.
void move_tensors(const Value& value, cuda::Stream* stream);

}  // namespace relight
