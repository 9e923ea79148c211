#include "compiler/cpu/tile_product.h"

#include <algorithm>
#include <array>

#include "compiler/cpu/register_tile.h"

namespace relight {
namespace {

/// A *slice* of a loop is `length` positions of its extent `level`, with all that lies inside.
struct Slicing {
  size_t level;
  int64_t length;
  int64_t terms;
};

Slicing choose_slicing(std::span<const Index> extents, int64_t depth) {
  int64_t inner = 1;
  for (size_t level = extents.size() - 1;; inner *= extents[level--].value) {
    const int64_t most = std::max<int64_t>(depth / std::max<int64_t>(inner, 1), 1);
    if (extents[level].is_slot) return {level, most, most * inner};
    const int64_t extent = std::max<int64_t>(extents[level].value, 1);
    const auto length =
        static_cast<int64_t>(llvm::divideCeil(extent, llvm::divideCeil(extent, most)));
    if (length < extent || level == 0) return {level, length, length * inner};
  }
}

class TileProduct {
 public:
  TileProduct(const Task& task, const Reduction& dot)
      : task_(task),
        emitter_(task.emitter),
        dot_(dot),
        extents_(task.kernel.loops[dot.loop].extents),
        slicing_(choose_slicing(extents_, task.tiles.depth)),
        is_one_slice_(slicing_.level == 0 && extents_[0].is(slicing_.length)),
        vectors_(task.width / task.lanes),
        operands_{input_of(task.kernel.body, dot.term).value(),
                  input_of(task.kernel.body, dot.factor.value()).value()} {}

  llvm::Value* emit() {
    buffer_ = task_.new_buffer();
    if (!is_one_slice_) clear_buffer();
    start_prefetching();
    emit_slices(0, task_.panel);
    return buffer_;
  }

 private:
  using Cursors = std::vector<Cursor>;

  llvm::Value* integer(int64_t value) const { return emitter_.getInt64(value); }
  DType dtype_of(uint32_t input) const { return task_.kernel.inputs[input].dtype; }

  void clear_buffer() {
    emitter_.loop(task_.first_row, task_.end_row, integer(1), [&](llvm::Value* row) {
      for (int64_t vector = 0; vector < vectors_; ++vector)
        emitter_.CreateStore(llvm::Constant::getNullValue(task_.vector_type),
                             task_.sum_address(buffer_, row, integer(vector * task_.lanes)));
    });
  }

  /// While the tiles work on one slice of packed weights, they fetch the next, each an equal part.
  void start_prefetching() {
    const auto* packed = std::ranges::find_if(
        operands_, [&](uint32_t input) { return task_.kernel.inputs[input].is_packed; });
    if (packed == operands_.end() || task_.tiles.prefetches == 0) return;
    ahead_ = emitter_.new_variable(emitter_.getPtrTy());
    packed_ = *packed;
    llvm::Value* rows = emitter_.CreateSub(task_.end_row, task_.first_row);
    llvm::Value* tiles = emitter_.CreateUDiv(
        emitter_.CreateAdd(rows, integer(task_.tiles.rows - 1)), integer(task_.tiles.rows));
    llvm::Value* bytes = integer(task_.width * item_size(dtype_of(packed_)) - 1);
    prefetch_step_ = emitter_.CreateAdd(emitter_.CreateUDiv(bytes, tiles), integer(1));
  }

  void prefetch_weights() {
    if (ahead_ == nullptr) return;
    llvm::Value* address = emitter_.read(ahead_);
    task_.prefetch(address, task_.tiles.prefetches);
    emitter_.CreateStore(emitter_.CreatePtrAdd(address, prefetch_step_), ahead_);
  }

  /// The epilogue has too little to do to hide a miss in the cache, but the sums have enough.
  void prefetch_for_epilogue(const Cursors& rows) {
    for (size_t index = 0; const Access& access : accesses_of(task_.kernel)) {
      const size_t number = index++;
      if (access.loop || access.lookup || access.is_number || !access.strides.back().is(1) ||
          access.strides[task_.last_row_axis].is(0)) {
        continue;
      }
      const auto lines = llvm::divideCeil(task_.width * item_size(access.dtype), Task::cache_line);
      for (const Cursor& row : rows)
        task_.prefetch(row.address(number), static_cast<int64_t>(lines));
    }
  }

