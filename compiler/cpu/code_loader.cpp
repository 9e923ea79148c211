#include "compiler/cpu/code_loader.h"

#include <unordered_map>

#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/ExecutorProcessControl.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/Support/MemoryBuffer.h>

#include "compiler/llvm/code_unit.h"
#include "runtime/formula/math_library.h"
#include "runtime/system/system.h"

namespace relight {
namespace {

namespace orc = llvm::orc;

orc::SymbolMap math_library_symbols(orc::ExecutionSession& session) {
  orc::SymbolMap symbols;
  for (const auto& [name, address] : library_functions())
    symbols[session.intern(name)] = {orc::ExecutorAddr::fromPtr(address),
                                     llvm::JITSymbolFlags::Callable};
  return symbols;
}

}  // namespace

struct CodeLoader::Session {
  /// Frees the code.
  ~Session() {
    llvm::consumeError(session.endSession());
    trackers.clear();
  }

  orc::ExecutionSession session{value_or_throw(orc::SelfExecutorProcessControl::Create(
      nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))};
  orc::ObjectLinkingLayer linker{session};
  orc::JITDylib& library = session.createBareJITDylib("kernels");
  std::unordered_map<LoadedFunction, orc::ResourceTrackerSP> trackers;
};

CodeLoader::CodeLoader() : session_(new Session) {
  // The lookup fails as well. By default, LLVM would also write to the host's standard error.
  session_->session.setErrorReporter(
      [](llvm::Error error) { llvm::consumeError(std::move(error)); });
  orc::JITDylib& library = session_->library;
  throw_if_failed(library.define(orc::absoluteSymbols(math_library_symbols(session_->session))));
  // LLVM itself may call functions of the process, such as `memset`.
  library.addGenerator(
      value_or_throw(orc::DynamicLibrarySearchGenerator::GetForCurrentProcess('\0')));
}

CodeLoader::~CodeLoader() = default;

LoadedFunction CodeLoader::load(std::string_view object, const std::string& name) {
  auto& [session, linker, library, trackers] = *session_;
  orc::ResourceTrackerSP tracker = library.createResourceTracker();
  throw_if_failed(linker.add(tracker, llvm::MemoryBuffer::getMemBufferCopy(object)));
  const auto symbol = value_or_throw(session.lookup(
      orc::makeJITDylibSearchOrder(&library, orc::JITDylibLookupFlags::MatchAllSymbols),
      session.intern(name)));
  const auto function = symbol.getAddress().toPtr<LoadedFunction>();
  os::announce_new_code();
  trackers.emplace(function, std::move(tracker));
  return function;
}

void CodeLoader::unload(LoadedFunction function) {
  throw_if_failed(session_->trackers.extract(function).mapped()->remove());
  session_->session.getSymbolStringPool()->clearDeadEntries();
}

}  // namespace relight
