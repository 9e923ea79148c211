#include "compiler/cpu/register_tile.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/llvm/dot_step.h"

namespace relight {
namespace {

/// A tile with more sums hides the cost of its loop without being unrolled.
constexpr int64_t most_unrolled_sums = 16;
/// Sliding unrolls all the taps of a window's line.
constexpr int64_t most_sliding_taps = 32;

}  // namespace

RegisterTile::RegisterTile(const Task& task, const Reduction& dot, std::vector<Cursor> rows,
                           llvm::Value* column, bool is_straight)
    : task_(task),
      emitter_(task.emitter),
      loop_(dot.loop),
      bundle_(dot.bundle),
      operands_{input_of(task.kernel.body, dot.term).value(),
                input_of(task.kernel.body, dot.factor.value()).value()},
      rows_(std::move(rows)),
      column_(column),
      is_straight_(is_straight),
      sums_(rows_.size() * task.tiles.vectors) {
  for (int64_t vector = 0; vector < task.tiles.vectors; ++vector) {
    vectors_.push_back(
        task.lanes_from(emitter_.CreateAdd(column, emitter_.getInt64(vector * task.lanes))));
  }
  for (llvm::AllocaInst*& sum : sums_) {
    sum = emitter_.new_variable(task.vector_type);
    emitter_.CreateStore(llvm::Constant::getNullValue(task.vector_type), sum);
  }
}

void RegisterTile::add_terms(size_t level, llvm::Value* length,
                             llvm::function_ref<void()> after_term) {
  Cursors rows;
  for (const Cursor& row : rows_) rows.push_back(row.along_axis(task_.column_axis, column_));
  add_terms(level, length, rows, after_term);
}

void RegisterTile::add_terms(size_t level, llvm::Value* length, const Cursors& rows,
                             llvm::function_ref<void()> after_term) {
  const std::vector<Index>& extents = task_.kernel.loops[loop_].extents;
  llvm::Value* zero = emitter_.getInt64(0);
  if (level + 1 < extents.size()) {
    emitter_.hot_loop(zero, length, emitter_.getInt64(1), [&](llvm::Value* position) {
      Cursors inner;
      for (const Cursor& row : rows) inner.push_back(row.along_loop(loop_, level, position));
      add_terms(level + 1, emitter_.index(extents[level + 1]), inner, after_term);
    });
    return;
  }
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(length);
  if (slides(length)) return slide(rows.front(), constant->getSExtValue());

  // LLVM loads the weights of both copies first, so they must all have a register.
  const bool has_room =
      std::ssize(sums_) + 2 * std::ssize(vectors_) + 2 <= emitter_.target().vector_registers;
  const bool unrolls = constant != nullptr && constant->getSExtValue() % 2 == 0 && has_room &&
                       std::ssize(sums_) <= most_unrolled_sums;
  const int64_t copies = unrolls ? 2 : 1;
  emitter_.hot_loop(zero, length, emitter_.getInt64(copies), [&](llvm::Value* first) {
    for (int64_t copy = 0; copy < copies; ++copy) {
      add_term(rows, emitter_.CreateNSWAdd(first, emitter_.getInt64(copy)));
      after_term();
    }
  });
}

/// Operands that several sums share are loaded once, when the first needs them.
void RegisterTile::add_term(const Cursors& rows, llvm::Value* position) {
  std::map<std::pair<llvm::Value*, int64_t>, llvm::Value*> loaded;
  const auto operand = [&](uint32_t input, const Cursor& row, int64_t vector) {
    const Access& from = access(input);
    if (from.strides.back().is(0)) vector = 0;
    llvm::Value* start = (is_shared_by_rows(input) ? rows.front() : row).address(input);
    llvm::Value*& value = loaded[{start, 2 * vector + (input == operands_[0])}];
    if (value == nullptr) {
      value = load(input, emitter_.advance(start, from.dtype, position, from.loop_strides.back()),
                   vector);
    }
    return value;
  };
  for (size_t sum = 0; const Cursor& row : rows) {
    for (int64_t vector = 0; vector < std::ssize(vectors_); ++vector) {
      llvm::Value* left = operand(operands_[0], row, vector);
      add_product(sum++, left, operand(operands_[1], row, vector));
    }
  }
}

/// In a depthwise convolution, the windows of neighbouring rows overlap. Each pixel is then loaded
/// once, and goes into all the sums that want it.
bool RegisterTile::slides(llvm::Value* taps) const {
  const auto* count = llvm::dyn_cast<llvm::ConstantInt>(taps);
  const Access& image = access(operands_[0]);
  const Index between_rows = image.strides[task_.last_row_axis];
  const Index between_taps = image.loop_strides.back();
  return is_straight_ && vectors_.size() == 1 && count != nullptr &&
         count->getSExtValue() <= most_sliding_taps && !image.strides.back().is(0) &&
         is_shared_by_rows(operands_[1]) && !between_rows.is_slot && !between_taps.is_slot;
}

void RegisterTile::slide(const Cursor& first_row, int64_t taps) {
  const auto [image, filter] = operands_;
  std::map<int64_t, std::vector<std::pair<size_t, int64_t>>> uses_by_offset;
  for (int64_t row = 0; row < std::ssize(sums_); ++row) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t offset = row * access(image).strides[task_.last_row_axis].value +
                             tap * access(image).loop_strides.back().value;
      uses_by_offset[offset].emplace_back(row, tap);
    }
  }
  const auto load_at = [&](uint32_t input, int64_t position, Index stride) {
    return load(input,
                emitter_.advance(first_row.address(input), access(input).dtype,
                                 emitter_.getInt64(position), stride),
                0);
  };
  std::vector<llvm::Value*> weights(taps);
  for (const auto& [offset, uses] : uses_by_offset) {
    llvm::Value* pixel = load_at(image, offset, {1});
    for (const auto& [row, tap] : uses) {
      if (weights[tap] == nullptr)
        weights[tap] = load_at(filter, tap, access(filter).loop_strides.back());
      add_product(row, pixel, weights[tap]);
    }
  }
}

