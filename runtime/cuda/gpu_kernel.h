// Launching a generated kernel, which needs nothing of the compiler.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace relight::cuda {

class Code;
class Queue;
struct Function;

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
  /// Where a block takes a tile, these are the rows, the columns and the batches, each with the
  /// number that a tile has.
  std::vector<std::pair<PointCount, int64_t>> tiled;
};

/// One of the launches of a fusion group. It has a grid of its own, or is a stage of a sequence, or
/// is either as its sizes say.
struct GpuKernel {
  struct Alone {
    const Function* function;
    KernelShape shape;
  };
  struct Stage {
    const Function* sequence;
    uint32_t number;
    uint32_t first_parameter;
    unsigned threads;
    /// With more steps than this, it runs alone if it can.
    int64_t most_steps;
  };

  /// Submits the launches for all points. `steps` counts the formula's steps over all of them.
  void submit(Queue& queue, std::span<const int64_t> slots, int64_t steps) const;

  std::shared_ptr<const Code> code;
  std::optional<Alone> alone;
  std::optional<Stage> stage;
};

}  // namespace relight::cuda
