#include "compiler/llvm/emitter.h"

#include <llvm/ADT/STLExtras.h>

namespace relight {

Emitter::Emitter(llvm::Function& function, TargetMath math)
    : IRBuilder(function.getContext()), function_(function), math_(math) {
  function.setDoesNotThrow();
  SetInsertPoint(new_block("entry"));
}

llvm::Type* Emitter::stored_type(DType dtype) {
  if (dtype == DType::float32) return getFloatTy();
  if (dtype == DType::float64) return getDoubleTy();
  return getIntNTy(8 * item_size(dtype));
}

llvm::Type* Emitter::register_type(DType dtype) {
  return dtype == DType::boolean ? getInt1Ty() : stored_type(dtype);
}

llvm::Value* Emitter::from_stored(llvm::Value* stored, DType dtype) {
  return dtype == DType::boolean ? CreateIsNotNull(stored) : stored;
}

llvm::Value* Emitter::to_stored(llvm::Value* value, DType dtype) {
  if (dtype != DType::boolean) return value;
  return CreateZExt(value, value->getType()->getWithNewType(getInt8Ty()));
}

llvm::Value* Emitter::index(Index index) {
  return index.is_slot ? slot(index.value) : getInt64(index.value);
}

llvm::Value* Emitter::read(const Access& input, llvm::Value* address) {
  if (input.is_number) return from_stored(slot(input.slot), input.dtype);
  return from_stored(
      CreateAlignedLoad(stored_type(input.dtype), address, element_alignment(input.dtype)),
      input.dtype);
}

llvm::Value* Emitter::advance(llvm::Value* address, DType dtype, llvm::Value* count, Index stride) {
  if (stride.is(0)) return address;
  return CreateGEP(stored_type(dtype), address, CreateMul(count, index(stride)));
}

void Emitter::loop(llvm::Value* begin, llvm::Value* end, llvm::Value* step,
                   llvm::function_ref<void(llvm::Value*)> body) {
  llvm::BasicBlock* before = GetInsertBlock();
  llvm::BasicBlock* head = new_block("loop");
  llvm::BasicBlock* after = new_block("done");
  CreateCondBr(CreateICmpSLT(begin, end), head, after);

  SetInsertPoint(head);
  llvm::PHINode* counter = CreatePHI(getInt64Ty(), 2, "i");
  body(counter);
  llvm::Value* next = CreateNSWAdd(counter, step);
  counter->addIncoming(begin, before);
  counter->addIncoming(next, GetInsertBlock());
  CreateCondBr(CreateICmpSLT(next, end), head, after);

  after->moveAfter(GetInsertBlock());
  SetInsertPoint(after);
}

llvm::BasicBlock* Emitter::new_block(const char* name) {
  return llvm::BasicBlock::Create(getContext(), name, &function_);
}

std::vector<llvm::Type*> slot_types(const Kernel& kernel, llvm::LLVMContext& context) {
  std::vector<llvm::Type*> types(kernel.slot_count, llvm::Type::getInt64Ty(context));
  for (const Access& access : llvm::concat<const Access>(kernel.inputs, kernel.outputs)) {
    if (!access.is_number) {
      types.at(access.slot) = llvm::PointerType::getUnqual(context);
    } else if (is_floating(access.dtype)) {
      types.at(access.slot) = llvm::Type::getDoubleTy(context);
    }
  }
  return types;
}

}  // namespace relight
