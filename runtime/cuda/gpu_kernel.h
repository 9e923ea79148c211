#pragma once

// Launching a generated kernel, which needs nothing of the compiler.

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/cuda/driver.h"

namespace relight::cuda {

class Stream;

/// The number of points in a loop nest: a constant, times the extents in some of a launch's slots.
struct PointCount {
  int64_t constant = 1;
  std::vector<uint32_t> slots;

  int64_t evaluate(std::span<const int64_t> values) const;
};

/// What a kernel's grid follows from.
struct KernelShape {
  /// The points of the kernel's axes, and of each loop that runs at such a point.
  PointCount points;
  std::vector<PointCount> loops;
  /// The points that a thread takes at once.
  int64_t lanes;
  /// The threads that share the loops of one point.
  int64_t team;
  int64_t warp_threads;
  int64_t block_threads;
  /// Whether several teams share those loops. The kernel then runs once for each phase, and keeps
  /// partial totals of each reduction in between.
  bool splits_loops;
  int64_t phases;
  int64_t reductions;
};

/// A kernel that the driver has loaded.
class GpuKernel {
 public:
  GpuKernel(FunctionHandle function, KernelShape shape)
      : function_(function), shape_(std::move(shape)) {}

  /// Queues the launches for all points, on a grid that suits the extents in the slots.
  void enqueue(Stream& stream, std::span<const int64_t> slots) const;

 private:
  int64_t part_count(int64_t threads, std::span<const int64_t> slots) const;

  FunctionHandle function_;
  KernelShape shape_;
};

}  // namespace relight::cuda
