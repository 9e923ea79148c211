// The part of `Emitter` that gives each primitive the meaning that formula.h states.

#include <cmath>
#include <cstddef>
#include <limits>
#include <stdexcept>
#include <string>
#include <type_traits>

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include "compiler/llvm/emitter.h"
#include "runtime/element.h"
#include "runtime/formula/math_library.h"

namespace relight {
namespace {

#include "runtime/formula/elementary.h"

using llvm::ConstantFP;
using llvm::ConstantInt;

bool is_signed(DType dtype) { return dtype != DType::uint8 && dtype != DType::boolean; }

/// `element`, in as many lanes as `model` has.
llvm::Type* shaped_like(llvm::Value* model, llvm::Type* element) {
  return model->getType()->getWithNewType(element);
}

[[noreturn]] void reject(Primitive primitive) {
  throw std::logic_error(std::string(info(primitive).name) + " has operands of the wrong dtype");
}

}  // namespace

/// The policy that elementary.h asks for.
template <class Element>
class Emitter::ElementaryOps {
 public:
  using Real = Element;
  using Mask = llvm::Value*;

  struct Float {
    Emitter* emitter;
    llvm::Value* value;

    Float operator+(Float b) const { return {emitter, emitter->CreateFAdd(value, b.value)}; }
    Float operator-(Float b) const { return {emitter, emitter->CreateFSub(value, b.value)}; }
    Float operator*(Float b) const { return {emitter, emitter->CreateFMul(value, b.value)}; }
    Float operator/(Float b) const { return {emitter, emitter->CreateFDiv(value, b.value)}; }
    Mask operator<(Float b) const { return emitter->CreateFCmpOLT(value, b.value); }
    Mask operator==(const Float& b) const { return emitter->CreateFCmpOEQ(value, b.value); }
  };

  struct Int {
    Emitter* emitter;
    llvm::Value* value;

    Int operator+(Int b) const { return {emitter, emitter->CreateAdd(value, b.value)}; }
    Int operator-(Int b) const { return {emitter, emitter->CreateSub(value, b.value)}; }
    Int operator&(Int b) const { return {emitter, emitter->CreateAnd(value, b.value)}; }
    Int operator^(Int b) const { return {emitter, emitter->CreateXor(value, b.value)}; }
    Mask operator==(const Int& b) const { return emitter->CreateICmpEQ(value, b.value); }
  };

  ElementaryOps(Emitter* emitter, llvm::Type* floats)
      : emitter_(emitter),
        floats_(floats),
        ints_(floats->getWithNewType(emitter->getIntNTy(8 * sizeof(Real)))) {}

  Float constant(Real x) const { return {emitter_, ConstantFP::get(floats_, x)}; }
  Int integer(int64_t x) const { return {emitter_, ConstantInt::getSigned(ints_, x)}; }
  Int bits(Float x) const { return {emitter_, emitter_->CreateBitCast(x.value, ints_)}; }
  Float from_bits(Int x) const { return {emitter_, emitter_->CreateBitCast(x.value, floats_)}; }
  Float to_float(Int x) const { return {emitter_, emitter_->CreateSIToFP(x.value, floats_)}; }
  Int shift_left(Int x, int by) const { return {emitter_, emitter_->CreateShl(x.value, by)}; }
  Int shift_right(Int x, int by) const { return {emitter_, emitter_->CreateAShr(x.value, by)}; }
  bool fuses() const { return emitter_->target_.has_fused_multiply_add; }

  Float select(Mask mask, Float a, Float b) const {
    return {emitter_, emitter_->CreateSelect(mask, a.value, b.value)};
  }

  Float multiply_add(Float a, Float b, Float c) const {
    return {emitter_, emitter_->multiply_add(a.value, b.value, c.value)};
  }

  /// The CPU rounds the float64 function's result. A GPU has a function of relight's that does so.
  llvm::Value* from_library(Primitive primitive, llvm::Value* x) const {
    const std::string name(library_function(primitive, DType::float64)->name);
    if (!emitter_->target().is_cpu()) return emitter_->call_library(name + "f", x);
    llvm::Value* wide = emitter_->cast(x, DType::float32, DType::float64);
    return emitter_->CreateFPTrunc(emitter_->call_library(name, wide), floats_);
  }

