#include "compiler/cuda/team.h"

#include <algorithm>

namespace relight {

Team::Team(GpuEmitter& emitter, uint32_t size)
    : emitter_(emitter),
      size_(size),
      thread_(emitter.thread()),
      member_(size == 1 ? emitter.getInt64(0) : emitter.CreateAnd(thread_, size - 1)) {}

void Team::combine(std::span<Total> totals) {
  if (size_ == 1 || totals.empty()) return;
  for (Total& total : totals) total.value = combine_in_warp(total, std::min(size_, warp_threads));
  if (size_ <= warp_threads) return;

  const uint32_t warps = size_ / warp_threads;
  std::vector<llvm::Value*> arrays;
  for (const Total& total : totals)
    arrays.push_back(emitter_.shared_array(total.value->getType(), warps));
  const auto element = [&](size_t index, llvm::Value* warp) {
    return emitter_.CreateGEP(totals[index].value->getType(), arrays[index], warp);
  };
  // Some warp may still be reading what the point before left there.
  emitter_.barrier();
  emitter_.when(emitter_.CreateIsNull(emitter_.CreateAnd(thread_, warp_threads - 1)), [&] {
    llvm::Value* warp = emitter_.CreateUDiv(thread_, emitter_.getInt64(warp_threads));
    for (size_t index = 0; index < totals.size(); ++index)
      emitter_.CreateStore(totals[index].value, element(index, warp));
  });
  emitter_.barrier();
  for (size_t index = 0; Total & total : totals) {
    llvm::Value* address = element(index++, emitter_.CreateAnd(thread_, warps - 1));
    total.value = emitter_.CreateLoad(total.value->getType(), address);
    total.value = combine_in_warp(total, warps);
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
    value = emitter_.combine(total.reduction->combine, value,
                             emitter_.from_opposite_lane(value, mask, distance));
  }
  return value;
}

Totals::Totals(Emitter& emitter, const Kernel& kernel, const LoopPass& pass, int64_t block_trips)
    : emitter_(emitter), kernel_(kernel), block_trips_(block_trips) {
  const auto is_sum = [&](uint32_t number) { return is_float_sum(kernel.reductions[number]); };
  const bool has_blocks = block_trips > 0 && std::ranges::any_of(pass.reductions, is_sum);
  for (const uint32_t number : pass.reductions) {
    accumulators_.try_emplace(number, emitter, kernel.reductions[number],
                              Accumulator::Shape{.has_blocks = has_blocks});
  }
  if (!has_blocks) return;
  trips_ = emitter.new_variable(emitter.getInt32Ty());
  emitter.CreateStore(emitter.getInt32(0), trips_);
}

void Totals::add(uint32_t reduction, llvm::Value* term, llvm::Value* factor) {
  accumulators_.at(reduction).add(term, factor, std::nullopt, 0);
}

void Totals::add_terms(uint32_t reduction, const Cursor& at) {
  const StepList steps = terms_of(kernel_, kernel_.reductions[reduction]);
  for (int64_t lane = 0; lane < (at.points() ? at.points()->count : 1); ++lane) {
    const auto operand = [&](size_t index) {
      return index < steps.size() ? emitter_.lane_of(at.value(steps[index]), lane) : nullptr;
    };
    add(reduction, operand(0), operand(1));
  }
}

void Totals::end_trip() {
  if (trips_ == nullptr) return;
  llvm::Value* trips = emitter_.CreateAdd(emitter_.read(trips_), emitter_.getInt32(1));
  emitter_.CreateStore(trips, trips_);
  emitter_.when(emitter_.CreateIsNull(emitter_.CreateURem(trips, emitter_.getInt32(block_trips_))),
                [&] {
                  for (auto& [number, accumulator] : accumulators_) accumulator.end_block();
                });
}

std::vector<Total> Totals::finish(Team& team) {
  std::vector<Total> totals;
  for (auto& [number, accumulator] : accumulators_) {
    accumulator.end_block();
    totals.push_back({&kernel_.reductions[number], accumulator.total()});
  }
  team.combine(totals);
  return totals;
}

}  // namespace relight
