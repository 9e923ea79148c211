// A region as the entry for one block.

#include <llvm/IR/Module.h>

#include "compiler/cuda/entries.h"
#include "compiler/cuda/grid.h"
#include "compiler/llvm/region_walk.h"

namespace relight {
namespace {

/// Each thread keeps all the variables in its registers.
class BlockLoopEmitter final : RegionWalk {
 public:
  BlockLoopEmitter(const BlockLoop& loop, GpuEmitter& emitter)
      : RegionWalk(loop.region, emitter), loop_(loop), emitter_(emitter) {}

  void emit_function(llvm::Function& entry) {
    for (uint32_t variable = 0; variable < region_.variables.size(); ++variable) {
      variables_.push_back(emitter_.new_variable(type_of(variable)));
      write(variable, llvm::Constant::getNullValue(type_of(variable)));
    }
    for (uint32_t number = 1; const uint32_t variable : loop_.parameters)
      write(variable, from_slot(entry.getArg(number++), variable));
    exit_ = emitter_.new_variable(emitter_.getInt64Ty());
    end_ = emitter_.new_block("end");
    emit_statements();

    emitter_.SetInsertPoint(end_);
    if (loop_.reported)
      emitter_.when(emitter_.CreateIsNull(emitter_.thread()), [&] { report(entry.getArg(0)); });
    emitter_.CreateRetVoid();
  }

 private:
  void report(llvm::Value* address) {
    emitter_.CreateStore(emitter_.read(exit_), address);
    for (uint32_t number = 1; const uint32_t variable : loop_.reported.value())
      emitter_.CreateStore(as_slot(read(variable)), slot_in(address, number++));
  }

  llvm::Value* read(uint32_t variable) override { return emitter_.read(variables_[variable]); }
  void write(uint32_t variable, llvm::Value* value) override {
    emitter_.CreateStore(value, variables_[variable]);
  }

  void emit(const Region::Load& load) override {
    RegionWalk::emit(load);
    // Otherwise a quick thread could overwrite the element before a slow one has it.
    emitter_.barrier();
  }

  void emit(const Region::RunKernel& run) override {
    const Values operands = compute(run.operands);
    use_as_slots({operands.begin() + 1, operands.end()}, run.inlined.value());
    emit_grid(emitter_, *run.inlined, {emitter_.thread(), emitter_.getInt64(BlockLoop::threads)});
    emitter_.barrier();
  }

  void emit(const Region::Leave& leave) override {
    emitter_.CreateStore(emitter_.getInt64(leave.exit), exit_);
    emitter_.CreateBr(end_);
  }

  void emit(const Region::Call& /*call*/) override {
    throw std::logic_error("a GPU cannot call the host");
  }
  void emit(const Region::Errand& /*errand*/) override {
    throw std::logic_error("a GPU cannot call the host");
  }

  const BlockLoop& loop_;
  GpuEmitter& emitter_;
  std::vector<llvm::AllocaInst*> variables_;
  llvm::AllocaInst* exit_ = nullptr;
  llvm::BasicBlock* end_ = nullptr;
};

}  // namespace

void emit_entry(const BlockLoop& loop, const std::string& name, llvm::Module& module) {
  llvm::IRBuilder<> types(module.getContext());
  std::vector<llvm::Type*> parameters = {types.getPtrTy()};
  parameters.resize(1 + loop.parameters.size(), types.getInt64Ty());
  llvm::Function& entry = declare_entry(module, name, parameters, BlockLoop::threads);
  GpuEmitter emitter(entry);
  BlockLoopEmitter(loop, emitter).emit_function(entry);
}

}  // namespace relight
