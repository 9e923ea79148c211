#pragma once

#include <map>
#include <vector>

#include "compiler/llvm/emitter.h"
#include "compiler/region/region.h"

namespace relight {

/// Emits a region's assignments and jumps. A back end says where the variables are, and what the
/// other statements do.
class RegionWalk {
 protected:
  using Values = std::vector<llvm::Value*>;

  RegionWalk(const Region& region, Emitter& emitter) : region_(region), emitter_(emitter) {}
  ~RegionWalk() = default;

  void emit_statements();

  virtual llvm::Value* read(uint32_t variable) = 0;
  virtual void write(uint32_t variable, llvm::Value* value) = 0;
  virtual void emit(const Region::Load& load);
  virtual void emit(const Region::Call& call) = 0;
  virtual void emit(const Region::RunKernel& run) = 0;
  virtual void emit(const Region::Errand& errand) = 0;
  /// Must end the block.
  virtual void emit(const Region::Leave& leave) = 0;

  Values compute(const Formula& formula);
  /// Makes the operands the slots of the kernel that is emitted next.
  void use_as_slots(Values operands, const Kernel& kernel);
  llvm::Value* as_pointer(llvm::Value* address);
  /// The bits of a bool, an int64 or a float64 in a `Slot`, and the way back.
  llvm::Value* as_slot(llvm::Value* number);
  llvm::Value* from_slot(llvm::Value* bits, uint32_t variable);
  llvm::Value* slot_in(llvm::Value* array, uint32_t number);
  llvm::Type* type_of(uint32_t variable);

  const Region& region_;

 private:
  void emit(const Region::Assign& assign);
  void emit(const Region::Label& label);
  void emit(const Region::Jump& jump);
  llvm::BasicBlock* block_of(uint32_t label);

  Emitter& emitter_;
  std::map<uint32_t, llvm::BasicBlock*> blocks_;
};

}  // namespace relight