  void emit_slices(size_t level, const Cursor& at) {
    llvm::Value* extent = emitter_.index(extents_[level]);
    if (level < slicing_.level) {
      emitter_.loop(integer(0), extent, integer(1), [&](llvm::Value* position) {
        emit_slices(level + 1, at.along_loop(dot_.loop, level, position));
      });
      return;
    }
    const bool are_equal = !extents_[level].is_slot && extents_[level].value % slicing_.length == 0;
    emitter_.loop(integer(0), extent, integer(slicing_.length), [&](llvm::Value* begin) {
      llvm::Value* length = integer(slicing_.length);
      if (!are_equal) length = emitter_.least(length, emitter_.CreateSub(extent, begin));
      emit_tiles(at.along_loop(dot_.loop, level, begin), length);
    });
  }

  /// `length` is the slice's, and `at` its start.
  void emit_tiles(const Cursor& at, llvm::Value* length) {
    if (ahead_ != nullptr) {
      emitter_.CreateStore(emitter_.advance(at.address(packed_), dtype_of(packed_),
                                            integer(slicing_.terms), {task_.width}),
                           ahead_);
    }
    const int64_t rows = task_.tiles.rows;
    const auto* all_rows = llvm::dyn_cast<llvm::ConstantInt>(task_.all_rows);
    llvm::Value* tail = emitter_.end_of_whole_steps(task_.first_row, task_.end_row, rows);
    const auto cover = [&](llvm::Value* begin, llvm::Value* end, int64_t count, bool may_overhang) {
      emitter_.loop(begin, end, integer(count), [&](llvm::Value* first) {
        emit_across_panel(rows_from(at, first, count, may_overhang), first, length,
                          is_straight(may_overhang));
      });
    };
    if (all_rows == nullptr || all_rows->getSExtValue() >= rows)
      cover(task_.first_row, tail, rows, false);
    const int64_t rest = all_rows != nullptr ? all_rows->getSExtValue() % rows : rows / 2;
    if (rest > 0) cover(tail, task_.end_row, rest, all_rows == nullptr);
  }

  /// Whether no tile turns the corner from one line of rows to the next, or repeats a row.
  bool is_straight(bool may_overhang) const {
    if (may_overhang) return false;
    const Index line = task_.kernel.axes[task_.last_row_axis];
    return task_.tiles.row_axes == 1 || (!line.is_slot && line.value % task_.tiles.rows == 0);
  }

  /// Rows that overhang repeat the last.
  Cursors rows_from(const Cursor& at, llvm::Value* first, int64_t count, bool may_overhang) const {
    Cursors rows = {task_.at_row(at, first)};
    for (int64_t index = 1; index < count; ++index) {
      llvm::Value* row = emitter_.CreateAdd(first, integer(index));
      if (may_overhang) row = emitter_.least(row, emitter_.CreateSub(task_.end_row, integer(1)));
      rows.push_back(is_straight(may_overhang)
                         ? rows.front().along_axis(task_.last_row_axis, integer(index))
                         : task_.at_row(at, row));
    }
    return rows;
  }

  void emit_across_panel(const Cursors& rows, llvm::Value* first, llvm::Value* length,
                         bool are_straight) {
    prefetch_for_epilogue(rows);
    const int64_t tile_width = task_.tiles.vectors * task_.lanes;
    llvm::Value* end = tile_width == task_.width ? integer(tile_width) : task_.columns;
    emitter_.loop(integer(0), end, integer(tile_width), [&](llvm::Value* column) {
      RegisterTile tile(task_, dot_, rows, column, are_straight);
      tile.add_terms(slicing_.level, length, [&] { prefetch_weights(); });
      tile.save(buffer_, first, !is_one_slice_);
    });
  }

  const Task& task_;
  Emitter& emitter_;
  const Reduction& dot_;
  const std::vector<Index>& extents_;
  const Slicing slicing_;
  const bool is_one_slice_;
  /// The number of vectors in a row of the panel.
  const int64_t vectors_;
  /// The numbers of the two inputs that are multiplied.
  const std::array<uint32_t, 2> operands_;
  llvm::Value* buffer_ = nullptr;

  uint32_t packed_ = 0;
  /// The variable with the next address to prefetch, or null if nothing is prefetched.
  llvm::AllocaInst* ahead_ = nullptr;
  llvm::Value* prefetch_step_ = nullptr;
};

}  // namespace

llvm::Value* emit_tile_product(const Task& task, const Reduction& dot) {
  return TileProduct(task, dot).emit();
}

}  // namespace relight
