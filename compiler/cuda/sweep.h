#pragma once

// How threads cover the points of a kernel's axes or of one of its loops.

#include <cstdint>
#include <optional>

#include "compiler/llvm/cursor.h"

namespace relight {

/// A thread takes every `threads`th piece of work from `first` on. Both are `i64`s below 2³⁰.
struct Share {
  llvm::Value* first;
  llvm::Value* threads;
};

/// The points are numbered with the last extent fastest, so that neighbouring threads touch
/// neighbouring elements.
class Sweep {
 public:
  using Body = llvm::function_ref<void(Cursor at, llvm::Value* number)>;

  /// Sweeps the loop or, if none is given, the axes.
  Sweep(Emitter& emitter, const Kernel& kernel, std::optional<uint32_t> loop,
        const Cursor& outside);

  llvm::Value* point_count() const { return count_; }

  /// Runs the body on one point at a time, in 64-bit arithmetic.
  void plainly(Share share, Body body);
  /// Runs the body in aligned vectors and 32-bit arithmetic if the launch's addresses and sizes
  /// allow that, and plainly for whatever is left. So the body is emitted twice.
  void quickly(Share share, int64_t lanes, Body body);

  llvm::Value* allows_vectors(int64_t lanes);
  /// The cursor at so many points from the one with this number on. It divides in the number's
  /// width.
  Cursor locate(llvm::Value* number, int64_t lanes);

 private:
  Emitter& emitter_;
  const Kernel& kernel_;
  std::optional<uint32_t> loop_;
  std::span<const Index> extents_;
  const Cursor& outside_;
  llvm::Value* count_;
};

}  // namespace relight
