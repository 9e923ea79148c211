#include "compiler/llvm/lanes.h"

#include <bit>
#include <utility>

namespace relight {

Lanes masked_lanes_from(Emitter& emitter, llvm::Value* start, llvm::Value* end, int64_t lanes) {
  llvm::Value* left = emitter.CreateTrunc(emitter.CreateSub(end, start), emitter.getInt32Ty());
  left = emitter.CreateVectorSplat(lanes, left);
  return {lanes, lanes, emitter.CreateICmpSLT(emitter.CreateStepVector(left->getType()), left)};
}

Lanes Lanes::of(int64_t count) {
  return {static_cast<int64_t>(std::bit_ceil<uint64_t>(count)), count};
}

void for_each_vector(Emitter& emitter, llvm::Value* begin, llvm::Value* end, Index extent,
                     VectorCover cover, llvm::function_ref<void(llvm::Value*, const Lanes&)> body) {
  const auto run_whole = [&](llvm::Value* from, llvm::Value* to, int64_t count) {
    emitter.loop(from, to, emitter.getInt64(count),
                 [&](llvm::Value* start) { body(start, Lanes::of(count)); });
  };
  llvm::Value* tail = emitter.end_of_whole_steps(begin, end, cover.lanes);
  if (extent.is_slot || extent.value >= cover.lanes) run_whole(begin, tail, cover.lanes);
  if (extent.is_slot) {
    if (cover.are_masks_slow && cover.masked_lanes < cover.lanes) {
      llvm::Value* last = emitter.end_of_whole_steps(tail, end, cover.masked_lanes);
      run_whole(std::exchange(tail, last), last, cover.masked_lanes);
    }
    emitter.loop(tail, end, emitter.getInt64(cover.masked_lanes), [&](llvm::Value* start) {
      body(start, masked_lanes_from(emitter, start, end, cover.masked_lanes));
    });
  } else if (const int64_t rest = extent.value % cover.lanes; rest > 0) {
    run_whole(tail, end, rest);
  }
}

LaneAccess::LaneAccess(Emitter& emitter, const Lanes& points, DType dtype, llvm::Value* first,
                       Index stride, llvm::Value* offsets)
    : emitter_(emitter),
      points_(points),
      dtype_(dtype),
      first_(first),
      stride_(stride),
      offsets_(offsets),
      element_(emitter.stored_type(dtype)),
      alignment_(vector_alignment(dtype, points.is_aligned && is_dense() ? points.lanes : 1)) {}

llvm::Value* LaneAccess::load() {
  llvm::Type* type = llvm::FixedVectorType::get(element_, points_.lanes);
  llvm::Value* vector = llvm::Constant::getNullValue(type);
  if (points_.mask != nullptr && is_dense()) {
    vector = emitter_.CreateMaskedLoad(type, first_, alignment_, points_.mask, vector);
  } else if (points_.mask != nullptr) {
    vector = emitter_.CreateMaskedGather(type, addresses(), alignment_, points_.mask, vector);
  } else if (is_dense()) {
    llvm::Type* exact = llvm::FixedVectorType::get(element_, points_.count);
    vector =
        emitter_.slice(emitter_.CreateAlignedLoad(exact, first_, alignment_), 0, points_.lanes);
  } else {
    for (int64_t lane = 0; lane < points_.count; ++lane) {
      llvm::Value* element = emitter_.CreateAlignedLoad(element_, address(lane), alignment_);
      vector = emitter_.CreateInsertElement(vector, element, lane);
    }
  }
  return emitter_.from_stored(vector, dtype_);
}

void LaneAccess::store(llvm::Value* value) {
  llvm::Value* vector = emitter_.to_stored(emitter_.widen(value, points_.lanes), dtype_);
  if (points_.mask != nullptr && is_dense()) {
    emitter_.CreateMaskedStore(vector, first_, alignment_, points_.mask);
  } else if (points_.mask != nullptr) {
    emitter_.CreateMaskedScatter(vector, addresses(), alignment_, points_.mask);
  } else if (is_dense()) {
    emitter_.CreateAlignedStore(emitter_.slice(vector, 0, points_.count), first_, alignment_);
  } else {
    for (int64_t lane = 0; lane < points_.count; ++lane) {
      llvm::Value* element = emitter_.CreateExtractElement(vector, lane);
      emitter_.CreateAlignedStore(element, address(lane), alignment_);
    }
  }
}

llvm::Value* LaneAccess::address(int64_t lane) {
  llvm::Value* address = emitter_.advance(first_, dtype_, emitter_.getInt64(lane), stride_);
  if (offsets_ == nullptr) return address;
  return emitter_.CreateGEP(element_, address, emitter_.CreateExtractElement(offsets_, lane));
}

llvm::Value* LaneAccess::addresses() {
  llvm::Value* stride = emitter_.widen(emitter_.index(stride_), points_.lanes);
  llvm::Value* steps = emitter_.CreateMul(emitter_.CreateStepVector(stride->getType()), stride);
  if (offsets_ != nullptr) steps = emitter_.CreateAdd(steps, offsets_);
  return emitter_.CreateGEP(element_, first_, steps);
}

}  // namespace relight
