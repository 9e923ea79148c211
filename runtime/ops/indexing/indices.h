#pragma once

// What every operator that takes a tensor of indices demands of it.

#include "runtime/operator/operator.h"
#include "runtime/support/error.h"
#include "runtime/tensor.h"

namespace relight {

inline constexpr Traits checks_elements = {.checks_elements = true};

inline void check_index_dtype(DType dtype) {
  check(dtype == DType::int64 || dtype == DType::int32,
        "tensors used as indices must be int64 or int32, not {}", dtype_name(dtype));
}

/// The message for a bad index.
std::string out_of_bounds(int64_t index, int64_t size);

inline void check_index(int64_t index, int64_t least, int64_t size) {
  if (index < least || index >= size) [[unlikely]]
    throw Error(out_of_bounds(index, size));
}

/// Fails on the first element of `index` that is not from `least` up to, but without, `size`. The
/// tensor may be on a GPU.
void check_indices(const Tensor& index, int64_t least, int64_t size);

/// `index` as int64, if all its elements are from 0 up to, but without, `size`. What is expanded
/// stays so, and is checked once.
Tensor checked_positions(const Tensor& index, int64_t size);

}  // namespace relight
