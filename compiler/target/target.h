#pragma once

#include <string>

#include "runtime/device.h"
#include "runtime/support/host_vectors.h"

namespace relight {

/// The machine that code is optimized, scheduled and compiled for. Nothing in the compiler asks the
/// host instead, so any machine can work out the schedules of any other.
struct Target {
  /// The processor that runs this. With `threads` at 0, kernels use each usable core.
  static Target host(int threads = 0);
  /// A GPU. Its kernels are PTX, which the driver compiles for the card.
  static Target gpu();
  static Target of(Device device, int threads = 0) {
    return device == Device::cuda ? gpu() : host(threads);
  }

  // These are typical processors with each kind of vectors.
  static Target avx2(int threads);
  static Target avx512(int threads);
  static Target neon(int threads);
  static Target neon_with_dot_products(int threads);

  bool is_cpu() const { return device == Device::cpu; }
  /// How many elements of this many bytes a vector register holds.
  int64_t lanes(int64_t item_bytes) const { return vector_bytes / item_bytes; }
  /// The same schedules, but in machine code that the host can run.
  Target emulated_by_host() const;
  /// Tells targets apart whose code for one kernel may differ.
  std::string key() const;

  Device device = Device::cpu;
  /// LLVM's names for the processor. They are empty for an x86 host, since finding them takes time
  /// that only a compilation should spend.
  std::string triple;
  std::string processor;
  std::string features;

  int vector_bytes = 0;
  int vector_registers = 0;
  bool has_fused_multiply_add = true;
  ByteProducts byte_products = ByteProducts::none;
  /// Whether the code must do without the instructions that only this processor has.
  bool is_emulated = false;
  /// Whether a GPU's own kernels multiply 16-bit floats on its tensor cores.
  bool uses_tensor_cores = false;
  /// How many threads share a kernel.
  int threads = 1;
};

}  // namespace relight
