#include "compiler/cpu/tile_nest.h"

#include <algorithm>

#include "compiler/cpu/dot_tiles.h"
#include "compiler/cpu/tile_product.h"
#include "compiler/llvm/placement.h"

namespace relight {
namespace {

/// All that a kernel does besides its dot products. It is a loop over their sums, so that it is
/// compiled once rather than for each register of a tile.
class Epilogue {
 public:
  Epilogue(const Task& task, std::span<llvm::Value* const> buffers)
      : task_(task),
        emitter_(task.emitter),
        buffers_(buffers),
        placements_(place_steps(task.kernel)) {}

  /// A line is a run of rows along the last of their axes.
  void emit() {
    llvm::Value* one = emitter_.getInt64(1);
    if (task_.tiles.row_axes == 1) {
      return emit_line(task_.panel, emitter_.getInt64(0), task_.first_row, task_.end_row);
    }
    llvm::Value* length = emitter_.index(task_.kernel.axes[task_.last_row_axis]);
    llvm::Value* last_line = emitter_.CreateUDiv(emitter_.CreateSub(task_.end_row, one), length);
    emitter_.loop(
        emitter_.CreateUDiv(task_.first_row, length), emitter_.CreateAdd(last_line, one), one,
        [&](llvm::Value* line) {
          llvm::Value* start = emitter_.CreateMul(line, length);
          emit_line(task_.at_line(task_.panel, line), start,
                    emitter_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, start, task_.first_row),
                    emitter_.least(emitter_.CreateAdd(start, length), task_.end_row));
        });
  }

 private:
  void emit_line(const Cursor& line, llvm::Value* start, llvm::Value* begin, llvm::Value* end) {
    const auto runs_along_rows = [&](const Access& output) {
      return output.strides[task_.last_row_axis].is(1) && !output.strides.back().is(1);
    };
    if (std::ranges::all_of(task_.kernel.outputs, runs_along_rows)) {
      emit_by_columns(line, start, begin, end);
    } else {
      emit_by_rows(line, start, begin, end);
    }
  }

  /// Gathering the sums is cheaper than scattering the results, which may be far apart.
  void emit_by_columns(const Cursor& line, llvm::Value* start, llvm::Value* begin,
                       llvm::Value* end) {
    const VectorCover cover = {task_.lanes, task_.lanes, false};
    emitter_.loop(
        emitter_.getInt64(0), task_.columns, emitter_.getInt64(1), [&](llvm::Value* column) {
          const Cursor at = line.along_axis(task_.column_axis, column);
          for_each_vector(emitter_, begin, end, {.is_slot = true}, cover,
                          [&](llvm::Value* row, const Lanes& points) {
                            emit_body(at.along_axis(task_.last_row_axis,
                                                    emitter_.CreateSub(row, start), points),
                                      row, column, task_.width);
                          });
        });
  }

  void emit_by_rows(const Cursor& line, llvm::Value* start, llvm::Value* begin, llvm::Value* end) {
    const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(task_.columns);
    const Index extent = {constant != nullptr ? constant->getSExtValue() : 0, constant == nullptr};
    const bool is_even = constant != nullptr && extent.value % (2 * task_.lanes) == 0;
    const VectorCover cover = {(is_even ? 2 : 1) * task_.lanes, task_.lanes, false};
    emitter_.loop(begin, end, emitter_.getInt64(1), [&](llvm::Value* row) {
      const Cursor at = line.along_axis(task_.last_row_axis, emitter_.CreateSub(row, start));
      for_each_vector(emitter_, emitter_.getInt64(0), task_.columns, extent, cover,
                      [&](llvm::Value* column, const Lanes& points) {
                        emit_body(at.along_axis(task_.column_axis, column, points), row, column, 1);
                      });
    });
  }

  /// The sums for neighbouring lanes lie `spacing` apart.
  void emit_body(Cursor at, llvm::Value* row, llvm::Value* column, int64_t spacing) {
    for (uint32_t dot = 0; dot < buffers_.size(); ++dot) {
      llvm::Value* sums = task_.sum_address(buffers_[dot], row, column);
      at.set_total(dot, LaneAccess(emitter_, *at.points(), task_.dtype, sums, {spacing}).load());
    }
    for (uint32_t step = 0; step < placements_.size(); ++step) {
      if (!placements_[step].loop) at.compute(step);
    }
    for (uint32_t output = 0; output < task_.kernel.outputs.size(); ++output) at.store(output);
  }

  const Task& task_;
  Emitter& emitter_;
  std::span<llvm::Value* const> buffers_;
  const std::vector<Placement> placements_;
};

}  // namespace

void emit_tasks(Emitter& emitter, const Kernel& kernel, llvm::Value* begin, llvm::Value* end) {
  emitter.loop(begin, end, emitter.getInt64(1), [&](llvm::Value* number) {
    const Task task(emitter, kernel, number);
    std::vector<llvm::Value*> buffers;
    buffers.reserve(kernel.reductions.size());
    for (const Reduction& dot : kernel.reductions)
      buffers.push_back(task.tiles.runs_along_terms ? emit_dot_tiles(task, dot)
                                                    : emit_tile_product(task, dot));
    Epilogue(task, buffers).emit();
  });
}

}  // namespace relight
