#include "compiler/llvm/dot_step.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "compiler/kernel/tile_shape.h"

namespace relight {
namespace {

/// Any target can do this, in scalars or in vectors.
llvm::Value* add_by_shifts(Emitter& emitter, Bundle bundle, llvm::Value* term, llvm::Value* factor,
                           llvm::Value* total) {
  const unsigned term_bits = bundle == Bundle::pairs ? 16 : 8;
  const bool is_signed = bundle == Bundle::pairs || bundle == Bundle::signed_quads;
  for (unsigned index = 0; index < 32 / term_bits; ++index) {
    llvm::Value* high = emitter.CreateShl(term, 32 - term_bits * (index + 1));
    llvm::Value* input = is_signed ? emitter.CreateAShr(high, 32 - term_bits)
                                   : emitter.CreateLShr(high, 32 - term_bits);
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

/// Becomes two `smlal` of NEON, whose vectors have 4 lanes.
llvm::Value* add_halves(Emitter& emitter, unsigned lanes, llvm::Value* term, llvm::Value* factor,
                        llvm::Value* total) {
  llvm::Type* halves = vector_of(emitter, 16, lanes);
  llvm::Value* weights = emitter.CreateTrunc(factor, halves);
  const auto add = [&](llvm::Value* input, llvm::Value* weight) {
    llvm::Value* product = emitter.CreateIntrinsic(
        llvm::Intrinsic::aarch64_neon_smull, total->getType(),
        {emitter.CreateTrunc(input, halves), emitter.CreateAShr(weight, 8)});
    total = emitter.CreateAdd(total, product);
  };
  add(term, emitter.CreateShl(weights, 8));
  add(emitter.CreateLShr(term, 16), weights);
  return total;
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

llvm::Value* add_quads_on_arm(Emitter& emitter, unsigned lanes, llvm::Value* term,
                              llvm::Value* factor, llvm::Value* total) {
  llvm::Type* bytes = vector_of(emitter, 8, 4 * lanes);
  return emitter.CreateIntrinsic(
      llvm::Intrinsic::aarch64_neon_sdot, {total->getType(), bytes},
      {total, emitter.CreateBitCast(factor, bytes), emitter.CreateBitCast(term, bytes)});
}

bool has_instruction(const Target& target, Bundle bundle, unsigned lanes) {
  if (target.is_emulated || lanes > target.lanes(4)) return false;
  if (bundle == Bundle::signed_quads)
    return target.byte_products == ByteProducts::both_signed && lanes >= 2;
  const bool may_saturate =
      bundle == Bundle::small_quads && target.byte_products == ByteProducts::saturating;
  return (target.byte_products == ByteProducts::exact || may_saturate) && lanes >= 8;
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
  if (bundle == Bundle::pairs) {
    const bool is_split = splits_pairs(target) && !target.is_emulated && lanes == 4;
    return (is_split ? add_halves : add_pairs)(emitter, lanes, term, factor, total);
  }
  if (!has_instruction(target, bundle, lanes))
    return add_by_shifts(emitter, bundle, term, factor, total);
  return bundle == Bundle::signed_quads ? add_quads_on_arm(emitter, lanes, term, factor, total)
                                        : add_quads_on_x86(emitter, lanes, term, factor, total);
}

}  // namespace relight
