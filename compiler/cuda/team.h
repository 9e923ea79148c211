#pragma once

#include <map>
#include <span>
#include <vector>

#include "compiler/cuda/threads.h"
#include "compiler/llvm/accumulator.h"
#include "compiler/llvm/action_order.h"
#include "compiler/llvm/cursor.h"

namespace relight {

/// What one thread has of a reduction.
struct Total {
  const Reduction* reduction;
  llvm::Value* value;
};

/// The neighbouring threads that share a point: part of a warp, or a whole block.
class Team {
 public:
  Team(GpuEmitter& emitter, uint32_t size);

  /// This thread's position in the team.
  llvm::Value* member() const { return member_; }
  /// Gives every member the totals of all. Every member must get here.
  void combine(std::span<Total> totals);

 private:
  llvm::Value* combine_in_warp(const Total& total, uint32_t width);

  GpuEmitter& emitter_;
  uint32_t size_;
  llvm::Value* thread_;
  llvm::Value* member_;
};

/// One thread's totals during one pass.
class Totals {
 public:
  /// Float sums move into float64 every `block_trips` trips round the loop, unless that is 0.
  Totals(Emitter& emitter, const Kernel& kernel, const LoopPass& pass, int64_t block_trips);

  void add(uint32_t reduction, llvm::Value* term, llvm::Value* factor = nullptr);
  /// Adds the term of each lane to the reduction's total.
  void add_terms(uint32_t reduction, const Cursor& at);
  void end_trip();
  /// Gives the totals of the whole team.
  std::vector<Total> finish(Team& team);

 private:
  Emitter& emitter_;
  const Kernel& kernel_;
  int64_t block_trips_;
  std::map<uint32_t, Accumulator> accumulators_;
  /// The count of trips round the loop, or null unless sums go in blocks.
  llvm::AllocaInst* trips_ = nullptr;
};

}  // namespace relight
