#include "compiler/cuda/ptx.h"

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>

#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>

#include "compiler/cuda/entries.h"
#include "compiler/cuda/grid.h"
#include "compiler/cuda/math_library.h"
#include "compiler/llvm/code_unit.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

constexpr const char* triple = "nvptx64-nvidia-cuda";
/// A device runs the PTX of any architecture up to its own.
constexpr std::array architectures = {90, 89, 86, 80, 75};
/// More parameters than usual need PTX 8.1, and so a newer driver.
constexpr size_t most_parameters = 32760 / sizeof(Slot);
/// Vectors are there for their loads and stores. The rest is better optimized lane by lane.
constexpr std::string_view pipeline = "function(scalarizer),default<O2>";

size_t parameter_count(const Kernel& kernel) {
  return kernel.slot_count + (kernel.splits_loops ? split_parameters : 0);
}

const char* ptx_version(std::span<const Kernel> kernels) {
  size_t count = 0;
  for (const Kernel& kernel : kernels) count = std::max(count, parameter_count(kernel));
  check(count <= most_parameters, "a CUDA kernel takes at most {} arguments, and this one needs {}",
        most_parameters, count);
  return count <= usual_gpu_parameters ? "+ptx78" : "+ptx81";
}

std::unique_ptr<llvm::TargetMachine> make_machine(int compute_capability, const char* version) {
  const auto* architecture = std::ranges::find_if(
      architectures, [&](int candidate) { return candidate <= compute_capability; });
  check(architecture != architectures.end(),
        "CUDA kernels need compute capability {} or higher, not {}", architectures.back(),
        compute_capability);

  start_llvm();
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr) throw std::logic_error(error);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, "sm_" + std::to_string(*architecture), version, options, llvm::Reloc::Static));
}

}  // namespace

std::string emit_ptx(const GpuProgram& program, int compute_capability) {
  const std::unique_ptr<llvm::TargetMachine> machine =
      make_machine(compute_capability, ptx_version(program.kernels));
  CodeUnit unit(*machine);
  for_each_entry(program, [&](const auto& part, const std::string& name) {
    emit_entry(part, name, unit.module());
  });
  define_math_library(unit.module());
  unit.optimize(pipeline);
  return unit.generate(llvm::CodeGenFileType::AssemblyFile);
}

}  // namespace relight