void RegisterTile::add_product(size_t sum, llvm::Value* left, llvm::Value* right) {
  emitter_.CreateStore(dot_step(emitter_, bundle_, left, right, emitter_.read(sums_[sum])),
                       sums_[sum]);
}

llvm::Value* RegisterTile::load(uint32_t input, llvm::Value* start, int64_t vector) {
  const Access& from = access(input);
  const Index stride = from.strides.back();
  llvm::Value* value = nullptr;
  if (stride.is(0)) {
    value = emitter_.widen(emitter_.load_element(start, from.dtype), task_.lanes);
  } else {
    start = emitter_.advance(start, from.dtype, emitter_.getInt64(vector * task_.lanes), stride);
    const Lanes points = from.is_packed ? Lanes::of(task_.lanes) : vectors_[vector];
    value = LaneAccess(emitter_, points, from.dtype, start, stride).load();
  }
  return from.dtype == task_.dtype ? value : emitter_.cast(value, from.dtype, task_.dtype);
}

bool RegisterTile::is_shared_by_rows(uint32_t input) const {
  return std::ranges::all_of(
      std::span(access(input).strides).subspan(task_.panel_axis + 1, task_.tiles.row_axes),
      [](Index stride) { return stride.is(0); });
}

void RegisterTile::save(llvm::Value* buffer, llvm::Value* first_row, bool adds) const {
  llvm::Value* start = task_.sum_address(buffer, first_row, column_);
  for (size_t index = 0; index < sums_.size(); ++index) {
    const size_t place =
        index / vectors_.size() * (task_.width / task_.lanes) + index % vectors_.size();
    llvm::Value* address = emitter_.CreateConstGEP1_64(task_.vector_type, start, place);
    llvm::Value* sum = emitter_.read(sums_[index]);
    const auto add = is_floating(task_.dtype) ? llvm::Instruction::FAdd : llvm::Instruction::Add;
    if (adds) sum = emitter_.CreateBinOp(add, sum, emitter_.CreateLoad(task_.vector_type, address));
    emitter_.CreateStore(sum, address);
  }
}

}  // namespace relight
