#include "compiler/cuda/team.h"

#include <algorithm>
#include <vector>

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include "compiler/llvm/accumulator.h"

namespace relight {
namespace {

constexpr unsigned shared_address_space = 3;
constexpr uint32_t warps_in_block = block_threads / warp_threads;

}  // namespace

llvm::Value* special_register(Emitter& emitter, llvm::Intrinsic::ID id) {
  return emitter.CreateZExt(emitter.CreateIntrinsic(id, {}, {}), emitter.getInt64Ty());
}

Team::Team(Emitter& emitter, uint32_t size)
    : emitter_(emitter),
      size_(size),
      thread_(special_register(emitter, llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x)),
      member_(size == 1 ? emitter.getInt64(0) : emitter.CreateAnd(thread_, size - 1)) {}

void Team::combine(std::span<Total> totals) {
  if (size_ == 1 || totals.empty()) return;
  for (Total& total : totals) total.value = combine_in_warp(total, std::min(size_, warp_threads));
  if (size_ <= warp_threads) return;

  std::vector<llvm::Value*> arrays;
  for (const Total& total : totals)
    arrays.push_back(shared_array(total.value->getType(), warps_in_block));
  const auto element = [&](size_t index, llvm::Value* warp) {
    return emitter_.CreateGEP(totals[index].value->getType(), arrays[index], warp);
  };
  // Some warp may still be reading what the point before left there.
  barrier();
  emitter_.when(emitter_.CreateIsNull(emitter_.CreateAnd(thread_, warp_threads - 1)), [&] {
    llvm::Value* warp = emitter_.CreateUDiv(thread_, emitter_.getInt64(warp_threads));
    for (size_t index = 0; index < totals.size(); ++index)
      emitter_.CreateStore(totals[index].value, element(index, warp));
  });
  barrier();
  for (size_t index = 0; Total & total : totals) {
    llvm::Value* address = element(index++, emitter_.CreateAnd(thread_, warps_in_block - 1));
    total.value = emitter_.CreateLoad(total.value->getType(), address);
    total.value = combine_in_warp(total, warps_in_block);
  }
}

/// A butterfly within each run of `width` lanes.
llvm::Value* Team::combine_in_warp(const Total& total, uint32_t width) {
  // Other teams of the warp may have no point left, and so never come here.
  llvm::Value* mask = emitter_.getInt32(~0U);
  if (size_ < warp_threads) {
    llvm::Value* first_lane = emitter_.CreateAnd(
        emitter_.CreateTrunc(thread_, emitter_.getInt32Ty()), warp_threads - size_);
    mask = emitter_.CreateShl(emitter_.getInt32((1U << size_) - 1), first_lane);
  }
  llvm::Value* value = total.value;
  for (uint32_t distance = width / 2; distance > 0; distance /= 2) {
    value = emitter_.combine(total.reduction->combine, value, exchange(value, mask, distance));
  }
  return value;
}

/// A shuffle moves 32 bits.
llvm::Value* Team::exchange(llvm::Value* value, llvm::Value* mask, uint32_t distance) {
  const unsigned width = value->getType()->getScalarSizeInBits();
  llvm::Type* integer = emitter_.getIntNTy(width);
  llvm::Value* own = emitter_.CreateBitCast(value, integer);
  llvm::Value* other = emitter_.getIntN(width, 0);
  for (unsigned shift = 0; shift < width; shift += 32) {
    llvm::Value* word =
        emitter_.CreateZExtOrTrunc(emitter_.CreateLShr(own, shift), emitter_.getInt32Ty());
    word = emitter_.CreateIntrinsic(
        llvm::Intrinsic::nvvm_shfl_sync_bfly_i32, {},
        {mask, word, emitter_.getInt32(distance), emitter_.getInt32(warp_threads - 1)});
    other = emitter_.CreateOr(other,
                              emitter_.CreateShl(emitter_.CreateZExtOrTrunc(word, integer), shift));
  }
  return emitter_.CreateBitCast(other, value->getType());
}

llvm::Value* Team::shared_array(llvm::Type* element, uint32_t count) {
  llvm::Type* type = llvm::ArrayType::get(element, count);
  llvm::Module& module = *emitter_.GetInsertBlock()->getModule();
  return new llvm::GlobalVariable(module, type, /*isConstant=*/false,
                                  llvm::GlobalValue::InternalLinkage, llvm::UndefValue::get(type),
                                  "totals_" + llvm::Twine(module.global_size()), nullptr,
                                  llvm::GlobalValue::NotThreadLocal, shared_address_space);
}

void Team::barrier() { emitter_.CreateIntrinsic(llvm::Intrinsic::nvvm_barrier0, {}, {}); }

}  // namespace relight