  Float patch(Float result, Mask lanes, Primitive primitive, Float x) const {
    Emitter& emitter = *emitter_;
    llvm::BasicBlock* usual = emitter.GetInsertBlock();
    llvm::BasicBlock* rare = emitter.new_block("patch");
    llvm::BasicBlock* after = emitter.new_block("patched");
    emitter.CreateCondBr(floats_->isVectorTy() ? emitter.CreateOrReduce(lanes) : lanes, rare, after,
                         llvm::MDBuilder(emitter.getContext()).createUnlikelyBranchWeights());

    emitter.SetInsertPoint(rare);
    llvm::Value* patched =
        emitter.CreateSelect(lanes, from_library(primitive, x.value), result.value);
    rare = emitter.GetInsertBlock();
    emitter.CreateBr(after);

    emitter.SetInsertPoint(after);
    llvm::PHINode* either = emitter.CreatePHI(floats_, 2);
    either->addIncoming(result.value, usual);
    either->addIncoming(patched, rare);
    return {emitter_, either};
  }

 private:
  Emitter* emitter_;
  llvm::Type* floats_;
  llvm::Type* ints_;
};

llvm::Value* Emitter::compute(const Formula& formula, const Step& step,
                              std::span<llvm::Value* const> values) {
  if (step.primitive == Primitive::constant) return constant(step.dtype, step.immediate);

  llvm::SmallVector<llvm::Value*, 3> operands;
  for (const uint32_t operand : std::span(step.operands).first(info(step.primitive).arity)) {
    operands.push_back(values[operand]);
  }
  for (const llvm::Value* operand : operands) {
    if (const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(operand->getType())) {
      for (llvm::Value*& other : operands) other = widen(other, vector->getNumElements());
    }
  }
  const DType dtype = formula.steps[step.operands[0]].dtype;
  llvm::Value* a = operands.front();
  llvm::Value* b = operands.back();

  if (step.primitive == Primitive::cast) return cast(a, dtype, step.dtype);
  if (step.primitive == Primitive::select) return CreateSelect(a, operands[1], operands[2]);
  if (!is_floating(dtype)) return on_integers(step.primitive, is_signed(dtype), a, b);
  if (const auto function = library_function(step.primitive, dtype)) {
    return call_library(function->name, operands);
  }
  return on_floats(step.primitive, a, b);
}

llvm::Value* Emitter::constant(DType dtype, uint64_t bits) {
  llvm::Type* type = register_type(dtype);
  return CreateBitCast(getIntN(type->getScalarSizeInBits(), bits), type);
}

llvm::Value* Emitter::multiply_add(llvm::Value* a, llvm::Value* b, llvm::Value* c) {
  if (!target_.has_fused_multiply_add) return CreateFAdd(CreateFMul(a, b), c);
  return CreateIntrinsic(llvm::Intrinsic::fma, a->getType(), {a, b, c});
}

llvm::Value* Emitter::cast(llvm::Value* x, DType from, DType to) {
  llvm::Type* type = shaped_like(x, register_type(to));
  llvm::Type* halves = shaped_like(x, getHalfTy());
  if (from == DType::float16) return CreateFPExt(CreateBitCast(x, halves), type);
  if (to == DType::float16) return CreateBitCast(CreateFPTrunc(x, halves), type);
  if (from == DType::bfloat16) {
    return CreateBitCast(CreateShl(CreateZExt(x, shaped_like(x, getInt32Ty())), 16), type);
  }
  if (to == DType::bfloat16) return narrow_to_bfloat16(x);

  if (to == DType::boolean) {
    llvm::Value* zero = llvm::Constant::getNullValue(x->getType());
    return is_floating(from) ? CreateFCmpUNE(x, zero) : CreateICmpNE(x, zero);
  }
  if (is_floating(from)) return is_floating(to) ? CreateFPCast(x, type) : float_to_integer(x, type);
  if (is_floating(to)) return is_signed(from) ? CreateSIToFP(x, type) : CreateUIToFP(x, type);
  return CreateIntCast(x, type, is_signed(from));
}

llvm::Value* Emitter::float_to_integer(llvm::Value* x, llvm::Type* type) {
  // LLVM leaves the conversion undefined outside the integer's range.
  const unsigned width = type->getScalarSizeInBits();
  llvm::Value* limit = ConstantFP::get(x->getType(), std::ldexp(1.0, width - 1));
  llvm::Value* fits = CreateFCmpOLT(CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x), limit);
  return CreateSelect(fits, CreateFPToSI(x, type),
                      ConstantInt::get(type, llvm::APInt::getSignedMinValue(width)));
}

