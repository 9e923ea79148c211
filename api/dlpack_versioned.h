#pragma once

// What DLPack has gained since version 0.6, which is the header that Debian 12 has.

#include <cstdint>

#include <dlpack/dlpack.h>

namespace relight::api {

/// The type code that later versions call `kDLBool`.
inline constexpr uint8_t dlpack_bool_code = 6;

/// Has the layout of `DLManagedTensorVersioned`.
struct VersionedTensor {
  static constexpr uint32_t known_major = 1;
  static constexpr uint64_t read_only_flag = 1;

  uint32_t major = known_major;
  uint32_t minor = 0;
  void* manager_ctx = nullptr;
  void (*deleter)(VersionedTensor*) = nullptr;
  uint64_t flags = 0;
  DLTensor dl_tensor = {.device = {kDLCPU, 0}};
};

}  // namespace relight::api
