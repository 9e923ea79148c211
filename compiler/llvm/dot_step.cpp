#include "compiler/llvm/dot_step.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

namespace relight {
namespace {

/// Any target can do this, in scalars or in vectors.
llvm::Value* add_by_shifts(Emitter& emitter, Bundle bundle, llvm::Value* term, llvm::Value* factor,
                           llvm::Value* total) {
  const unsigned term_bits = bundle == Bundle::pairs ? 16 : 8;
  for (unsigned index = 0; index < 32 / term_bits; ++index) {
    llvm::Value* high = emitter.CreateShl(term, 32 - term_bits * (index + 1));
    llvm::Value* input =
        bundle == Bundle::pairs ? emitter.CreateAShr(high, 16) : emitter.CreateLShr(high, 24);
    llvm::Value* weight = emitter.CreateAShr(emitter.CreateShl(factor, 24 - 8 * index), 24);
    total = emitter.CreateAdd(total, emitter.CreateMul(input, weight));
  }
  return total;
}

llvm::Type* vector_of(Emitter& emitter, unsigned bits, unsigned lanes) {
  return llvm::FixedVectorType::get(emitter.getIntNTy(bits), lanes);
}

/// LLVM finds `pmaddwd` and its like in this form.
llvm::Value* add_pairs(Emitter& emitter, unsigned lanes, llvm::Value* term, llvm::Value* factor,
                       llvm::Value* total) {
  const auto apart = [&](llvm::Value* pairs, unsigned bits) {
    llvm::Value* halves =
        emitter.CreateBitCast(emitter.CreateTrunc(pairs, vector_of(emitter, 2 * bits, lanes)),
                              vector_of(emitter, bits, 2 * lanes));
    return emitter.CreateSExt(halves, vector_of(emitter, 32, 2 * lanes));
  };
  llvm::Value* products = emitter.CreateMul(apart(term, 16), apart(factor, 8));
  const auto every_second = [&](unsigned first) {
    return emitter.CreateShuffleVector(products, llvm::createStrideMask(first, 2, lanes));
  };
  return emitter.CreateAdd(total, emitter.CreateAdd(every_second(0), every_second(1)));
}

/// The vectors have 8 lanes or 16.
llvm::Value* add_quads_on_x86(Emitter& emitter, unsigned lanes, llvm::Value* term,
                              llvm::Value* factor, llvm::Value* total) {
  using namespace llvm::Intrinsic;
  const auto call = [&](ID narrow, ID wide, llvm::ArrayRef<llvm::Value*> operands) {
    return emitter.CreateIntrinsic(lanes == 8 ? narrow : wide, {}, operands);
  };
  if (emitter.target().byte_products == ByteProducts::exact)
    return call(x86_avx512_vpdpbusd_256, x86_avx512_vpdpbusd_512, {total, term, factor});
  llvm::Type* bytes = vector_of(emitter, 8, 4 * lanes);
  llvm::Value* pairs =
      call(x86_avx2_pmadd_ub_sw, x86_avx512_pmaddubs_w_512,
           {emitter.CreateBitCast(term, bytes), emitter.CreateBitCast(factor, bytes)});
  llvm::Value* ones = llvm::ConstantInt::get(pairs->getType(), 1);
  return emitter.CreateAdd(total, call(x86_avx2_pmadd_wd, x86_avx512_pmaddw_d_512, {pairs, ones}));
}

}  // namespace

llvm::Value* dot_step(Emitter& emitter, Bundle bundle, llvm::Value* term, llvm::Value* factor,
                      llvm::Value* total) {
  if (bundle == Bundle::none) return emitter.multiply_add(term, factor, total);
  const Target& target = emitter.target();
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(total->getType());
  if (vector == nullptr || !target.is_cpu())
    return add_by_shifts(emitter, bundle, term, factor, total);
  const unsigned lanes = vector->getNumElements();
  if (bundle == Bundle::pairs) return add_pairs(emitter, lanes, term, factor, total);
  const ByteProducts needed =
      bundle == Bundle::quads ? ByteProducts::exact : ByteProducts::saturating;
  const bool has_instruction = target.byte_products >= needed && !target.is_emulated &&
                               lanes >= 8 && lanes <= target.lanes(4);
  return has_instruction ? add_quads_on_x86(emitter, lanes, term, factor, total)
                         : add_by_shifts(emitter, bundle, term, factor, total);
}

}  // namespace relight
