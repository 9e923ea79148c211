#include "compiler/llvm/region_walk.h"

#include <llvm/IR/MDBuilder.h>

namespace relight {

void RegionWalk::emit_statements() {
  for (const Region::Statement& statement : region_.statements) {
    std::visit([this](const auto& each) { emit(each); }, statement);
    if (std::holds_alternative<Region::Leave>(statement))
      emitter_.SetInsertPoint(emitter_.new_block("unreached"));
  }
  emitter_.CreateUnreachable();
}

void RegionWalk::emit(const Region::Assign& assign) {
  const Values values = compute(assign.values);
  for (const auto [target, value] : llvm::zip_equal(assign.targets, values)) write(target, value);
}

void RegionWalk::emit(const Region::Load& load) {
  llvm::Value* address = as_pointer(compute(load.address).front());
  write(load.target, emitter_.load_element(address, region_.variables[load.target].dtype));
}

void RegionWalk::emit(const Region::Label& label) {
  llvm::BasicBlock* block = block_of(label.number);
  block->moveAfter(emitter_.GetInsertBlock());
  emitter_.CreateBr(block);
  emitter_.SetInsertPoint(block);
}

void RegionWalk::emit(const Region::Jump& jump) {
  llvm::BasicBlock* next = emitter_.new_block("next");
  llvm::MDNode* weights =
      jump.is_rare ? llvm::MDBuilder(emitter_.getContext()).createUnlikelyBranchWeights() : nullptr;
  emitter_.CreateCondBr(jump.condition ? compute(*jump.condition).front() : emitter_.getTrue(),
                        block_of(jump.label), next, weights);
  emitter_.SetInsertPoint(next);
}

RegionWalk::Values RegionWalk::compute(const Formula& formula) {
  return emitter_.evaluate(formula, [this](uint32_t variable) { return read(variable); });
}

llvm::Value* RegionWalk::as_pointer(llvm::Value* address) {
  return emitter_.CreateBitOrPointerCast(address, emitter_.getPtrTy());
}

llvm::Value* RegionWalk::as_slot(llvm::Value* number) {
  return emitter_.CreateZExtOrBitCast(number, emitter_.getInt64Ty());
}

llvm::Value* RegionWalk::slot_in(llvm::Value* array, uint32_t number) {
  return emitter_.CreateConstInBoundsGEP1_64(emitter_.getInt64Ty(), array, number);
}

llvm::BasicBlock* RegionWalk::block_of(uint32_t label) {
  llvm::BasicBlock*& block = blocks_[label];
  if (block == nullptr) block = emitter_.new_block("label");
  return block;
}

void RegionWalk::use_as_slots(Values operands, const Kernel& kernel) {
  for (auto [slot, type] : llvm::zip(operands, slot_types(kernel, emitter_.getContext())))
    slot = emitter_.CreateBitOrPointerCast(as_slot(slot), type);
  emitter_.set_slots(std::move(operands));
}

llvm::Value* RegionWalk::from_slot(llvm::Value* bits, uint32_t variable) {
  llvm::Type* type = type_of(variable);
  return emitter_.CreateBitCast(
      emitter_.CreateTrunc(bits, emitter_.getIntNTy(type->getPrimitiveSizeInBits())), type);
}

llvm::Type* RegionWalk::type_of(uint32_t variable) {
  return emitter_.register_type(region_.variables[variable].dtype);
}

}  // namespace relight
