#pragma once

#include <filesystem>

#include "runtime/tensor.h"

namespace relight {

/// Reads what `numpy.save` writes. An array in Fortran order keeps its strides.
Tensor load_npy(const std::filesystem::path& path);

}  // namespace relight
