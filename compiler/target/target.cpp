#include "compiler/target/target.h"

#include <fmt/core.h>

#include "runtime/formula/math_library.h"
#include "runtime/support/host_vectors.h"
#include "runtime/support/usable_cores.h"

namespace relight {

Target Target::host(int threads) {
  return {.vector_bytes = host_vector_bytes(),
          .vector_registers = host_vector_registers(),
          .has_fused_multiply_add = uses_fused_multiply_add(),
          .byte_products = host_byte_products(),
          .threads = threads > 0 ? threads : usable_cores()};
}

Target Target::gpu() { return {.device = Device::cuda}; }

Target Target::avx2(int threads) {
  return {.triple = "x86_64-unknown-linux-gnu",
          .processor = "x86-64-v3",
          .vector_bytes = 32,
          .vector_registers = 16,
          .byte_products = ByteProducts::saturating,
          .threads = threads};
}

Target Target::avx512(int threads) {
  return {.triple = "x86_64-unknown-linux-gnu",
          .processor = "x86-64-v4",
          .features = "+avx512vnni",
          .vector_bytes = 64,
          .vector_registers = 32,
          .byte_products = ByteProducts::exact,
          .threads = threads};
}

Target Target::neon(int threads) {
  return {.triple = "aarch64-unknown-linux-gnu",
          .processor = "generic",
          .vector_bytes = 16,
          .vector_registers = 32,
          .threads = threads};
}

Target Target::emulated_by_host() const {
  Target emulated = host(threads);
  emulated.vector_bytes = vector_bytes;
  emulated.vector_registers = vector_registers;
  emulated.byte_products = byte_products;
  emulated.is_emulated = true;
  return emulated;
}

std::string Target::key() const {
  return fmt::format("{} {} {} vectors={}x{} fma={} bytes={} emulated={}\n", triple, processor,
                     features, vector_registers, vector_bytes, has_fused_multiply_add,
                     static_cast<int>(byte_products), is_emulated);
}

}  // namespace relight