/// Rounds in integers, since x86's own instruction flushes subnormals.
llvm::Value* Emitter::narrow_to_bfloat16(llvm::Value* x) {
  llvm::Type* words = shaped_like(x, getInt32Ty());
  llvm::Value* bits = CreateBitCast(x, words);
  llvm::Value* is_odd = CreateAnd(CreateLShr(bits, 16), 1);
  llvm::Value* rounded = CreateAdd(CreateAdd(bits, ConstantInt::get(words, 0x7FFF)), is_odd);
  llvm::Value* upper = CreateSelect(
      CreateFCmpUNO(x, x), ConstantInt::get(words, BFloat16::quiet_nan), CreateLShr(rounded, 16));
  return CreateTrunc(upper, shaped_like(x, getInt16Ty()));
}

llvm::Value* Emitter::on_integers(Primitive primitive, bool is_signed, llvm::Value* a,
                                  llvm::Value* b) {
  namespace intrinsic = llvm::Intrinsic;
  switch (primitive) {
    case Primitive::add:
      return CreateAdd(a, b);
    case Primitive::subtract:
      return CreateSub(a, b);
    case Primitive::multiply:
      return CreateMul(a, b);
    case Primitive::divide:
    case Primitive::remainder:
      return divide_integers(primitive, is_signed, a, b);
    case Primitive::negate:
      return CreateNeg(a);
    case Primitive::absolute:
      return is_signed ? CreateBinaryIntrinsic(intrinsic::abs, a, getFalse()) : a;
    case Primitive::minimum:
      return CreateBinaryIntrinsic(is_signed ? intrinsic::smin : intrinsic::umin, a, b);
    case Primitive::maximum:
      return CreateBinaryIntrinsic(is_signed ? intrinsic::smax : intrinsic::umax, a, b);
    case Primitive::equal:
      return CreateICmpEQ(a, b);
    case Primitive::not_equal:
      return CreateICmpNE(a, b);
    case Primitive::less:
      return is_signed ? CreateICmpSLT(a, b) : CreateICmpULT(a, b);
    case Primitive::less_equal:
      return is_signed ? CreateICmpSLE(a, b) : CreateICmpULE(a, b);
    case Primitive::bit_and:
      return CreateAnd(a, b);
    case Primitive::bit_or:
      return CreateOr(a, b);
    case Primitive::bit_xor:
      return CreateXor(a, b);
    case Primitive::shift_left:
    case Primitive::shift_right:
      return shift(primitive, is_signed, a, b);
    default:
      reject(primitive);
  }
}

llvm::Value* Emitter::divide_integers(Primitive primitive, bool is_signed, llvm::Value* a,
                                      llvm::Value* b) {
  // The divisors that can trap, 0 and -1, are replaced by 1. Their quotient is then `a * b`.
  llvm::Value* one = ConstantInt::get(b->getType(), 1);
  llvm::Value* may_trap = is_signed ? CreateICmpULE(CreateAdd(b, one), one) : CreateIsNull(b);
  llvm::Value* divisor = CreateSelect(may_trap, one, b);
  if (primitive == Primitive::remainder) {
    return is_signed ? CreateSRem(a, divisor) : CreateURem(a, divisor);
  }
  return CreateSelect(may_trap, CreateMul(a, b),
                      is_signed ? CreateSDiv(a, divisor) : CreateUDiv(a, divisor));
}

llvm::Value* Emitter::shift(Primitive primitive, bool is_signed, llvm::Value* a, llvm::Value* b) {
  // Seen as unsigned, a negative amount is too large as well.
  llvm::Type* type = a->getType();
  llvm::Value* most = ConstantInt::get(type, type->getScalarSizeInBits() - 1);
  if (primitive == Primitive::shift_right && is_signed) {
    return CreateAShr(a, CreateBinaryIntrinsic(llvm::Intrinsic::umin, b, most));
  }
  llvm::Value* shifted = primitive == Primitive::shift_left ? CreateShl(a, b) : CreateLShr(a, b);
  return CreateSelect(CreateICmpULE(b, most), shifted, ConstantInt::get(type, 0));
}

