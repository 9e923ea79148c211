#pragma once

#include <filesystem>
#include <string_view>

#include "runtime/tensor.h"

namespace relight {

/// Reads what `numpy.save` writes. An array in Fortran order keeps its strides.
Tensor load_npy(const std::filesystem::path& path);
/// Reads an array as `load_npy` does, from a file's contents.
Tensor parse_npy(std::string_view bytes);

}  // namespace relight
