#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <unordered_map>

#include "compiler/cache/kernel_cache.h"
#include "compiler/cpu/code_loader.h"
#include "compiler/kernel/kernel.h"
#include "compiler/region/region.h"
#include "compiler/target/target.h"

namespace relight {

/// The machine code of one kernel or region, before it is linked.
struct ObjectFile {
  std::string function_name() const { return "relight_kernel_" + digest; }

  /// The digest of the text that it was made from.
  std::string digest;
  std::string bytes;
};

/// Compiles kernels and regions for a processor. No code outlives the compiler.
/// One thread uses it at a time.
class CpuCompiler {
 public:
  /// This is cheap: LLVM's code generator starts at the first kernel that the cache lacks.
  explicit CpuCompiler(Target target = Target::host(), KernelCache cache = {});
  ~CpuCompiler();

  /// Loads code for a target that the host can run. Equal kernels are compiled once.
  std::shared_ptr<const KernelFunction> compile(const Kernel& kernel);
  std::shared_ptr<const RegionFunction> compile(const Region& region);
  /// Frees the code of the kernels that nobody holds any more.
  void unload_unused();
  size_t compiled_count() const { return functions_.size(); }

  ObjectFile object_file(const Kernel& kernel);
  ObjectFile object_file(const Region& region);
  /// The optimized LLVM IR, and the machine code as text.
  std::string llvm_ir(const Kernel& kernel);
  std::string assembly(const Kernel& kernel);

 private:
  class Generator;
  struct Loaded {
    LoadedFunction function;
    /// What `compile` gives out for it.
    std::shared_ptr<const void> handle;
  };

  template <class Source>
  ObjectFile object_file(const Source& source, const std::string& text);
  template <class Function, class Source>
  std::shared_ptr<const Function> load(const Source& source, std::string text,
                                       std::string_view description);
  Generator& generator();
  const Target& named_target();

  Target target_;
  KernelCache cache_;
  std::unique_ptr<Generator> generator_;
  std::unique_ptr<CodeLoader> loader_;
  std::unordered_map<std::string, Loaded> functions_;
};

}  // namespace relight
