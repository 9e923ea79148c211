#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "compiler/kernel/kernel.h"

namespace relight {

/// Compiles kernels for the host's processor. The code lives as long as the compiler does.
/// One thread uses it at a time.
class CpuCompiler {
 public:
  /// Cheap: LLVM starts at the first compilation.
  CpuCompiler();
  ~CpuCompiler();

  /// Equal kernels are compiled once.
  KernelFunction compile(const Kernel& kernel);
  size_t compiled_count() const;

  /// The optimized LLVM IR, and the machine code as text.
  std::string llvm_ir(const Kernel& kernel);
  std::string assembly(const Kernel& kernel);

 private:
  class Jit;
  Jit& jit();

  std::unique_ptr<Jit> jit_;
};

}  // namespace relight
