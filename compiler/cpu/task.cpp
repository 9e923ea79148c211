#include "compiler/cpu/task.h"

#include <utility>

namespace relight {

Task::Task(Emitter& task_emitter, const Kernel& task_kernel, llvm::Value* number)
    : emitter(task_emitter),
      kernel(task_kernel),
      tiles(*kernel.tiles),
      dtype(kernel.reductions.front().dtype),
      lanes(emitter.register_lanes(dtype)),
      width(kernel.axes.back().value),
      vector_type(llvm::FixedVectorType::get(emitter.stored_type(dtype), lanes)),
      column_axis(kernel.axes.size() - 1),
      last_row_axis(column_axis - 1),
      panel_axis(last_row_axis - tiles.row_axes),
      panel(emitter, kernel),
      all_rows(emitter.getInt64(1)) {
  for (size_t axis = panel_axis + 1; axis < column_axis; ++axis)
    all_rows = emitter.CreateMul(all_rows, emitter.index(kernel.axes[axis]));
  llvm::Value* block_rows = emitter.getInt64(tiles.block_rows);
  llvm::Value* blocks = emitter.CreateUDiv(
      emitter.CreateAdd(all_rows, emitter.getInt64(tiles.block_rows - 1)), block_rows);

  llvm::Value* panel_number = take_digit(number, emitter.index(kernel.axes[panel_axis]));
  llvm::Value* batches = emitter.getInt64(1);
  for (size_t axis = 0; axis < panel_axis; ++axis)
    batches = emitter.CreateMul(batches, emitter.index(kernel.axes[axis]));
  llvm::Value* digit = take_digit(number, tiles.are_batches_inner ? batches : blocks);
  llvm::Value* batch = tiles.are_batches_inner ? digit : number;
  first_row = emitter.CreateMul(tiles.are_batches_inner ? number : digit, block_rows);
  end_row = emitter.least(emitter.CreateAdd(first_row, block_rows), all_rows);
  panel = along_axes(panel, 0, panel_axis, batch).along_axis(panel_axis, panel_number);

  columns = emitter.getInt64(width);
  if (tiles.columns.is_slot || tiles.columns.value % width != 0) {
    llvm::Value* before = emitter.CreateMul(panel_number, columns);
    columns = emitter.least(columns, emitter.CreateSub(emitter.index(tiles.columns), before));
  }
}

Lanes Task::lanes_from(llvm::Value* column) const {
  const int64_t fewest_columns = tiles.columns.is_slot ? 1 : (tiles.columns.value - 1) % width + 1;
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(column);
  const bool is_whole = constant != nullptr ? constant->getSExtValue() + lanes <= fewest_columns
                                            : fewest_columns % (tiles.vectors * lanes) == 0;
  return is_whole ? Lanes::of(lanes) : masked_lanes_from(emitter, column, columns, lanes);
}

Cursor Task::at_row(Cursor at, llvm::Value* row) const {
  return along_axes(std::move(at), panel_axis + 1, column_axis, row);
}

Cursor Task::at_line(Cursor at, llvm::Value* line) const {
  return along_axes(std::move(at), panel_axis + 1, last_row_axis, line);
}

llvm::Value* Task::new_buffer() const {
  // The last tile may reach past the block.
  const int64_t rows = tiles.block_rows + tiles.rows;
  return emitter.new_variable(llvm::ArrayType::get(vector_type, rows * (width / lanes)));
}

void Task::prefetch(llvm::Value* start, int64_t lines) const {
  constexpr int second_cache = 2;
  for (int64_t line = 0; line < lines; ++line) {
    emitter.CreateIntrinsic(
        llvm::Intrinsic::prefetch, {emitter.getPtrTy()},
        {emitter.CreatePtrAdd(start, emitter.getInt64(line * cache_line)), emitter.getInt32(0),
         emitter.getInt32(second_cache), emitter.getInt32(1)});
  }
}

llvm::Value* Task::sum_address(llvm::Value* buffer, llvm::Value* row, llvm::Value* column) const {
  llvm::Value* start = emitter.advance(buffer, dtype, emitter.CreateSub(row, first_row), {width});
  return emitter.advance(start, dtype, column, {1});
}

llvm::Value* Task::take_digit(llvm::Value*& number, llvm::Value* base) const {
  if (base == emitter.getInt64(1)) return emitter.getInt64(0);
  return emitter.CreateURem(std::exchange(number, emitter.CreateUDiv(number, base)), base);
}

Cursor Task::along_axes(Cursor at, size_t first, size_t end, llvm::Value* number) const {
  for (size_t axis = end; axis-- > first;) {
    at = at.along_axis(
        axis, axis == first ? number : take_digit(number, emitter.index(kernel.axes[axis])));
  }
  return at;
}

}  // namespace relight
