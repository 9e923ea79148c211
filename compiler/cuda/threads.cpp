#include "compiler/cuda/threads.h"

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

namespace relight {
namespace {

namespace intrinsic = llvm::Intrinsic;

constexpr unsigned shared_address_space = 3;
constexpr uint32_t last_lane = warp_threads - 1;

}  // namespace

GpuEmitter::GpuEmitter(llvm::Function& entry) : Emitter(entry, Target::gpu(), libdevice_prefix) {
  std::vector<llvm::Value*> slots;
  for (llvm::Argument& slot : entry.args()) slots.push_back(&slot);
  set_slots(std::move(slots));
}

llvm::Value* GpuEmitter::thread() { return special_register(intrinsic::nvvm_read_ptx_sreg_tid_x); }

llvm::Value* GpuEmitter::threads_in_block() {
  return special_register(intrinsic::nvvm_read_ptx_sreg_ntid_x);
}

llvm::Value* GpuEmitter::block() { return special_register(intrinsic::nvvm_read_ptx_sreg_ctaid_x); }

llvm::Value* GpuEmitter::blocks() {
  return special_register(intrinsic::nvvm_read_ptx_sreg_nctaid_x);
}

llvm::Value* GpuEmitter::block_along_y() {
  return special_register(intrinsic::nvvm_read_ptx_sreg_ctaid_y);
}

llvm::Value* GpuEmitter::blocks_along_y() {
  return special_register(intrinsic::nvvm_read_ptx_sreg_nctaid_y);
}

llvm::Value* GpuEmitter::special_register(llvm::Intrinsic::ID id) {
  return CreateZExt(CreateIntrinsic(id, {}, {}), getInt64Ty());
}

void GpuEmitter::barrier() { CreateIntrinsic(intrinsic::nvvm_barrier0, {}, {}); }

llvm::Value* GpuEmitter::shared_array(llvm::Type* element, uint64_t count) {
  llvm::Type* type = llvm::ArrayType::get(element, count);
  llvm::Module& module = *GetInsertBlock()->getModule();
  auto* array = new llvm::GlobalVariable(
      module, type, /*isConstant=*/false, llvm::GlobalValue::InternalLinkage,
      llvm::UndefValue::get(type), "shared_" + llvm::Twine(module.global_size()), nullptr,
      llvm::GlobalValue::NotThreadLocal, shared_address_space);
  array->setAlignment(llvm::Align(widest_gpu_access));
  return array;
}

llvm::Value* GpuEmitter::from_opposite_lane(llvm::Value* value, llvm::Value* mask,
                                            uint32_t differing_bits) {
  return shuffle(intrinsic::nvvm_shfl_sync_bfly_i32, value, mask, differing_bits, last_lane);
}

llvm::Value* GpuEmitter::from_lower_lane(llvm::Value* value, uint32_t distance) {
  return shuffle(intrinsic::nvvm_shfl_sync_up_i32, value, getInt32(~0U), distance, 0);
}

llvm::Value* GpuEmitter::from_lane(llvm::Value* value, uint32_t lane) {
  return shuffle(intrinsic::nvvm_shfl_sync_idx_i32, value, getInt32(~0U), lane, last_lane);
}

/// A shuffle moves 32 bits.
llvm::Value* GpuEmitter::shuffle(llvm::Intrinsic::ID id, llvm::Value* value, llvm::Value* mask,
                                 uint32_t operand, uint32_t limit) {
  const unsigned width = value->getType()->getScalarSizeInBits();
  llvm::Type* integer = getIntNTy(width);
  llvm::Value* own = CreateBitCast(value, integer);
  llvm::Value* other = getIntN(width, 0);
  for (unsigned shift = 0; shift < width; shift += 32) {
    llvm::Value* word = CreateZExtOrTrunc(CreateLShr(own, shift), getInt32Ty());
    word = CreateIntrinsic(id, {}, {mask, word, getInt32(operand), getInt32(limit)});
    other = CreateOr(other, CreateShl(CreateZExtOrTrunc(word, integer), shift));
  }
  return CreateBitCast(other, value->getType());
}

void GpuEmitter::multiply_fragments(DType dtype, llvm::ArrayRef<llvm::Value*> left,
                                    llvm::ArrayRef<llvm::Value*> right,
                                    std::span<llvm::AllocaInst* const> sums) {
  const bool is_half = dtype == DType::float16;
  std::vector<llvm::Value*> operands;
  for (llvm::Value* pair : llvm::concat<llvm::Value* const>(left, right))
    operands.push_back(is_half ? CreateBitCast(pair, llvm::FixedVectorType::get(getHalfTy(), 2))
                               : pair);
  for (llvm::AllocaInst* sum : sums) operands.push_back(read(sum));
  llvm::Value* results = CreateIntrinsic(is_half ? intrinsic::nvvm_mma_m16n8k16_row_col_f32_f32
                                                 : intrinsic::nvvm_mma_m16n8k16_row_col_bf16,
                                         {}, operands);
  for (unsigned index = 0; index < sums.size(); ++index)
    CreateStore(CreateExtractValue(results, index), sums[index]);
}

llvm::Function& declare_entry(llvm::Module& module, const std::string& name,
                              llvm::ArrayRef<llvm::Type*> parameters,
                              std::optional<uint32_t> threads) {
  llvm::LLVMContext& context = module.getContext();
  auto* signature = llvm::FunctionType::get(llvm::Type::getVoidTy(context), parameters, false);
  auto* entry = llvm::Function::Create(signature, llvm::Function::ExternalLinkage, name, module);
  entry->setCallingConv(llvm::CallingConv::PTX_Kernel);
  const auto annotate = [&](const char* key, uint32_t value) {
    llvm::Constant* number = llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), value);
    module.getOrInsertNamedMetadata("nvvm.annotations")
        ->addOperand(llvm::MDNode::get(
            context, {llvm::ValueAsMetadata::get(entry), llvm::MDString::get(context, key),
                      llvm::ConstantAsMetadata::get(number)}));
  };
  if (threads) {
    annotate("maxntidx", *threads);
    // Without this, ptxas would spill so that several such blocks fit a multiprocessor.
    annotate("minctasm", 1);
  }
  return *entry;
}

}  // namespace relight
