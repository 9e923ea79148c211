#include "compiler/cpu/image_builder.h"

#include <mutex>

#include <llvm/ExecutionEngine/JITLink/JITLink.h>
#include <llvm/Support/TargetSelect.h>

#include "compiler/llvm/code_unit.h"
#include "runtime/support/digest.h"

namespace relight {
namespace {

namespace jitlink = llvm::jitlink;
using llvm::orc::ExecutorAddr;

/// The addresses at which the linker believes the image and the process's functions to be. They are
/// so large, and so far apart, that it can put neither into an instruction.
constexpr uint64_t image_address = uint64_t{1} << 40;
constexpr uint64_t import_address = uint64_t{1} << 44;

/// Gives an object's blocks their places at the end of the image.
class ImageMemory : public jitlink::JITLinkMemoryManager {
 public:
  explicit ImageMemory(std::string& bytes) : bytes_(bytes) {}

  void allocate(const jitlink::JITLinkDylib*, jitlink::LinkGraph& graph,
                OnAllocatedFunction on_allocated) override {
    std::vector<jitlink::Block*> blocks;
    for (const jitlink::Section& section : graph.sections()) {
      if (section.getMemLifetime() == llvm::orc::MemLifetime::NoAlloc) continue;
      using llvm::BitmaskEnumDetail::operator&;
      if ((section.getMemProt() & llvm::orc::MemProt::Write) != llvm::orc::MemProt::None)
        return on_allocated(llvm::createStringError("generated code has variables"));
      blocks.insert(blocks.end(), section.blocks().begin(), section.blocks().end());
    }
    for (jitlink::Block* block : blocks) {
      block->setAddress(jitlink::alignToBlock(ExecutorAddr(image_address + bytes_.size()), *block));
      bytes_.resize(offset_of(block->getAddress()));
      bytes_.append(block->getContent().data(), block->getSize());
    }
    for (jitlink::Block* block : blocks)
      block->setMutableContent({&bytes_[offset_of(block->getAddress())], block->getSize()});
    on_allocated(std::make_unique<Allocation>());
  }

  void deallocate(std::vector<FinalizedAlloc>, OnDeallocatedFunction done) override {
    done(llvm::Error::success());
  }

  static uint64_t offset_of(ExecutorAddr address) { return address.getValue() - image_address; }

 private:
  struct Allocation : InFlightAlloc {
    void finalize(OnFinalizedFunction done) override { done(FinalizedAlloc()); }
    void abandon(OnAbandonedFunction done) override { done(llvm::Error::success()); }
  };

  std::string& bytes_;
};

/// Links one object file, and notes where its function is and what it imports.
class Linking : public jitlink::JITLinkContext {
 public:
  Linking(const ObjectFile& object, CodeImage& image, std::string& failure)
      : JITLinkContext(nullptr),
        object_(object),
        image_(image),
        memory_(image.bytes),
        failure_(failure) {}

  jitlink::JITLinkMemoryManager& getMemoryManager() override { return memory_; }
  void notifyFailed(llvm::Error error) override { failure_ = llvm::toString(std::move(error)); }
  void notifyFinalized(jitlink::JITLinkMemoryManager::FinalizedAlloc) override {}

  void lookup(const LookupMap& symbols,
              std::unique_ptr<jitlink::JITLinkAsyncLookupContinuation> then) override {
    jitlink::AsyncLookupResult found;
    for (const auto& [name, flags] : symbols)
      found[name] = {ExecutorAddr(import_address), llvm::JITSymbolFlags::Exported};
    then->run(std::move(found));
  }

  llvm::Error notifyResolved(jitlink::LinkGraph& graph) override {
    for (const jitlink::Symbol* symbol : graph.defined_symbols()) {
      if (symbol->hasName() && symbol->getName() == object_.function_name())
        image_.functions[object_.digest] = ImageMemory::offset_of(symbol->getAddress());
    }
    for (const jitlink::Block* block : graph.blocks()) {
      for (const jitlink::Edge& edge : block->edges()) {
        if (!llvm::StringRef(graph.getEdgeKindName(edge.getKind())).starts_with("Pointer"))
          continue;
        if (!edge.getTarget().isExternal())
          return llvm::createStringError("generated code holds an address of its own");
        image_.imports[ImageMemory::offset_of(block->getFixupAddress(edge))] =
            edge.getTarget().getName();
      }
    }
    return llvm::Error::success();
  }

 private:
  const ObjectFile& object_;
  CodeImage& image_;
  ImageMemory memory_;
  std::string& failure_;
};

}  // namespace

ImageBuilder::ImageBuilder(Target target, KernelCache cache)
    : compiler_(std::move(target), std::move(cache)) {
  start_all_code_generators();
}

template <class Source>
uint64_t ImageBuilder::add(const Source& source, const std::string& text) {
  const std::string key = digest(text);
  if (!image_.functions.contains(key)) {
    const ObjectFile object = compiler_.object_file(source);
    std::string failure;
    jitlink::link(value_or_throw(jitlink::createLinkGraphFromObject({object.bytes, "kernel"})),
                  std::make_unique<Linking>(object, image_, failure));
    if (!failure.empty()) throw_if_failed(llvm::createStringError(failure));
  }
  return image_.functions.at(key);
}

uint64_t ImageBuilder::add(const Kernel& kernel) { return add(kernel, print_kernel(kernel)); }

uint64_t ImageBuilder::add(const Region& region) { return add(region, print_region(region)); }

void start_all_code_generators() {
  static std::once_flag once;
  std::call_once(once, [] {
    start_llvm();
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  });
}

}  // namespace relight
