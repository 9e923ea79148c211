#include "compiler/cuda/accruals.h"

namespace relight {

void accrue_atomically(GpuEmitter& emitter, const Kernel& kernel, uint32_t output,
                       const Cursor& at) {
  const Access& access = kernel.outputs[output];
  llvm::Value* address = at.target(output);
  llvm::Value* term = at.value(kernel.body.outputs[output]);
  const llvm::Align alignment = element_alignment(access.dtype);
  constexpr auto relaxed = llvm::AtomicOrdering::Monotonic;
  const Formula& combine = access.accrual->combine;
  if (combine.steps[combine.outputs.front()].primitive == Primitive::add) {
    // As in PyTorch's own kernels, a float32 sum then flushes subnormal numbers.
    const auto add =
        is_floating(access.dtype) ? llvm::AtomicRMWInst::FAdd : llvm::AtomicRMWInst::Add;
    emitter.CreateAtomicRMW(add, address, term, alignment, relaxed);
    return;
  }

  llvm::Type* bits = emitter.getIntNTy(8 * item_size(access.dtype));
  llvm::Value* first_seen =
      emitter.CreateAlignedLoad(bits, address, alignment, /*isVolatile=*/true);
  llvm::BasicBlock* before = emitter.GetInsertBlock();
  llvm::BasicBlock* attempt = emitter.new_block("attempt");
  llvm::BasicBlock* done = emitter.new_block("exchanged");
  emitter.CreateBr(attempt);
  emitter.SetInsertPoint(attempt);
  llvm::PHINode* seen = emitter.CreatePHI(bits, 2);
  llvm::Value* total = emitter.combine(combine, emitter.CreateBitCast(seen, term->getType()), term);
  llvm::Value* outcome = emitter.CreateAtomicCmpXchg(
      address, seen, emitter.CreateBitCast(total, bits), alignment, relaxed, relaxed);
  seen->addIncoming(first_seen, before);
  seen->addIncoming(emitter.CreateExtractValue(outcome, 0), emitter.GetInsertBlock());
  emitter.CreateCondBr(emitter.CreateExtractValue(outcome, 1), done, attempt);
  emitter.SetInsertPoint(done);
}

void scan_in_warp(GpuEmitter& emitter, const Kernel& kernel, Sweep& sweep, llvm::Value* lane) {
  const Access& output = kernel.outputs.front();
  const Accrual& accrual = output.accrual.value();
  llvm::Value* initial = emitter.constant(accrual.dtype(), accrual.initial.value());
  llvm::AllocaInst* carried = emitter.new_variable(initial->getType());
  emitter.CreateStore(initial, carried);

  llvm::Value* count = sweep.point_count();
  emitter.loop(emitter.getInt64(0), count, emitter.getInt64(warp_threads), [&](llvm::Value* first) {
    // A lane beyond the end repeats the last point, and no total that is stored depends on it.
    llvm::Value* number = emitter.CreateAdd(first, lane);
    Cursor at =
        sweep.locate(emitter.least(number, emitter.CreateSub(count, emitter.getInt64(1))), 1);
    llvm::Value* total = at.demand(kernel.body.outputs.front());
    for (uint32_t distance = 1; distance < warp_threads; distance *= 2) {
      llvm::Value* longer =
          emitter.combine(accrual.combine, emitter.from_lower_lane(total, distance), total);
      total = emitter.CreateSelect(emitter.CreateICmpUGE(lane, emitter.getInt64(distance)), longer,
                                   total);
    }
    total = emitter.combine(accrual.combine, emitter.read(carried), total);
    emitter.CreateStore(emitter.from_lane(total, warp_threads - 1), carried);
    emitter.when(emitter.CreateICmpSLT(number, count), [&] {
      llvm::Value* stored = output.dtype == accrual.dtype()
                                ? total
                                : emitter.cast(total, accrual.dtype(), output.dtype);
      emitter.store_element(stored, at.target(0), output.dtype);
    });
  });
}

}  // namespace relight
