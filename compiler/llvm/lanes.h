#pragma once

#include <algorithm>
#include <cstdint>

#include "compiler/llvm/action_order.h"
#include "compiler/llvm/emitter.h"

namespace relight {

/// The consecutive points of one extent that a run of the body covers as vectors.
struct Lanes {
  /// The vectors' width, a power of two. Lanes without a point read zeros and write nothing.
  int64_t lanes;
  /// The first `count` lanes have a point, unless a mask says which do.
  int64_t count;
  llvm::Value* mask = nullptr;
  /// Whether each dense access starts at a multiple of its `vector_alignment`.
  bool is_aligned = false;

  static Lanes of(int64_t count);
};

/// The points from `start` on that come before `end`, which is not far.
Lanes masked_lanes_from(Emitter& emitter, llvm::Value* start, llvm::Value* end, int64_t lanes);

/// The vector's size, up to that of a GPU's widest access.
inline llvm::Align vector_alignment(DType dtype, int64_t lanes) {
  return llvm::Align(std::min<int64_t>(item_size(dtype) * lanes, widest_gpu_access));
}

/// Covers `[begin, end)` of `extent`, and passes `body` the first point of each vector. Where the
/// extent is constant, `begin` is a multiple of `cover.lanes`, and so is `end` unless it is the
/// extent.
void for_each_vector(Emitter& emitter, llvm::Value* begin, llvm::Value* end, Index extent,
                     VectorCover cover, llvm::function_ref<void(llvm::Value*, const Lanes&)> body);

/// Loads or stores the elements of one access, one for each lane that has a point.
class LaneAccess {
 public:
  /// Each lane is `stride` elements past the one before, and then moved by its own of `offsets`.
  LaneAccess(Emitter& emitter, const Lanes& points, DType dtype, llvm::Value* first, Index stride,
             llvm::Value* offsets = nullptr);

  llvm::Value* load();
  /// A scalar goes to each point.
  void store(llvm::Value* value);

 private:
  bool is_dense() const { return stride_.is(1) && offsets_ == nullptr; }
  llvm::Value* address(int64_t lane);
  llvm::Value* addresses();

  Emitter& emitter_;
  Lanes points_;
  DType dtype_;
  llvm::Value* first_;
  Index stride_;
  llvm::Value* offsets_;
  llvm::Type* element_;
  llvm::Align alignment_;
};

}  // namespace relight
