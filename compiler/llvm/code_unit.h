#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <llvm/Support/CodeGen.h>
#include <llvm/Support/Error.h>

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
}  // namespace llvm

namespace relight {

/// Registers the host's target and NVPTX. Any thread may call it, any number of times.
void start_llvm();

/// LLVM fails only on what relight should not have given it, so that is a `std::logic_error`.
void throw_if_failed(llvm::Error error);

template <class T>
T value_or_throw(llvm::Expected<T> expected) {
  throw_if_failed(expected.takeError());
  return std::move(*expected);
}

/// One LLVM module on its way to machine code. What would make LLVM end the process throws instead.
class CodeUnit {
 public:
  explicit CodeUnit(llvm::TargetMachine& machine);
  CodeUnit(const CodeUnit&) = delete;
  CodeUnit& operator=(const CodeUnit&) = delete;
  ~CodeUnit();

  llvm::Module& module() { return *module_; }

  /// Verifies the module and runs passes on it, given in the notation of `opt -passes`.
  void optimize(std::string_view pipeline);

  std::string ir() const;

  /// An object file or assembly. This changes the module, and so comes last.
  std::string generate(llvm::CodeGenFileType type);

 private:
  template <class Work>
  void run_checked(const Work& work);

  llvm::TargetMachine& machine_;
  std::string errors_;
  std::unique_ptr<llvm::LLVMContext> context_;
  std::unique_ptr<llvm::Module> module_;
};

}  // namespace relight
