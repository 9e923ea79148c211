#include "compiler/cpu/cpu_compiler.h"

#include <string_view>
#include <utility>

#include <llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h>
#include <llvm/Target/TargetMachine.h>

#include "compiler/cpu/loop_nest.h"
#include "compiler/cpu/perf_map.h"
#include "compiler/cpu/region_emitter.h"
#include "compiler/llvm/code_unit.h"
#include "runtime/support/digest.h"

namespace relight {
namespace {

/// The loop nest arrives vectorized and hoisted, so these only tidy up.
constexpr std::string_view kernel_pipeline =
    "function(mem2reg,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)";

/// A region reads its cells wherever it needs them, and leaves it to LLVM to keep them at hand.
constexpr std::string_view region_pipeline =
    "function(simplifycfg,mem2reg,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(licm),gvn,instcombine<no-verify-fixpoint>,adce,simplifycfg)";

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
    unit->optimize(kernel_pipeline);
    return unit;
  }

  std::unique_ptr<CodeUnit> translate(const Region& region, const std::string& name) {
    auto unit = std::make_unique<CodeUnit>(*machine_);
    emit_region(region, target_, name, unit->module());
    unit->optimize(region_pipeline);
    return unit;
  }

 private:
  const Target& target_;
  std::unique_ptr<llvm::TargetMachine> machine_;
};

CpuCompiler::CpuCompiler(Target target, KernelCache cache)
    : target_(std::move(target)), cache_(std::move(cache)) {}

CpuCompiler::~CpuCompiler() = default;

template <class Source>
ObjectFile CpuCompiler::object_file(const Source& source, const std::string& text) {
  ObjectFile object = {digest(text)};
  object.bytes = cache_.get(LLVM_VERSION_STRING + named_target().key() + text, [&] {
    return generator()
        .translate(source, object.function_name())
        ->generate(llvm::CodeGenFileType::ObjectFile);
  });
  return object;
}

ObjectFile CpuCompiler::object_file(const Kernel& kernel) {
  return object_file(kernel, print_kernel(kernel));
}

ObjectFile CpuCompiler::object_file(const Region& region) {
  return object_file(region, print_region(region));
}

template <class Function, class Source>
std::shared_ptr<const Function> CpuCompiler::load(const Source& source, std::string text,
                                                  std::string_view description) {
  if (const auto found = functions_.find(text); found != functions_.end())
    return std::static_pointer_cast<const Function>(found->second.handle);

  const ObjectFile object = object_file(source, text);
  if (!loader_) loader_ = std::make_unique<CodeLoader>();
  const LoadedFunction function = loader_->load(object.bytes, object.function_name());
  add_to_perf_map(description, function, object.bytes);
  const auto handle = std::make_shared<const Function>(reinterpret_cast<Function>(function));
  functions_[std::move(text)] = {function, handle};
  return handle;
}

std::shared_ptr<const KernelFunction> CpuCompiler::compile(const Kernel& kernel) {
  return load<KernelFunction>(kernel, print_kernel(kernel), describe_kernel(kernel));
}

std::shared_ptr<const RegionFunction> CpuCompiler::compile(const Region& region) {
  return load<RegionFunction>(region, print_region(region), "native_loop");
}

void CpuCompiler::unload_unused() {
  std::erase_if(functions_, [&](const auto& entry) {
    if (entry.second.handle.use_count() > 1) return false;
    loader_->unload(entry.second.function);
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
