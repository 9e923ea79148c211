#include "compiler/cuda/entries.h"

#include <llvm/IR/Module.h>

#include "compiler/cuda/grid.h"
#include "compiler/cuda/product_tiles.h"
#include "compiler/cuda/transposing_tiles.h"

namespace relight {

/// The entry states no launch bounds. Any number of registers fits its block.
void emit_entry(const Kernel& kernel, const std::string& name, llvm::Module& module) {
  llvm::IRBuilder<> types(module.getContext());
  std::vector<llvm::Type*> parameters = slot_types(kernel, module.getContext());
  if (kernel.splits_loops)
    parameters.insert(parameters.end(), {types.getPtrTy(), types.getInt64Ty()});
  llvm::Function& entry = declare_entry(module, name, parameters);
  // An input that is both read-only and unaliased goes through the read-only cache.
  for (size_t number = 0; const Access& access : accesses_of(kernel)) {
    const bool is_input = number++ < kernel.inputs.size();
    if (access.is_number || access.is_in_place) continue;
    entry.addParamAttr(access.slot, llvm::Attribute::NoAlias);
    if (is_input) entry.addParamAttr(access.slot, llvm::Attribute::ReadOnly);
  }

  GpuEmitter emitter(entry);
  if (!kernel.block_tiles) {
    llvm::Value* in_block = emitter.threads_in_block();
    emit_grid(emitter, kernel,
              {emitter.CreateAdd(emitter.CreateMul(emitter.block(), in_block), emitter.thread()),
               emitter.CreateMul(emitter.blocks(), in_block)});
  } else if (kernel.loops.empty()) {
    emit_transposing_tiles(emitter, kernel);
  } else {
    emit_product_tiles(emitter, kernel);
  }
  emitter.CreateRetVoid();
}

void emit_entry(const Sequence& sequence, const std::string& name, llvm::Module& module) {
  std::vector<llvm::Type*> parameters = {llvm::Type::getInt64Ty(module.getContext())};
  for (const Kernel& stage : sequence.stages)
    llvm::append_range(parameters, slot_types(stage, module.getContext()));
  llvm::Function& entry = declare_entry(module, name, parameters, Sequence::threads);

  GpuEmitter emitter(entry);
  llvm::Argument* next = entry.getArg(0) + 1;
  for (uint64_t bit = 1; const Kernel& stage : sequence.stages) {
    std::vector<llvm::Value*> slots;
    while (slots.size() < stage.slot_count) slots.push_back(next++);
    emitter.set_slots(std::move(slots));
    emitter.when(emitter.CreateIsNotNull(emitter.CreateAnd(entry.getArg(0), bit)), [&] {
      emit_grid(emitter, stage, {emitter.thread(), emitter.getInt64(Sequence::threads)});
      emitter.barrier();
    });
    bit *= 2;
  }
  emitter.CreateRetVoid();
}

}  // namespace relight
