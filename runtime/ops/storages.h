#pragma once

// Helpers for the operators that reach beyond a tensor's elements, into the rest of its storage.

#include "runtime/tensor.h"

namespace relight {

/// A vector that is long enough to be viewed with this layout.
Tensor zeros_behind(const Layout& layout, cuda::Stream* stream);

/// A vector over all of a tensor's storage.
Tensor whole_storage(const Tensor& self);

/// Gives the tensor these sizes and strides at its own offset. A storage that is too short grows,
/// for all its views, and goes on with zeros.
void resize_to(const Tensor& self, Layout layout);

}  // namespace relight
