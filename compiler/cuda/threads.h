// What code for a GPU can ask of its own thread, and how the threads of a block meet.
#pragma once

#include "compiler/llvm/emitter.h"

namespace relight {

/// Goes before the C library's names.
inline constexpr std::string_view libdevice_prefix = "__nv_";

class GpuEmitter : public Emitter {
 public:
  /// Starts the body of an entry, whose parameters become the slots.
  explicit GpuEmitter(llvm::Function& entry);

  // These are `i64`s, along the x dimension unless their names say otherwise.
  llvm::Value* thread();
  llvm::Value* threads_in_block();
  llvm::Value* block();
  llvm::Value* blocks();
  llvm::Value* block_along_y();
  llvm::Value* blocks_along_y();

  /// Waits for all threads of the block, whose stores can then be seen.
  void barrier();
  /// An array in shared memory that is aligned for any vector.
  llvm::Value* shared_array(llvm::Type* element, uint64_t count);

  /// Gives `value` as another lane of the warp has it. The lanes of `mask` must all get here.
  llvm::Value* from_opposite_lane(llvm::Value* value, llvm::Value* mask, uint32_t differing_bits);
  /// A lane with none so far below it keeps its own. The whole warp must get here, as for the next.
  llvm::Value* from_lower_lane(llvm::Value* value, uint32_t distance);
  llvm::Value* from_lane(llvm::Value* value, uint32_t lane);

  /// Adds the product of a 16 by 16 and a 16 by 8 matrix to four sums of each lane. All three are
  /// spread over the warp as `mma.sync` has them, and an `i32` holds two elements.
  void multiply_fragments(DType dtype, llvm::ArrayRef<llvm::Value*> left,
                          llvm::ArrayRef<llvm::Value*> right,
                          std::span<llvm::AllocaInst* const> sums);

 private:
  llvm::Value* special_register(llvm::Intrinsic::ID id);
  llvm::Value* shuffle(llvm::Intrinsic::ID id, llvm::Value* value, llvm::Value* mask,
                       uint32_t operand, uint32_t limit);
};

/// A kernel's entry. With `threads`, it takes no larger block, and so may use fewer registers.
llvm::Function& declare_entry(llvm::Module& module, const std::string& name,
                              llvm::ArrayRef<llvm::Type*> parameters,
                              std::optional<uint32_t> threads = {});

}  // namespace relight
