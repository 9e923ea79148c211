#include "compiler/llvm/lanes.h"

#include <bit>
#include <utility>

namespace relight {

Strip masked_strip(Emitter& emitter, llvm::Value* start, llvm::Value* end, int64_t lanes) {
  llvm::Value* left = emitter.CreateTrunc(emitter.CreateSub(end, start), emitter.getInt32Ty());
  left = emitter.CreateVectorSplat(lanes, left);
  return {lanes, lanes, emitter.CreateICmpSLT(emitter.CreateStepVector(left->getType()), left)};
}

Strip Strip::of(int64_t count) {
  return {static_cast<int64_t>(std::bit_ceil<uint64_t>(count)), count};
}

void for_each_strip(Emitter& emitter, llvm::Value* begin, llvm::Value* end, Index extent,
                    Tiling tiling, llvm::function_ref<void(llvm::Value*, const Strip&)> body) {
  const auto cover = [&](llvm::Value* from, llvm::Value* to, int64_t count) {
    emitter.loop(from, to, emitter.getInt64(count),
                 [&](llvm::Value* start) { body(start, Strip::of(count)); });
  };
  llvm::Value* tail = emitter.end_of_whole_steps(begin, end, tiling.lanes);
  if (extent.is_slot || extent.value >= tiling.lanes) cover(begin, tail, tiling.lanes);
  if (extent.is_slot) {
    if (tiling.are_masks_slow && tiling.masked_lanes < tiling.lanes) {
      llvm::Value* last = emitter.end_of_whole_steps(tail, end, tiling.masked_lanes);
      cover(std::exchange(tail, last), last, tiling.masked_lanes);
    }
    emitter.loop(tail, end, emitter.getInt64(tiling.masked_lanes), [&](llvm::Value* start) {
      body(start, masked_strip(emitter, start, end, tiling.masked_lanes));
    });
  } else if (const int64_t rest = extent.value % tiling.lanes; rest > 0) {
    cover(tail, end, rest);
  }
}

StripAccess::StripAccess(Emitter& emitter, const Strip& strip, DType dtype, llvm::Value* first,
                         Index stride, llvm::Value* offsets)
    : emitter_(emitter),
      strip_(strip),
      dtype_(dtype),
      first_(first),
      stride_(stride),
      offsets_(offsets),
      element_(emitter.stored_type(dtype)),
      alignment_(vector_alignment(dtype, strip.is_aligned && is_dense() ? strip.lanes : 1)) {}

llvm::Value* StripAccess::load() {
  llvm::Type* type = llvm::FixedVectorType::get(element_, strip_.lanes);
  llvm::Value* vector = llvm::Constant::getNullValue(type);
  if (strip_.mask != nullptr && is_dense()) {
    vector = emitter_.CreateMaskedLoad(type, first_, alignment_, strip_.mask, vector);
  } else if (strip_.mask != nullptr) {
    vector = emitter_.CreateMaskedGather(type, addresses(), alignment_, strip_.mask, vector);
  } else if (is_dense()) {
    llvm::Type* exact = llvm::FixedVectorType::get(element_, strip_.count);
    vector = emitter_.slice(emitter_.CreateAlignedLoad(exact, first_, alignment_), 0, strip_.lanes);
  } else {
    for (int64_t lane = 0; lane < strip_.count; ++lane) {
      llvm::Value* element = emitter_.CreateAlignedLoad(element_, address(lane), alignment_);
      vector = emitter_.CreateInsertElement(vector, element, lane);
    }
  }
  return emitter_.from_stored(vector, dtype_);
}

void StripAccess::store(llvm::Value* value) {
  llvm::Value* vector = emitter_.to_stored(emitter_.widen(value, strip_.lanes), dtype_);
  if (strip_.mask != nullptr && is_dense()) {
    emitter_.CreateMaskedStore(vector, first_, alignment_, strip_.mask);
  } else if (strip_.mask != nullptr) {
    emitter_.CreateMaskedScatter(vector, addresses(), alignment_, strip_.mask);
  } else if (is_dense()) {
    emitter_.CreateAlignedStore(emitter_.slice(vector, 0, strip_.count), first_, alignment_);
  } else {
    for (int64_t lane = 0; lane < strip_.count; ++lane) {
      llvm::Value* element = emitter_.CreateExtractElement(vector, lane);
      emitter_.CreateAlignedStore(element, address(lane), alignment_);
    }
  }
}

llvm::Value* StripAccess::address(int64_t lane) {
  llvm::Value* address = emitter_.advance(first_, dtype_, emitter_.getInt64(lane), stride_);
  if (offsets_ == nullptr) return address;
  return emitter_.CreateGEP(element_, address, emitter_.CreateExtractElement(offsets_, lane));
}

llvm::Value* StripAccess::addresses() {
  llvm::Value* stride = emitter_.widen(emitter_.index(stride_), strip_.lanes);
  llvm::Value* steps = emitter_.CreateMul(emitter_.CreateStepVector(stride->getType()), stride);
  if (offsets_ != nullptr) steps = emitter_.CreateAdd(steps, offsets_);
  return emitter_.CreateGEP(element_, first_, steps);
}

}  // namespace relight