llvm::Value* Emitter::on_floats(Primitive primitive, llvm::Value* a, llvm::Value* b) {
  namespace intrinsic = llvm::Intrinsic;
  switch (primitive) {
    case Primitive::add:
      return CreateFAdd(a, b);
    case Primitive::subtract:
      return CreateFSub(a, b);
    case Primitive::multiply:
      return CreateFMul(a, b);
    case Primitive::divide:
      return CreateFDiv(a, b);
    case Primitive::negate:
      return CreateFNeg(a);
    case Primitive::absolute:
      return CreateUnaryIntrinsic(intrinsic::fabs, a);
    case Primitive::minimum:
    case Primitive::maximum: {
      llvm::Value* wins =
          primitive == Primitive::minimum ? CreateFCmpOLT(a, b) : CreateFCmpOGT(a, b);
      llvm::Value* winner = CreateSelect(wins, a, b);
      return CreateSelect(CreateFCmpUNO(a, a), a, winner);
    }
    case Primitive::equal:
      return CreateFCmpOEQ(a, b);
    case Primitive::not_equal:
      return CreateFCmpUNE(a, b);
    case Primitive::less:
      return CreateFCmpOLT(a, b);
    case Primitive::less_equal:
      return CreateFCmpOLE(a, b);
    case Primitive::sqrt:
      return CreateUnaryIntrinsic(intrinsic::sqrt, a);
    case Primitive::floor:
      return CreateUnaryIntrinsic(intrinsic::floor, a);
    case Primitive::ceil:
      return CreateUnaryIntrinsic(intrinsic::ceil, a);
    case Primitive::truncate:
      return CreateUnaryIntrinsic(intrinsic::trunc, a);
    case Primitive::round:
      return CreateUnaryIntrinsic(intrinsic::roundeven, a);
    case Primitive::copy_sign:
      return CreateBinaryIntrinsic(intrinsic::copysign, a, b);
    default:
      return a->getType()->getScalarType()->isFloatTy() ? elementary<float>(primitive, a)
                                                        : elementary<double>(primitive, a);
  }
}

template <class Real>
llvm::Value* Emitter::elementary(Primitive primitive, llvm::Value* x) {
  const Elementary functions(ElementaryOps<Real>(this, x->getType()));
  if (primitive == Primitive::exp) return functions.exp({this, x}).value;
  if (primitive == Primitive::expm1) return functions.expm1({this, x}).value;
  if (primitive == Primitive::log) return functions.log({this, x}).value;
  if (primitive == Primitive::tanh) return functions.tanh({this, x}).value;
  if constexpr (std::is_same_v<Real, float>) {
    if (primitive == Primitive::erf) return functions.erf({this, x}).value;
    if (primitive == Primitive::sin) return functions.sin({this, x}).value;
    if (primitive == Primitive::cos) return functions.cos({this, x}).value;
  }
  reject(primitive);
}

llvm::Value* Emitter::call_library(std::string_view name, llvm::ArrayRef<llvm::Value*> operands) {
  llvm::Type* type = operands[0]->getType();
  const llvm::SmallVector<llvm::Type*, 2> parameters(operands.size(), type->getScalarType());
  llvm::FunctionCallee declared = function_.getParent()->getOrInsertFunction(
      std::string(library_prefix_).append(name),
      llvm::FunctionType::get(type->getScalarType(), parameters, /*isVarArg=*/false));
  auto* callee = llvm::cast<llvm::Function>(declared.getCallee());
  callee->setDoesNotAccessMemory();
  callee->setDoesNotThrow();
  // LLVM would rewrite a function that it knows, and not always to the same bits.
  callee->addFnAttr(llvm::Attribute::NoBuiltin);
  return type->isVectorTy() ? call_for_each_lane(callee, operands) : CreateCall(callee, operands);
}

/// A loop over copies on the stack compiles much faster than a call for each lane. But a target
/// without vector registers keeps each lane in a register anyway, and its stack is slow.
llvm::Value* Emitter::call_for_each_lane(llvm::Function* callee,
                                         llvm::ArrayRef<llvm::Value*> operands) {
  auto* type = llvm::cast<llvm::FixedVectorType>(operands[0]->getType());
  llvm::Type* element = type->getElementType();
  if (target_.vector_bytes == 0) {
    llvm::Value* results = llvm::PoisonValue::get(type);
    for (uint64_t lane = 0; lane < type->getNumElements(); ++lane) {
      llvm::SmallVector<llvm::Value*, 2> arguments;
      for (llvm::Value* operand : operands) arguments.push_back(lane_of(operand, lane));
      results = CreateInsertElement(results, CreateCall(callee, arguments), lane);
    }
    return results;
  }
  llvm::SmallVector<llvm::Value*, 2> copies;
  for (llvm::Value* operand : operands) {
    copies.push_back(new_variable(type));
    CreateStore(operand, copies.back());
  }
  loop(getInt64(0), getInt64(type->getNumElements()), getInt64(1), [&](llvm::Value* lane) {
    llvm::SmallVector<llvm::Value*, 2> arguments;
    for (llvm::Value* copy : copies) {
      arguments.push_back(CreateLoad(element, CreateGEP(element, copy, lane)));
    }
    llvm::Value* result = CreateCall(callee, arguments);
    CreateStore(result, CreateGEP(element, copies[0], lane));
  });
  return CreateLoad(type, copies[0]);
}

}  // namespace relight
