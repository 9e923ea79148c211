#pragma once

// What the CPU and the CUDA back end share: formulas, slots and loops as LLVM IR.

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include <llvm/IR/IRBuilder.h>

#include "compiler/kernel/kernel.h"
#include "compiler/target/target.h"

namespace relight {

/// A value is a scalar or a vector of any width, and a result is as wide as its widest operand.
/// A bool is an `i1`, and a 16-bit float is its bits. Nothing carries a fast-math flag.
class Emitter : public llvm::IRBuilder<> {
 public:
  /// Starts the body of `function`. The prefix goes before the names of the C library's functions.
  Emitter(llvm::Function& function, Target target, std::string_view library_prefix = {});

  const Target& target() const { return target_; }

  /// Emits any step but an input, with `values` for the steps before it. A constant is a scalar.
  llvm::Value* compute(const Formula& formula, const Step& step,
                       std::span<llvm::Value* const> values);
  /// Emits a whole formula, and gives its outputs.
  std::vector<llvm::Value*> evaluate(const Formula& formula,
                                     llvm::function_ref<llvm::Value*(uint32_t input)> read_input);
  /// What a formula with the inputs (total, term) makes of two values.
  llvm::Value* combine(const Formula& formula, llvm::Value* total, llvm::Value* term);
  llvm::Value* constant(DType dtype, uint64_t bits);
  /// Converts as `Primitive::cast` does.
  llvm::Value* cast(llvm::Value* x, DType from, DType to);
  /// `a * b + c`, which rounds once where the target can.
  llvm::Value* multiply_add(llvm::Value* a, llvm::Value* b, llvm::Value* c);

  /// How many elements a register holds, counting small ones as 32 bits, like their masks.
  int64_t register_lanes(DType dtype) const;
  /// Gives a vector as it is, and puts a scalar in each lane, hoisted as far as the scalar is.
  llvm::Value* widen(llvm::Value* value, int64_t lanes);
  /// A scalar stands for every lane.
  llvm::Value* lane_of(llvm::Value* value, uint64_t lane);
  /// The lanes from `first` on, with zeros for those that `vector` lacks.
  llvm::Value* slice(llvm::Value* vector, int64_t first, int64_t lanes);

  /// The type of one element in memory, and in a register.
  llvm::Type* stored_type(DType dtype);
  llvm::Type* register_type(DType dtype);
  llvm::Value* from_stored(llvm::Value* stored, DType dtype);
  llvm::Value* to_stored(llvm::Value* value, DType dtype);

  /// Each slot has the type that `slot_types` gives it.
  void set_slots(std::vector<llvm::Value*> slots) { slots_ = std::move(slots); }
  llvm::Value* slot(uint32_t number) const { return slots_.at(number); }
  llvm::Value* index(Index index);
  /// The lesser of two signed integers.
  llvm::Value* least(llvm::Value* a, llvm::Value* b);
  llvm::Value* load_element(llvm::Value* address, DType dtype);
  void store_element(llvm::Value* value, llvm::Value* address, DType dtype);
  /// `address`, moved by `count` times `stride` elements.
  llvm::Value* advance(llvm::Value* address, DType dtype, llvm::Value* count, Index stride);

  /// Room on the stack, which becomes registers if it is only read and written whole.
  llvm::AllocaInst* new_variable(llvm::Type* type);
  llvm::Value* read(llvm::AllocaInst* variable);

  /// `for (i = begin; i < end; i += step) body(i)`.
  void loop(llvm::Value* begin, llvm::Value* end, llvm::Value* step,
            llvm::function_ref<void(llvm::Value*)> body);
  /// A loop whose values get registers before those of any other. LLVM takes all loops for equally
  /// long, and would spill a sum of this one to keep a constant of the next.
  void hot_loop(llvm::Value* begin, llvm::Value* end, llvm::Value* step,
                llvm::function_ref<void(llvm::Value*)> body);
  /// Where the part of `[begin, end)` ends that whole steps cover.
  llvm::Value* end_of_whole_steps(llvm::Value* begin, llvm::Value* end, int64_t step);
  /// `if (condition) body()`.
  void when(llvm::Value* condition, llvm::function_ref<void()> body);
  llvm::BasicBlock* new_block(const char* name);

 private:
  template <class Element>
  class ElementaryOps;

  llvm::Value* float_to_integer(llvm::Value* x, llvm::Type* type);
  llvm::Value* narrow_to_bfloat16(llvm::Value* x);
  llvm::Value* on_integers(Primitive primitive, bool is_signed, llvm::Value* a, llvm::Value* b);
  llvm::Value* divide_integers(Primitive primitive, bool is_signed, llvm::Value* a, llvm::Value* b);
  llvm::Value* shift(Primitive primitive, bool is_signed, llvm::Value* a, llvm::Value* b);
  llvm::Value* on_floats(Primitive primitive, llvm::Value* a, llvm::Value* b);
  template <class Real>
  llvm::Value* elementary(Primitive primitive, llvm::Value* x);
  llvm::Value* call_library(std::string_view name, llvm::ArrayRef<llvm::Value*> operands);
  llvm::Value* call_for_each_lane(llvm::Function* callee, llvm::ArrayRef<llvm::Value*> operands);

  llvm::Function& function_;
  Target target_;
  std::string_view library_prefix_;
  std::vector<llvm::Value*> slots_;
};

/// A pointer, a double or an `i64` for each slot, as the kernel uses it.
std::vector<llvm::Type*> slot_types(const Kernel& kernel, llvm::LLVMContext& context);

/// A tensor's address is a multiple of its element size, and of no more.
inline llvm::Align element_alignment(DType dtype) { return llvm::Align(item_size(dtype)); }

}  // namespace relight
