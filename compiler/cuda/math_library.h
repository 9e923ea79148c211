// The functions of the C library that a GPU's kernels call.
#pragma once

#include <filesystem>
#include <optional>

namespace llvm {
class Module;
}

namespace relight {

/// NVIDIA's `libdevice.10.bc`, from a toolkit or from the Python packages that come with PyTorch.
std::optional<std::filesystem::path> find_libdevice();

/// Defines all the functions that the module calls. The sine and the cosine of a float32 are
/// relight's own. Any other needs libdevice, and fails with `MissingLibdevice` without it.
void define_math_library(llvm::Module& module);

}  // namespace relight
