#include "compiler/cuda/ptx.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <vector>

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Target/TargetMachine.h>

#include "compiler/llvm/action_emitter.h"
#include "compiler/llvm/code_unit.h"
#include "runtime/error.h"

namespace relight {
namespace {

constexpr const char* triple = "nvptx64-nvidia-cuda";
/// A device runs the PTX of any architecture up to its own.
constexpr std::array architectures = {90, 89, 86, 80, 75};
constexpr size_t parameter_bytes_limit = 4096;
constexpr TargetMath device_math = {.fuses_multiply_add = true, .library_prefix = "__nv_"};

std::unique_ptr<llvm::TargetMachine> make_machine(int compute_capability) {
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
      triple, "sm_" + std::to_string(*architecture), "+ptx78", options, llvm::Reloc::Static));
}

llvm::Function& declare_entry(const Kernel& kernel, const std::string& name, llvm::Module& module) {
  check(kernel.slot_count * sizeof(Slot) <= parameter_bytes_limit,
        "a CUDA kernel takes at most {} arguments, and this one needs {}",
        parameter_bytes_limit / sizeof(Slot), kernel.slot_count);
  llvm::LLVMContext& context = module.getContext();
  auto* signature = llvm::FunctionType::get(llvm::Type::getVoidTy(context),
                                            slot_types(kernel, context), /*isVarArg=*/false);
  auto* entry = llvm::Function::Create(signature, llvm::Function::ExternalLinkage, name, module);
  entry->setCallingConv(llvm::CallingConv::PTX_Kernel);
  // Only in place does anything that is written overlap. Other inputs use the read-only cache.
  for (llvm::Argument& slot : entry->args()) {
    if (slot.getType()->isPointerTy()) slot.addAttr(llvm::Attribute::NoAlias);
  }
  for (const Access& access : llvm::concat<const Access>(kernel.inputs, kernel.outputs)) {
    if (access.is_in_place) entry->removeParamAttr(access.slot, llvm::Attribute::NoAlias);
  }
  return *entry;
}

/// Numbers the points with the innermost axis fastest, so that neighbouring threads touch
/// neighbouring elements. Each thread strides by the size of the grid, which may be any, and runs
/// the loops of its points by itself.
class GridLoop {
 public:
  GridLoop(const Kernel& kernel, llvm::Function& entry)
      : kernel_(kernel),
        placements_(place_steps(kernel)),
        schedule_(schedule_kernel(kernel, placements_, {})),
        emitter_(entry, device_math),
        actions_(emitter_, kernel, placements_, schedule_) {
    std::vector<llvm::Value*> slots;
    for (llvm::Argument& slot : entry.args()) slots.push_back(&slot);
    emitter_.set_slots(std::move(slots));
  }

  void emit() {
    llvm::Value* block = special_register(llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x);
    llvm::Value* block_count = special_register(llvm::Intrinsic::nvvm_read_ptx_sreg_nctaid_x);
    llvm::Value* thread = special_register(llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x);
    llvm::Value* block_size = special_register(llvm::Intrinsic::nvvm_read_ptx_sreg_ntid_x);
    llvm::Value* first = emitter_.CreateAdd(emitter_.CreateMul(block, block_size), thread);

    llvm::Value* count = emitter_.getInt64(1);
    for (const Index& axis : kernel_.axes) count = emitter_.CreateMul(count, emitter_.index(axis));
    emitter_.loop(first, count, emitter_.CreateMul(block_count, block_size),
                  [&](llvm::Value* number) { emit_point(coordinates(number)); });
    emitter_.CreateRetVoid();
  }

 private:
  using Point = std::vector<llvm::Value*>;

  llvm::Value* special_register(llvm::Intrinsic::ID id) {
    return emitter_.CreateZExt(emitter_.CreateIntrinsic(id, {}, {}), emitter_.getInt64Ty());
  }

  Point coordinates(llvm::Value* number) {
    Point point(kernel_.axes.size());
    for (size_t axis = point.size() - 1; axis > 0; --axis) {
      llvm::Value* extent = emitter_.index(kernel_.axes[axis]);
      point[axis] = emitter_.CreateURem(number, extent);
      number = emitter_.CreateUDiv(number, extent);
    }
    point[0] = number;
    return point;
  }

  void emit_point(const Point& point) {
    Cursor at(emitter_, kernel_);
    actions_.emit_depth(0, at);
    for (size_t axis = 0; axis < point.size(); ++axis) {
      at = at.along_axis(axis, point[axis]);
      actions_.emit_depth(axis + 1, at);
    }
  }

  const Kernel& kernel_;
  const std::vector<Placement> placements_;
  const Schedule schedule_;
  Emitter emitter_;
  ActionEmitter actions_;
};

/// Does nothing, and so needs no toolkit, unless the module calls into the library.
void link_libdevice(llvm::Module& module) {
  const auto needed = llvm::find_if(module, [](const llvm::Function& function) {
    return function.getName().starts_with(device_math.library_prefix);
  });
  if (needed == module.end()) return;

  const char* home = std::getenv("CUDA_HOME");
  const std::string path =
      std::string(home != nullptr ? home : "/usr/local/cuda") + "/nvvm/libdevice/libdevice.10.bc";
  const auto unusable = [&](const std::string& reason) {
    fail("CUDA kernels that call {} need the CUDA toolkit's {}: {}. Set CUDA_HOME to the toolkit",
         needed->getName().substr(device_math.library_prefix.size()).str(), path, reason);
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
  const std::unique_ptr<llvm::TargetMachine> machine = make_machine(compute_capability);
  CodeUnit unit(*machine);
  for (size_t number = 0; const Kernel& kernel : kernels) {
    const std::string name = "kernel_" + std::to_string(number++);
    GridLoop(kernel, declare_entry(kernel, name, unit.module())).emit();
  }
  link_libdevice(unit.module());
  unit.optimize("default<O2>");
  return unit.generate(llvm::CodeGenFileType::AssemblyFile);
}

}  // namespace relight
