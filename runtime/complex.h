#pragma once

// Complex tensors as pairs of real ones. These work on a GPU too.

#include "runtime/tensor.h"

namespace relight {

/// The real view of a complex tensor, with a last dimension of size 2 for the parts.
Tensor as_pairs(const Tensor& complex);

/// Views of a complex tensor.
Tensor real_part(const Tensor& complex);
Tensor imaginary_part(const Tensor& complex);

/// A contiguous tensor of the complex `dtype`, with the broadcast sizes of its two parts.
Tensor from_parts(DType dtype, const Tensor& real, const Tensor& imaginary);

}  // namespace relight
