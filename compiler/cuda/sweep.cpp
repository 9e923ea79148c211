#include "compiler/cuda/sweep.h"

#include <vector>

namespace relight {
namespace {

/// A counter below this can take one more step, and still fit a signed 32-bit integer.
constexpr int64_t narrow_count_limit = int64_t{1} << 30;

}  // namespace

Sweep::Sweep(Emitter& emitter, const Kernel& kernel, std::optional<uint32_t> loop,
             const Cursor& outside)
    : emitter_(emitter),
      kernel_(kernel),
      loop_(loop),
      extents_(extents_in(kernel, loop)),
      outside_(outside),
      count_(emitter.getInt64(1)) {
  for (const Index& extent : extents_) count_ = emitter.CreateMul(count_, emitter.index(extent));
}

void Sweep::plainly(Share share, Body body) {
  emitter_.loop(share.first, count_, share.threads,
                [&](llvm::Value* number) { body(locate(number, 1), number); });
}

void Sweep::quickly(Share share, int64_t lanes, Body body) {
  const auto narrow = [&](llvm::Value* wide) {
    return emitter_.CreateTrunc(wide, emitter_.getInt32Ty());
  };
  llvm::Value* fits = emitter_.CreateICmpSLE(count_, emitter_.getInt64(narrow_count_limit));
  llvm::Value* vectors = emitter_.CreateSelect(
      emitter_.CreateAnd(fits, allows_vectors(lanes)),
      emitter_.CreateUDiv(count_, emitter_.getInt64(lanes)), emitter_.getInt64(0));
  emitter_.loop(narrow(share.first), narrow(vectors), narrow(share.threads),
                [&](llvm::Value* vector) {
                  llvm::Value* number = emitter_.CreateNSWMul(vector, emitter_.getInt32(lanes));
                  body(locate(number, lanes), number);
                });

  llvm::Value* covered = emitter_.CreateMul(vectors, emitter_.getInt64(lanes));
  if (covered != count_) plainly({emitter_.CreateAdd(covered, share.first), share.threads}, body);
}

/// No vector may straddle two rows, and each must be aligned.
llvm::Value* Sweep::allows_vectors(int64_t lanes) {
  if (lanes == 1) return emitter_.getTrue();
  llvm::Value* remainders = emitter_.getInt64(0);
  const auto require_multiple = [&](llvm::Value* number, uint64_t power_of_two) {
    remainders = emitter_.CreateOr(remainders, emitter_.CreateAnd(number, power_of_two - 1));
  };
  if (extents_.size() > 1) require_multiple(emitter_.index(extents_.back()), lanes);
  for (size_t number = 0; const Access& access : accesses_of(kernel_)) {
    llvm::Value* address = outside_.address(number++);
    const std::span<const Index> strides = strides_in(access, loop_);
    if (strides.empty() || !strides.back().is(1)) continue;
    if (access.lookup) return emitter_.getFalse();
    require_multiple(emitter_.CreatePtrToInt(address, emitter_.getInt64Ty()),
                     vector_alignment(access.dtype, lanes).value());
    for (const Index& stride : strides.first(strides.size() - 1))
      require_multiple(emitter_.index(stride), lanes);
  }
  return emitter_.CreateIsNull(remainders);
}

Cursor Sweep::locate(llvm::Value* number, int64_t lanes) {
  std::vector<llvm::Value*> positions(extents_.size());
  for (size_t level = extents_.size() - 1; level > 0; --level) {
    llvm::Value* extent = emitter_.CreateTrunc(emitter_.index(extents_[level]), number->getType());
    positions[level] = emitter_.CreateURem(number, extent);
    number = emitter_.CreateUDiv(number, extent);
  }
  positions[0] = number;

  Cursor at = outside_;
  for (size_t level = 0; level < positions.size(); ++level) {
    std::optional<Lanes> points;
    if (lanes > 1 && level + 1 == positions.size())
      points = {.lanes = lanes, .count = lanes, .is_aligned = true};
    llvm::Value* position = emitter_.CreateZExt(positions[level], emitter_.getInt64Ty());
    at = loop_ ? at.along_loop(*loop_, level, position, points)
               : at.along_axis(level, position, points);
  }
  return at;
}

}  // namespace relight
