#pragma once

#include "compiler/llvm/cursor.h"

namespace relight {

/// One panel of one block of rows, as emitted code knows it.
class Task {
 public:
  Task(Emitter& task_emitter, const Kernel& task_kernel, llvm::Value* number);

  /// Moves from the panel's first row to one that is counted over all the axes of rows.
  Cursor at_row(Cursor at, llvm::Value* row) const;
  /// Likewise over all but the last of those axes.
  Cursor at_line(Cursor at, llvm::Value* line) const;
  /// The place of a sum in a buffer that holds those of the block.
  llvm::Value* sum_address(llvm::Value* buffer, llvm::Value* row, llvm::Value* column) const;

  Emitter& emitter;
  const Kernel& kernel;
  const Tiles& tiles;
  const DType dtype;
  /// Of a register, and of a panel.
  const int64_t lanes;
  const int64_t width;
  const size_t column_axis;
  const size_t last_row_axis;
  const size_t panel_axis;

  Cursor panel;
  /// Those of all blocks, and those of this one.
  llvm::Value* all_rows;
  llvm::Value* first_row;
  llvm::Value* end_row;
  /// A constant unless only some panels are narrow.
  llvm::Value* columns;
  /// The lanes of each of a row's vectors that have a column.
  std::vector<Lanes> panel_vectors;

 private:
  /// Takes the last digit off a number.
  llvm::Value* take_digit(llvm::Value*& number, llvm::Value* base) const;
  Cursor along_axes(Cursor at, size_t first, size_t end, llvm::Value* number) const;
};

}  // namespace relight
