#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <unordered_map>

#include "compiler/cache/kernel_cache.h"
#include "compiler/kernel/kernel.h"

namespace relight {

class CodeLoader;

/// Compiles kernels for the host's processor. No code outlives the compiler.
/// One thread uses it at a time.
class CpuCompiler {
 public:
  /// Cheap: LLVM's code generator starts at the first kernel that the cache lacks.
  explicit CpuCompiler(KernelCache cache = {});
  ~CpuCompiler();

  /// Equal kernels are compiled once.
  std::shared_ptr<const KernelFunction> compile(const Kernel& kernel);
  /// Frees the code of the kernels that nobody holds any more.
  void unload_unused();
  size_t compiled_count() const { return functions_.size(); }

  /// The optimized LLVM IR, and the machine code as text.
  std::string llvm_ir(const Kernel& kernel);
  std::string assembly(const Kernel& kernel);

 private:
  class Generator;
  Generator& generator();

  KernelCache cache_;
  std::unique_ptr<Generator> generator_;
  std::unique_ptr<CodeLoader> loader_;
  std::unordered_map<std::string, std::shared_ptr<const KernelFunction>> functions_;
};

}  // namespace relight
