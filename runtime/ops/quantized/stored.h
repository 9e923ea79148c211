#pragma once

// A quantized tensor as a file has it. It keeps its integers until a layer is packed from it.

#include <optional>

#include "runtime/tensor.h"

namespace relight {

/// An element stands for `(level - zero) * scale`.
struct Quantization {
  /// Both are float32, with one element or with one for each index along `dim`.
  Tensor scales;
  Tensor zeros;
  int64_t dim = 0;
  /// With 4, each byte along the last dimension has two levels, the first in its lower half.
  int bits = 8;
};

/// The same integers, in a storage that remembers what they stand for.
Tensor with_quantization(const Tensor& levels, Quantization quantization);

/// Gives null for any other tensor.
const Quantization* quantization_of(const Tensor& tensor);

/// The integers of such a tensor, in the storage that they came in.
Tensor plain_levels(const Tensor& tensor);

/// The float32 numbers that it stands for. A tensor of floats stands for itself.
Tensor real_numbers(const Tensor& tensor);

}  // namespace relight
