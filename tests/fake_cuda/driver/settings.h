#pragma once

#include <cstddef>
#include <string>

namespace fake_cuda {

/// What the FAKE_CUDA_* variables say.
struct Settings {
  static constexpr int most_devices = 2;

  int device_count = most_devices;
  /// Ten times the major number, plus the minor.
  int capability = 80;
  /// In bytes.
  size_t memory = size_t{4} << 30;
  std::string ptx_directory;
  /// Whether kernels and products are counted, but do not run.
  bool stubs_launches = false;

  static Settings from_environment();
};

}  // namespace fake_cuda
