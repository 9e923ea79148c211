#include "compiler/cuda/ptx.h"

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Target/TargetMachine.h>

#include "compiler/cuda/grid.h"
#include "compiler/llvm/code_unit.h"
#include "runtime/cuda/library.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

constexpr const char* triple = "nvptx64-nvidia-cuda";
/// A device runs the PTX of any architecture up to its own.
constexpr std::array architectures = {90, 89, 86, 80, 75};
/// More parameters than this need PTX 8.1, and so a newer driver.
constexpr size_t usual_parameters = 4096 / sizeof(Slot);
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
  return count <= usual_parameters ? "+ptx78" : "+ptx81";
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

/// Does nothing, and so needs no toolkit, unless the module calls into the library.
void link_libdevice(llvm::Module& module) {
  const auto needed = llvm::find_if(module, [](const llvm::Function& function) {
    return function.getName().starts_with(libdevice_prefix);
  });
  if (needed == module.end()) return;

  const std::string path = cuda::cuda_home() + "/nvvm/libdevice/libdevice.10.bc";
  const auto unusable = [&](const std::string& reason) {
    throw cuda::MissingLibdevice(fmt::format(
        "CUDA kernels that call {} need the CUDA toolkit's {}: {}. Set CUDA_HOME to the toolkit",
        needed->getName().substr(libdevice_prefix.size()).str(), path, reason));
  };
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file) unusable(file.getError().message());
  auto library = llvm::getOwningLazyBitcodeModule(std::move(*file), module.getContext());
  if (!library) unusable(llvm::toString(library.takeError()));

  (*library)->setTargetTriple(module.getTargetTriple());
  (*library)->setDataLayout(module.getDataLayout());
  if (llvm::Linker::linkModules(module, std::move(*library), llvm::Linker::LinkOnlyNeeded)) {
    fail("cannot link {}", path);
  }
  for (llvm::Function& function : module) {
    if (!function.isDeclaration() && function.getCallingConv() != llvm::CallingConv::PTX_Kernel) {
      function.setLinkage(llvm::Function::InternalLinkage);
    }
  }
}

}  // namespace

std::string emit_ptx(std::span<const Kernel> kernels, int compute_capability) {
  const std::unique_ptr<llvm::TargetMachine> machine =
      make_machine(compute_capability, ptx_version(kernels));
  CodeUnit unit(*machine);
  for (size_t number = 0; const Kernel& kernel : kernels) {
    emit_grid(kernel, "kernel_" + std::to_string(number++), unit.module());
  }
  link_libdevice(unit.module());
  unit.optimize(pipeline);
  return unit.generate(llvm::CodeGenFileType::AssemblyFile);
}

}  // namespace relight
