#include "compiler/target/target.h"

#include <fmt/core.h>

#include "runtime/formula/math_library.h"
#include "runtime/support/host_vectors.h"
#include "runtime/support/usable_cores.h"

namespace relight {

Target Target::host(int threads) {
  if (threads <= 0) threads = usable_cores();
#ifdef __aarch64__
  // One chip may have several kinds of core, and its system may turn some of their features off. So
  // LLVM is not asked to recognize it.
  return host_byte_products() == ByteProducts::none ? neon(threads)
                                                    : neon_with_dot_products(threads);
#else
  return {.vector_bytes = host_vector_bytes(),
          .vector_registers = host_vector_registers(),
          .has_fused_multiply_add = uses_fused_multiply_add(),
          .byte_products = host_byte_products(),
          .threads = threads};
#endif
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

Target Target::neon_with_dot_products(int threads) {
  Target target = neon(threads);
  target.features = "+dotprod";
  target.byte_products = ByteProducts::both_signed;
  return target;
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
