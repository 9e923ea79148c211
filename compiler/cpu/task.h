#pragma once

#include "compiler/llvm/cursor.h"

namespace relight {

/// One panel of one block of rows, as emitted code knows it.
class Task {
 public:
  static constexpr int64_t cache_line = 64;

  Task(Emitter& task_emitter, const Kernel& task_kernel, llvm::Value* number);

  /// Moves from the panel's first row to one that is counted over all the axes of rows.
  Cursor at_row(Cursor at, llvm::Value* row) const;
  /// Moves from the panel's first row to a line, which is counted over all axes of rows but the
  /// last.
  Cursor at_line(Cursor at, llvm::Value* line) const;
  /// The lanes that have a column, in the vector that starts at this column of the panel.
  Lanes lanes_from(llvm::Value* column) const;
  /// Makes room for the sums of the block.
  llvm::Value* new_buffer() const;
  /// The place of a sum in a buffer that holds those of the block.
  llvm::Value* sum_address(llvm::Value* buffer, llvm::Value* row, llvm::Value* column) const;
  /// Fetches some cache lines into the second cache.
  void prefetch(llvm::Value* start, int64_t lines) const;

  Emitter& emitter;
  const Kernel& kernel;
  const Tiles& tiles;
  const DType dtype;
  /// The number of elements in a register, and of columns in a full panel.
  const int64_t lanes;
  const int64_t width;
  llvm::Type* const vector_type;
  const size_t column_axis;
  const size_t last_row_axis;
  const size_t panel_axis;

  Cursor panel;
  /// The number of rows in all blocks, and the range of this block's rows.
  llvm::Value* all_rows;
  llvm::Value* first_row;
  llvm::Value* end_row;
  /// The number of this panel's columns, which is a constant unless only some panels are narrow.
  llvm::Value* columns;

 private:
  /// Takes the last digit off a number.
  llvm::Value* take_digit(llvm::Value*& number, llvm::Value* base) const;
  Cursor along_axes(Cursor at, size_t first, size_t end, llvm::Value* number) const;
};

}  // namespace relight
