#include "compiler/cuda/math_library.h"

#include <array>
#include <cstdlib>
#include <numbers>

#include <dlfcn.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/MemoryBuffer.h>

#include "compiler/cuda/threads.h"
#include "runtime/cuda/library.h"

namespace relight {
namespace {

namespace fs = std::filesystem;

/// The bits of 2/pi, behind 32 zeros.
constexpr std::array<uint64_t, 5> two_over_pi = {0x0000'0000'a2f9'836e, 0x4e44'1529'fc27'57d1,
                                                 0xf534'ddc0'db62'9599, 0x3c43'9041'fe51'63ab, 0};

/// The quarter turns in a float32 of at least 2^18, modulo 4, with 62 bits behind the point.
///
/// The number is a 24-bit integer times a power of two. So the bits of 2/pi before a certain one
/// give only whole turns, and 96 bits from there on are enough.
llvm::Value* quarter_turns_in(Emitter& emitter, llvm::Value* magnitude) {
  constexpr int64_t exponent_at_first_bit = 120;
  llvm::Value* integer = emitter.CreateOr(emitter.CreateAnd(magnitude, (1 << 23) - 1), 1 << 23);
  llvm::Value* first_bit =
      emitter.CreateSub(emitter.CreateLShr(magnitude, 23), emitter.getInt64(exponent_at_first_bit));
  const auto word = [&](size_t further) {
    llvm::Value* chosen = emitter.getInt64(two_over_pi[further]);
    for (const size_t index : {1, 2}) {
      chosen = emitter.CreateSelect(emitter.CreateICmpUGE(first_bit, emitter.getInt64(64 * index)),
                                    emitter.getInt64(two_over_pi[index + further]), chosen);
    }
    return chosen;
  };
  llvm::Value* shift = emitter.CreateAnd(first_bit, 63);
  const auto bits_from = [&](size_t further) {
    llvm::Value* next =
        emitter.CreateLShr(emitter.CreateLShr(word(further + 1), 1), emitter.CreateXor(shift, 63));
    return emitter.CreateOr(emitter.CreateShl(word(further), shift), next);
  };
  llvm::Value* fine =
      emitter.CreateLShr(emitter.CreateMul(integer, emitter.CreateLShr(bits_from(1), 32)), 32);
  return emitter.CreateAdd(emitter.CreateMul(integer, bits_from(0)), fine);
}

/// The Taylor series of the cosine, or of the sine over its argument, for an angle up to pi/4.
llvm::Value* series(Emitter& emitter, llvm::Value* angle, bool is_sine) {
  constexpr int terms = 6;
  llvm::Value* one = llvm::ConstantFP::get(angle->getType(), 1);
  llvm::Value* square = emitter.CreateFMul(angle, angle);
  llvm::Value* sum = one;
  for (int power = 2 * terms + (is_sine ? 1 : 0); power > 1; power -= 2) {
    llvm::Value* factor = llvm::ConstantFP::get(angle->getType(), -1.0 / (power * (power - 1)));
    sum = emitter.multiply_add(emitter.CreateFMul(square, factor), sum, one);
  }
  return sum;
}

/// Kernels compute these two inline, and call them only for huge angles.
void define_for_huge_angles(llvm::Function* function, bool is_cosine) {
  if (function == nullptr) return;
  function->setLinkage(llvm::Function::InternalLinkage);
  function->addFnAttr(llvm::Attribute::NoInline);
  Emitter emitter(*function, Target::gpu());
  llvm::Value* x = function->getArg(0);
  llvm::Value* bits =
      emitter.CreateZExt(emitter.CreateBitCast(x, emitter.getInt32Ty()), emitter.getInt64Ty());
  llvm::Value* turns = quarter_turns_in(emitter, emitter.CreateAnd(bits, INT32_MAX));
  llvm::Value* is_negative = emitter.CreateICmpUGT(bits, emitter.getInt64(INT32_MAX));
  turns = emitter.CreateSelect(is_negative, emitter.CreateNeg(turns), turns);
  if (is_cosine) turns = emitter.CreateAdd(turns, emitter.getInt64(uint64_t{1} << 62));

  llvm::Value* quadrant =
      emitter.CreateLShr(emitter.CreateAdd(turns, emitter.getInt64(uint64_t{1} << 61)), 62);
  llvm::Value* rest = emitter.CreateSIToFP(
      emitter.CreateSub(turns, emitter.CreateShl(quadrant, 62)), emitter.getDoubleTy());
  llvm::Value* angle =
      emitter.CreateFMul(rest, llvm::ConstantFP::get(rest->getType(), std::numbers::pi * 0x1p-63));
  llvm::Value* sine = emitter.CreateFMul(angle, series(emitter, angle, true));
  llvm::Value* result = emitter.CreateSelect(emitter.CreateIsNull(emitter.CreateAnd(quadrant, 1)),
                                             sine, series(emitter, angle, false));
  result = emitter.CreateSelect(emitter.CreateIsNull(emitter.CreateAnd(quadrant, 2)), result,
                                emitter.CreateFNeg(result));
  // The difference is NaN for an infinity, and otherwise 0.
  emitter.CreateRet(
      emitter.CreateFAdd(emitter.CreateFPTrunc(result, x->getType()), emitter.CreateFSub(x, x)));
}

/// The folder of the Python packages, if relight's own package or a loaded cuBLAS lies in one.
std::vector<fs::path> package_folders() {
  std::vector<void*> symbols = {reinterpret_cast<void*>(&find_libdevice)};
  for (const char* name : {"libcublas.so.13", "libcublas.so.12"}) {
    if (void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD))
      symbols.push_back(dlsym(library, "cublasCreate_v2"));
  }
  std::vector<fs::path> folders;
  for (const void* symbol : symbols) {
    Dl_info found{};
    if (dladdr(symbol, &found) == 0) continue;
    for (fs::path folder = found.dli_fname; folder.has_relative_path();
         folder = folder.parent_path()) {
      if (folder.filename().string().ends_with("-packages")) folders.push_back(folder);
    }
  }
  return folders;
}

/// Does nothing, and so needs no toolkit, unless the module calls into the library.
void link_libdevice(llvm::Module& module) {
  const auto needed = llvm::find_if(module, [](const llvm::Function& function) {
    return function.isDeclaration() && function.getName().starts_with(libdevice_prefix);
  });
  if (needed == module.end()) return;

  const std::string path =
      find_libdevice().value_or(cuda::cuda_home() + "/nvvm/libdevice/libdevice.10.bc");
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

std::optional<fs::path> find_libdevice() {
  std::vector<fs::path> folders = {cuda::cuda_home() + "/nvvm/libdevice"};
  if (std::getenv("CUDA_HOME") == nullptr) {
    if (const char* conda = std::getenv("CONDA_PREFIX"))
      folders.push_back(fs::path(conda) / "nvvm/libdevice");
    folders.emplace_back("/usr/lib/nvidia-cuda-toolkit/libdevice");
    for (const fs::path& packages : package_folders()) {
      for (const char* package : {"triton/backends/nvidia/lib", "nvidia/cu13/nvvm/libdevice",
                                  "nvidia/cuda_nvcc/nvvm/libdevice"})
        folders.push_back(packages / package);
    }
  }
  for (const fs::path& folder : folders) {
    if (std::error_code ignored; fs::exists(folder / "libdevice.10.bc", ignored))
      return folder / "libdevice.10.bc";
  }
  return std::nullopt;
}

void define_math_library(llvm::Module& module) {
  const std::string prefix(libdevice_prefix);
  define_for_huge_angles(module.getFunction(prefix + "sinf"), /*is_cosine=*/false);
  define_for_huge_angles(module.getFunction(prefix + "cosf"), /*is_cosine=*/true);
  link_libdevice(module);
}

}  // namespace relight
