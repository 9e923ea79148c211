#pragma once

// NumPy arrays and torch tensors, to and from relight's without a copy.

#include <nanobind/nanobind.h>
#include <relight/relight.hpp>

namespace relight::python {

namespace nb = nanobind;

/// Never imports torch: until something else has, nothing is a tensor of its.
bool is_torch_tensor(nb::handle object);

/// The stream to which this thread's calls of torch go now. torch has been imported.
void* current_torch_stream(int device);

/// The tensor's memory on a GPU is taken to be ordered by `cuda_stream`.
Tensor from_torch(nb::handle tensor, void* cuda_stream);
/// Takes any other array that has DLPack. On a GPU, its maker has `cuda_stream` wait for it.
Tensor from_array(nb::handle array, void* cuda_stream);

/// torch has no read-only tensors, so one of those is copied.
nb::object to_torch(const Tensor& tensor);
/// A tensor on the GPU is copied.
nb::object to_numpy(const Tensor& tensor);

}  // namespace relight::python
