#pragma once

#include <cstddef>
#include <string>

namespace fake_cuda {

/// What the FAKE_CUDA_* variables say.
struct Settings {
  /// 0 or 1.
  int device_count = 1;
  /// Ten times the major number, plus the minor.
  int capability = 80;
  /// In bytes.
  size_t memory = size_t{4} << 30;
  std::string ptx_directory;

  static Settings from_environment();
};

}  // namespace fake_cuda
