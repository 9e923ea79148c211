#pragma once

// Copies and conversions of tensors. They work on a GPU too, and leave their results on their
// operands' device.

#include "runtime/value.h"

namespace relight {

/// Writes `from`, broadcast and converted, over `to`. If the two overlap, every element is read
/// before any is written.
void copy_elements(const Tensor& to, const Tensor& from);

/// The tensor itself if it is contiguous, and otherwise a contiguous copy.
Tensor contiguous(const Tensor& tensor);

/// A dense copy that keeps the order of strides.
Tensor clone(const Tensor& tensor);

/// The tensor itself if it has this dtype, and otherwise a contiguous converted copy.
Tensor converted(const Tensor& tensor, DType dtype);

/// The only element, as a bool, an int or a float. Fails on any other number of elements.
Value item(const Tensor& tensor);

/// A tensor of rank 0 on the host that holds a bool, an int or a float in its `number_dtype`.
Tensor number_tensor(const Value& number);

/// Writes a bool, an int or a float, converted, over every element.
void fill_with_number(const Tensor& tensor, const Value& number);

}  // namespace relight
