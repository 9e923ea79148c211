#pragma once

#include <array>
#include <vector>

#include "compiler/cpu/task.h"

namespace relight {

/// The sums of one dot product that are in registers together: some vectors of columns for each of
/// some rows.
class RegisterTile {
 public:
  /// The sums start from zero. `column` counts within the panel, at whose start the rows stand. If
  /// `is_straight`, they follow each other along their last axis.
  RegisterTile(const Task& task, const Reduction& dot, std::vector<Cursor> rows,
               llvm::Value* column, bool is_straight);

  /// Adds the terms at the first `length` positions of the loop's extent `level`, and at all those
  /// inside. Calls `after_term` for each position of the innermost extent.
  void add_terms(size_t level, llvm::Value* length, llvm::function_ref<void()> after_term);

  /// Puts the sums into the block's buffer, or adds them to what is there.
  void save(llvm::Value* buffer, llvm::Value* first_row, bool adds) const;

 private:
  using Cursors = std::vector<Cursor>;

  void add_terms(size_t level, llvm::Value* length, const Cursors& rows,
                 llvm::function_ref<void()> after_term);
  void add_term(const Cursors& rows, llvm::Value* position);
  bool slides(llvm::Value* taps) const;
  void slide(const Cursor& first_row, int64_t taps);
  void add_product(size_t sum, llvm::Value* left, llvm::Value* right);
  llvm::Value* load(uint32_t input, llvm::Value* start, int64_t vector);

  const Access& access(uint32_t input) const { return task_.kernel.inputs[input]; }
  bool is_shared_by_rows(uint32_t input) const;

  const Task& task_;
  Emitter& emitter_;
  const uint32_t loop_;
  const Bundle bundle_;
  /// The numbers of the two inputs that are multiplied.
  const std::array<uint32_t, 2> operands_;
  const Cursors rows_;
  llvm::Value* column_;
  const bool is_straight_;
  std::vector<Lanes> vectors_;
  /// Row by row.
  std::vector<llvm::AllocaInst*> sums_;
};

}  // namespace relight
