#include "compiler/cpu/cpu_compiler.h"

#include <string_view>
#include <unordered_map>
#include <utility>

#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Target/TargetMachine.h>

#include "compiler/cpu/loop_nest.h"
#include "compiler/cpu/perf_map.h"
#include "compiler/llvm/code_unit.h"
#include "runtime/formula/math_library.h"

namespace relight {
namespace {

/// The loop nest arrives vectorized and hoisted, so these only tidy up.
constexpr std::string_view pipeline =
    "function(mem2reg,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)";

llvm::orc::JITTargetMachineBuilder describe_host() {
  start_llvm();
  auto host = value_or_throw(llvm::orc::JITTargetMachineBuilder::detectHost());
  host.setCodeModel(llvm::CodeModel::Small);
  host.setRelocationModel(llvm::Reloc::PIC_);
  host.setCodeGenOptLevel(llvm::CodeGenOptLevel::Default);
  host.getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return host;
}

/// The very functions that the interpreter calls, whatever else the process has under their names.
llvm::orc::SymbolMap math_library_symbols(llvm::orc::LLJIT& linker) {
  llvm::orc::SymbolMap symbols;
  for (int code = 0; code <= static_cast<int>(Primitive::nextafter); ++code) {
    for (const DType dtype : {DType::float32, DType::float64}) {
      if (const auto function = library_function(static_cast<Primitive>(code), dtype)) {
        symbols[linker.mangleAndIntern(function->name)] = {
            llvm::orc::ExecutorAddr::fromPtr(function->address), llvm::JITSymbolFlags::Callable};
      }
    }
  }
  return symbols;
}

}  // namespace

class CpuCompiler::Jit {
 public:
  Jit() {
    llvm::orc::JITTargetMachineBuilder host = describe_host();
    machine_ = value_or_throw(host.createTargetMachine());
    linker_ = value_or_throw(llvm::orc::LLJITBuilder()
                                 .setJITTargetMachineBuilder(std::move(host))
                                 .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
                                 .create());
    throw_if_failed(linker_->getMainJITDylib().define(
        llvm::orc::absoluteSymbols(math_library_symbols(*linker_))));
  }

  KernelFunction compile(const Kernel& kernel) {
    std::string key = print_kernel(kernel);
    if (const auto found = functions_.find(key); found != functions_.end()) return found->second;

    const std::string name = "relight_kernel_" + std::to_string(next_number_++);
    const std::string object = translate(kernel, name)->generate(llvm::CodeGenFileType::ObjectFile);
    throw_if_failed(linker_->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)));
    const auto function = value_or_throw(linker_->lookup(name)).toPtr<KernelFunction>();
    add_to_perf_map(kernel, function, object);
    functions_.emplace(std::move(key), function);
    return function;
  }

  size_t compiled_count() const { return functions_.size(); }

  std::unique_ptr<CodeUnit> translate(const Kernel& kernel, const std::string& name) {
    auto unit = std::make_unique<CodeUnit>(*machine_);
    emit_loop_nest(kernel, name, unit->module());
    unit->optimize(pipeline);
    return unit;
  }

 private:
  std::unique_ptr<llvm::TargetMachine> machine_;
  std::unique_ptr<llvm::orc::LLJIT> linker_;
  std::unordered_map<std::string, KernelFunction> functions_;
  size_t next_number_ = 0;
};

CpuCompiler::CpuCompiler() = default;

CpuCompiler::~CpuCompiler() = default;

KernelFunction CpuCompiler::compile(const Kernel& kernel) { return jit().compile(kernel); }

size_t CpuCompiler::compiled_count() const { return jit_ ? jit_->compiled_count() : 0; }

std::string CpuCompiler::llvm_ir(const Kernel& kernel) {
  return jit().translate(kernel, "kernel")->ir();
}

std::string CpuCompiler::assembly(const Kernel& kernel) {
  return jit().translate(kernel, "kernel")->generate(llvm::CodeGenFileType::AssemblyFile);
}

CpuCompiler::Jit& CpuCompiler::jit() {
  if (!jit_) jit_ = std::make_unique<Jit>();
  return *jit_;
}

}  // namespace relight
