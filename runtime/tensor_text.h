#pragma once

#include <string>

#include "runtime/tensor.h"

namespace relight {

/// The tensor as libtorch prints it, and so as `str` and `print` do in TorchScript.
std::string tensor_text(const Tensor& tensor);

}  // namespace relight
