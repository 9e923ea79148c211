#include "compiler/llvm/emitter.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>
#include <llvm/IR/MDBuilder.h>

namespace relight {

Emitter::Emitter(llvm::Function& function, Target target, std::string_view library_prefix)
    : IRBuilder(function.getContext()),
      function_(function),
      target_(std::move(target)),
      library_prefix_(library_prefix) {
  function.setDoesNotThrow();
  SetInsertPoint(new_block("entry"));
}

std::vector<llvm::Value*> Emitter::evaluate(
    const Formula& formula, llvm::function_ref<llvm::Value*(uint32_t input)> read_input) {
  std::vector<llvm::Value*> steps;
  steps.reserve(formula.steps.size());
  for (const Step& step : formula.steps) {
    steps.push_back(step.primitive == Primitive::input ? read_input(step.immediate)
                                                       : compute(formula, step, steps));
  }
  std::vector<llvm::Value*> outputs;
  outputs.reserve(formula.outputs.size());
  for (const uint32_t step : formula.outputs) outputs.push_back(steps[step]);
  return outputs;
}

llvm::Value* Emitter::combine(const Formula& formula, llvm::Value* total, llvm::Value* term) {
  return evaluate(formula, [&](uint32_t input) { return input == 0 ? total : term; }).front();
}

int64_t Emitter::register_lanes(DType dtype) const {
  return target_.vector_bytes / std::max<int64_t>(item_size(dtype), sizeof(int32_t));
}

llvm::Value* Emitter::widen(llvm::Value* value, int64_t lanes) {
  if (value->getType()->isVectorTy()) return value;
  const InsertPointGuard guard(*this);
  if (auto* scalar = llvm::dyn_cast<llvm::Instruction>(value)) {
    llvm::BasicBlock* block = scalar->getParent();
    SetInsertPoint(block, llvm::isa<llvm::PHINode>(scalar) ? block->getFirstInsertionPt()
                                                           : std::next(scalar->getIterator()));
  }
  return CreateVectorSplat(lanes, value);
}

llvm::Value* Emitter::lane_of(llvm::Value* value, uint64_t lane) {
  return value->getType()->isVectorTy() ? CreateExtractElement(value, lane) : value;
}

llvm::Value* Emitter::slice(llvm::Value* vector, int64_t first, int64_t lanes) {
  const int64_t present = llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements();
  if (first == 0 && lanes == present) return vector;
  llvm::SmallVector<int> picks;
  for (int64_t lane = first; lane < first + lanes; ++lane) picks.push_back(std::min(lane, present));
  return CreateShuffleVector(vector, llvm::Constant::getNullValue(vector->getType()), picks);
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

llvm::Value* Emitter::least(llvm::Value* a, llvm::Value* b) {
  return CreateBinaryIntrinsic(llvm::Intrinsic::smin, a, b);
}

llvm::Value* Emitter::load_element(llvm::Value* address, DType dtype) {
  return from_stored(CreateAlignedLoad(stored_type(dtype), address, element_alignment(dtype)),
                     dtype);
}

void Emitter::store_element(llvm::Value* value, llvm::Value* address, DType dtype) {
  CreateAlignedStore(to_stored(value, dtype), address, element_alignment(dtype));
}

llvm::Value* Emitter::advance(llvm::Value* address, DType dtype, llvm::Value* count, Index stride) {
  if (stride.is(0)) return address;
  return CreateGEP(stored_type(dtype), address, CreateMul(count, index(stride)));
}

llvm::AllocaInst* Emitter::new_variable(llvm::Type* type) {
  llvm::BasicBlock& entry = function_.getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

llvm::Value* Emitter::read(llvm::AllocaInst* variable) {
  return CreateLoad(variable->getAllocatedType(), variable);
}

void Emitter::loop(llvm::Value* begin, llvm::Value* end, llvm::Value* step,
                   llvm::function_ref<void(llvm::Value*)> body) {
  // A single trip stays in its block, where instruction selection sees which lanes are unused.
  if (llvm::isa<llvm::Constant>(begin) && llvm::isa<llvm::Constant>(end) &&
      CreateICmpSGE(CreateAdd(begin, step), end) == getTrue()) {
    when(CreateICmpSLT(begin, end), [&] { body(begin); });
    return;
  }
  llvm::BasicBlock* before = GetInsertBlock();
  llvm::BasicBlock* head = new_block("loop");
  llvm::BasicBlock* after = new_block("done");
  CreateCondBr(CreateICmpSLT(begin, end), head, after);

  SetInsertPoint(head);
  llvm::PHINode* counter = CreatePHI(begin->getType(), 2, "i");
  body(counter);
  llvm::Value* next = CreateNSWAdd(counter, step);
  counter->addIncoming(begin, before);
  counter->addIncoming(next, GetInsertBlock());
  CreateCondBr(CreateICmpSLT(next, end), head, after);

  after->moveAfter(GetInsertBlock());
  SetInsertPoint(after);
}

void Emitter::hot_loop(llvm::Value* begin, llvm::Value* end, llvm::Value* step,
                       llvm::function_ref<void(llvm::Value*)> body) {
  constexpr uint32_t claimed_trips = 2000;
  llvm::BasicBlock* latch = nullptr;
  loop(begin, end, step, [&](llvm::Value* counter) {
    body(counter);
    if (llvm::isa<llvm::PHINode>(counter)) latch = GetInsertBlock();
  });
  if (latch == nullptr) return;
  latch->getTerminator()->setMetadata(
      llvm::LLVMContext::MD_prof,
      llvm::MDBuilder(getContext()).createBranchWeights(claimed_trips, 1));
}

llvm::Value* Emitter::end_of_whole_steps(llvm::Value* begin, llvm::Value* end, int64_t step) {
  return CreateSub(end, CreateURem(CreateSub(end, begin), getInt64(step)));
}

void Emitter::when(llvm::Value* condition, llvm::function_ref<void()> body) {
  if (llvm::isa<llvm::Constant>(condition)) {
    if (condition == getTrue()) body();
    return;
  }
  llvm::BasicBlock* then = new_block("then");
  llvm::BasicBlock* after = new_block("after");
  CreateCondBr(condition, then, after);

  SetInsertPoint(then);
  body();
  CreateBr(after);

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
