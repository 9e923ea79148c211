#pragma once

#include <cstdint>
#include <span>

#include <llvm/IR/Intrinsics.h>

#include "compiler/llvm/emitter.h"

namespace relight {

/// A special register such as `%tid.x`, as an `i64`.
llvm::Value* special_register(Emitter& emitter, llvm::Intrinsic::ID id);

/// What one thread has of a reduction.
struct Total {
  const Reduction* reduction;
  llvm::Value* value;
};

/// The neighbouring threads that share a point: part of a warp, or a whole block.
class Team {
 public:
  Team(Emitter& emitter, uint32_t size);

  /// This thread's position in the team.
  llvm::Value* member() const { return member_; }

  /// Gives every member the totals of all. Every member must get here.
  void combine(std::span<Total> totals);

 private:
  llvm::Value* combine_in_warp(const Total& total, uint32_t width);
  llvm::Value* exchange(llvm::Value* value, llvm::Value* mask, uint32_t distance);
  llvm::Value* shared_array(llvm::Type* element, uint32_t count);
  void barrier();

  Emitter& emitter_;
  uint32_t size_;
  llvm::Value* thread_;
  llvm::Value* member_;
};

}  // namespace relight
