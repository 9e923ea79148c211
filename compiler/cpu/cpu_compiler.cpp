#include "compiler/cpu/cpu_compiler.h"

#include <string_view>
#include <utility>

#include <llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h>
#include <llvm/Target/TargetMachine.h>

#include "compiler/cpu/code_loader.h"
#include "compiler/cpu/loop_nest.h"
#include "compiler/cpu/perf_map.h"
#include "compiler/llvm/code_unit.h"

namespace relight {
namespace {

/// The loop nest arrives vectorized and hoisted, so these only tidy up.
constexpr std::string_view pipeline =
    "function(mem2reg,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)";

const llvm::orc::JITTargetMachineBuilder& detected_host() {
  static const auto& host = *new llvm::orc::JITTargetMachineBuilder(
      value_or_throw(llvm::orc::JITTargetMachineBuilder::detectHost()));
  return host;
}

}  // namespace

class CpuCompiler::Generator {
 public:
  explicit Generator(const Target& target) : target_(target) {
    start_llvm();
    llvm::orc::JITTargetMachineBuilder builder{llvm::Triple(target.triple)};
    builder.setCPU(target.processor).setFeatures(target.features);
    builder.setCodeModel(llvm::CodeModel::Small);
    builder.setRelocationModel(llvm::Reloc::PIC_);
    builder.setCodeGenOptLevel(llvm::CodeGenOptLevel::Default);
    builder.getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
    machine_ = value_or_throw(builder.createTargetMachine());
  }

  std::unique_ptr<CodeUnit> translate(const Kernel& kernel, const std::string& name) {
    auto unit = std::make_unique<CodeUnit>(*machine_);
    emit_loop_nest(kernel, target_, name, unit->module());
    unit->optimize(pipeline);
    return unit;
  }

 private:
  const Target& target_;
  std::unique_ptr<llvm::TargetMachine> machine_;
};

CpuCompiler::CpuCompiler(Target target, KernelCache cache)
    : target_(std::move(target)), cache_(std::move(cache)) {}

CpuCompiler::~CpuCompiler() = default;

std::shared_ptr<const KernelFunction> CpuCompiler::compile(const Kernel& kernel) {
  std::string text = print_kernel(kernel);
  if (const auto found = functions_.find(text); found != functions_.end()) return found->second;

  const std::string name = "relight_kernel_" + digest(text);
  const std::string object = cache_.get(named_target().key() + text, [&] {
    return generator().translate(kernel, name)->generate(llvm::CodeGenFileType::ObjectFile);
  });
  if (!loader_) loader_ = std::make_unique<CodeLoader>();
  const KernelFunction function = loader_->load(object, name);
  add_to_perf_map(kernel, function, object);
  return functions_[std::move(text)] = std::make_shared<const KernelFunction>(function);
}

void CpuCompiler::unload_unused() {
  std::erase_if(functions_, [&](const auto& entry) {
    if (entry.second.use_count() > 1) return false;
    loader_->unload(*entry.second);
    return true;
  });
}

std::string CpuCompiler::llvm_ir(const Kernel& kernel) {
  return generator().translate(kernel, "kernel")->ir();
}

std::string CpuCompiler::assembly(const Kernel& kernel) {
  return generator().translate(kernel, "kernel")->generate(llvm::CodeGenFileType::AssemblyFile);
}

const Target& CpuCompiler::named_target() {
  if (target_.triple.empty()) {
    const llvm::orc::JITTargetMachineBuilder& host = detected_host();
    target_.triple = host.getTargetTriple().str();
    target_.processor = host.getCPU();
    target_.features = host.getFeatures().getString();
  }
  return target_;
}

CpuCompiler::Generator& CpuCompiler::generator() {
  if (!generator_) generator_ = std::make_unique<Generator>(named_target());
  return *generator_;
}

}  // namespace relight
