#include "compiler/llvm/code_unit.h"

#include <mutex>
#include <tuple>

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

namespace relight {
namespace {

[[noreturn]] void throw_failure(const std::string& reason) {
  throw std::logic_error("LLVM failed: " + reason);
}

void record_error(const llvm::DiagnosticInfo* diagnostic, void* errors) {
  if (diagnostic->getSeverity() != llvm::DS_Error) return;
  llvm::raw_string_ostream stream(*static_cast<std::string*>(errors));
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

}  // namespace

void start_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::install_fatal_error_handler([](void*, const char* why, bool) { throw_failure(why); });
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    // The parts of a wide vector arrive interleaved, which hides their latency. The scheduler
    // would put them one after the other to save registers.
    llvm::cl::getRegisteredOptions().at("enable-misched")->addOccurrence(0, "", "false");
  });
}

void throw_if_failed(llvm::Error error) {
  if (error) throw_failure(llvm::toString(std::move(error)));
}

CodeUnit::CodeUnit(llvm::TargetMachine& machine)
    : machine_(machine),
      context_(std::make_unique<llvm::LLVMContext>()),
      module_(std::make_unique<llvm::Module>("relight", *context_)) {
  context_->setDiagnosticHandlerCallBack(record_error, &errors_);
  module_->setTargetTriple(machine.getTargetTriple().str());
  module_->setDataLayout(machine.createDataLayout());
}

CodeUnit::~CodeUnit() = default;

template <class Work>
void CodeUnit::run_checked(const Work& work) {
  try {
    work();
  } catch (...) {
    // LLVM's frames unwind without their destructors, so the module is not safe to destroy.
    std::ignore = module_.release();
    std::ignore = context_.release();
    throw;
  }
  if (!errors_.empty()) throw_failure(errors_);
}

void CodeUnit::optimize(std::string_view pipeline) {
  llvm::raw_string_ostream errors(errors_);
  if (llvm::verifyModule(*module_, &errors)) throw_failure(errors_);

  run_checked([&] {
    llvm::LoopAnalysisManager loops;
    llvm::FunctionAnalysisManager functions;
    llvm::CGSCCAnalysisManager call_graph;
    llvm::ModuleAnalysisManager modules;
    llvm::PassBuilder builder(&machine_);
    builder.registerLoopAnalyses(loops);
    builder.registerFunctionAnalyses(functions);
    builder.registerCGSCCAnalyses(call_graph);
    builder.registerModuleAnalyses(modules);
    builder.crossRegisterProxies(loops, functions, call_graph, modules);

    llvm::ModulePassManager passes;
    throw_if_failed(builder.parsePassPipeline(passes, pipeline));
    passes.run(*module_, modules);
  });
}

std::string CodeUnit::ir() const {
  std::string text;
  llvm::raw_string_ostream(text) << *module_;
  return text;
}

std::string CodeUnit::generate(llvm::CodeGenFileType type) {
  llvm::SmallString<0> code;
  run_checked([&] {
    llvm::raw_svector_ostream stream(code);
    llvm::legacy::PassManager passes;
    if (machine_.addPassesToEmitFile(passes, stream, nullptr, type)) {
      throw_failure("the target cannot write this type of file");
    }
    passes.run(*module_);
  });
  return std::string(code);
}

}  // namespace relight
