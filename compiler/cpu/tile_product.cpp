#include "compiler/cpu/tile_product.h"

#include <algorithm>
#include <array>
#include <map>

namespace relight {
namespace {

constexpr int64_t cache_line = 64;
/// `llvm.prefetch`'s number for "into the second cache".
constexpr int second_cache = 2;
/// A tile with more sums hides the cost of its loop without being unrolled.
constexpr int64_t most_unrolled_sums = 16;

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
        loop_(dot.loop),
        extents_(task.kernel.loops[dot.loop].extents),
        slicing_(choose_slicing(extents_, task.tiles.depth)),
        is_one_slice_(slicing_.level == 0 && extents_[0].is(slicing_.length)),
        vectors_(task.width / task.lanes),
        vector_type_(llvm::FixedVectorType::get(emitter_.stored_type(task.dtype), task.lanes)),
        operands_{input_of(task.kernel.body, dot.term).value(),
                  input_of(task.kernel.body, dot.factor.value()).value()} {}

  llvm::Value* emit() {
    // The last tile may reach past the block.
    const int64_t rows = task_.tiles.block_rows + task_.tiles.rows;
    buffer_ = emitter_.new_variable(llvm::ArrayType::get(vector_type_, rows * vectors_));
    if (!is_one_slice_) clear_buffer();
    start_prefetching();
    emit_slices(0, task_.panel);
    return buffer_;
  }

 private:
  using Cursors = std::vector<Cursor>;
  using Sums = std::vector<llvm::AllocaInst*>;

  llvm::Value* integer(int64_t value) const { return emitter_.getInt64(value); }
  DType dtype_of(uint32_t input) const { return task_.kernel.inputs[input].dtype; }
  llvm::Value* zeros() const { return llvm::Constant::getNullValue(vector_type_); }

  void clear_buffer() {
    emitter_.loop(task_.first_row, task_.end_row, integer(1), [&](llvm::Value* row) {
      for (int64_t vector = 0; vector < vectors_; ++vector)
        emitter_.CreateStore(zeros(),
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

  void prefetch() {
    if (ahead_ == nullptr) return;
    llvm::Value* address = emitter_.read(ahead_);
    for (int64_t line = 0; line < task_.tiles.prefetches; ++line) {
      emitter_.CreateIntrinsic(
          llvm::Intrinsic::prefetch, {emitter_.getPtrTy()},
          {emitter_.CreatePtrAdd(address, integer(line * cache_line)), emitter_.getInt32(0),
           emitter_.getInt32(second_cache), emitter_.getInt32(1)});
    }
    emitter_.CreateStore(emitter_.CreatePtrAdd(address, prefetch_step_), ahead_);
  }

  void emit_slices(size_t level, const Cursor& at) {
    llvm::Value* extent = emitter_.index(extents_[level]);
    if (level < slicing_.level) {
      emitter_.loop(integer(0), extent, integer(1), [&](llvm::Value* position) {
        emit_slices(level + 1, at.along_loop(loop_, level, position));
      });
      return;
    }
    const bool are_equal = !extents_[level].is_slot && extents_[level].value % slicing_.length == 0;
    emitter_.loop(integer(0), extent, integer(slicing_.length), [&](llvm::Value* begin) {
      llvm::Value* length = integer(slicing_.length);
      if (!are_equal) length = emitter_.least(length, emitter_.CreateSub(extent, begin));
      emit_tiles(at.along_loop(loop_, level, begin), length);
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
        emit_tile(rows_from(at, first, count, may_overhang), first, length);
      });
    };
    if (all_rows == nullptr || all_rows->getSExtValue() >= rows)
      cover(task_.first_row, tail, rows, false);
    const int64_t rest = all_rows != nullptr ? all_rows->getSExtValue() % rows : rows / 2;
    if (rest > 0) cover(tail, task_.end_row, rest, all_rows == nullptr);
  }

  /// Rows that overhang repeat the last.
  Cursors rows_from(const Cursor& at, llvm::Value* first, int64_t count, bool may_overhang) const {
    const Index line = task_.kernel.axes[task_.last_row_axis];
    const bool is_straight =
        task_.tiles.row_axes == 1 || (!line.is_slot && line.value % task_.tiles.rows == 0);
    Cursors rows = {task_.at_row(at, first)};
    for (int64_t index = 1; index < count; ++index) {
      llvm::Value* row = emitter_.CreateAdd(first, integer(index));
      if (may_overhang) row = emitter_.least(row, emitter_.CreateSub(task_.end_row, integer(1)));
      rows.push_back(is_straight && !may_overhang
                         ? rows.front().along_axis(task_.last_row_axis, integer(index))
                         : task_.at_row(at, row));
    }
    return rows;
  }

  void emit_tile(const Cursors& rows, llvm::Value* first, llvm::Value* length) {
    Sums sums(rows.size() * vectors_);
    for (llvm::AllocaInst*& sum : sums) {
      sum = emitter_.new_variable(vector_type_);
      emitter_.CreateStore(zeros(), sum);
    }
    emit_terms(slicing_.level, length, rows, sums);

    llvm::Value* start = task_.sum_address(buffer_, first, integer(0));
    for (size_t index = 0; index < sums.size(); ++index) {
      llvm::Value* address = emitter_.CreateConstGEP1_64(vector_type_, start, index);
      llvm::Value* sum = emitter_.read(sums[index]);
      if (!is_one_slice_)
        sum = emitter_.CreateFAdd(sum, emitter_.CreateLoad(vector_type_, address));
      emitter_.CreateStore(sum, address);
    }
  }

  void emit_terms(size_t level, llvm::Value* extent, const Cursors& rows, const Sums& sums) {
    const bool is_innermost = level + 1 == extents_.size();
    const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(extent);
    const bool unrolls = is_innermost && constant != nullptr && constant->getSExtValue() % 2 == 0 &&
                         std::ssize(sums) <= most_unrolled_sums;
    const int64_t copies = unrolls ? 2 : 1;
    emitter_.loop(integer(0), extent, integer(copies), [&](llvm::Value* first) {
      for (int64_t copy = 0; copy < copies; ++copy) {
        llvm::Value* position = emitter_.CreateNSWAdd(first, integer(copy));
        if (is_innermost) {
          add_term(rows, position, sums);
          continue;
        }
        Cursors inner;
        for (const Cursor& row : rows) inner.push_back(row.along_loop(loop_, level, position));
        emit_terms(level + 1, emitter_.index(extents_[level + 1]), inner, sums);
      }
    });
  }

  /// Operands that several sums share are loaded once, when the first needs them.
  void add_term(const Cursors& rows, llvm::Value* position, const Sums& sums) {
    std::map<std::pair<llvm::Value*, int64_t>, llvm::Value*> loaded;
    const auto operand = [&](uint32_t input, const Cursor& row, int64_t vector) {
      const Access& access = task_.kernel.inputs[input];
      if (access.strides.back().is(0)) vector = 0;
      const bool is_shared = std::ranges::all_of(
          std::span(access.strides).subspan(task_.panel_axis + 1, task_.tiles.row_axes),
          [](Index stride) { return stride.is(0); });
      llvm::Value* start = (is_shared ? rows.front() : row).address(input);
      llvm::Value*& value = loaded[{start, 2 * vector + (input == operands_[0])}];
      if (value == nullptr) {
        start = emitter_.advance(start, access.dtype, position, access.loop_strides.back());
        value = load(access, start, vector);
        if (access.dtype != task_.dtype) value = emitter_.cast(value, access.dtype, task_.dtype);
      }
      return value;
    };
    for (auto sum = sums.begin(); const Cursor& row : rows) {
      for (int64_t vector = 0; vector < vectors_; ++vector, ++sum) {
        llvm::Value* left = operand(operands_[0], row, vector);
        llvm::Value* right = operand(operands_[1], row, vector);
        emitter_.CreateStore(emitter_.multiply_add(left, right, emitter_.read(*sum)), *sum);
      }
    }
    prefetch();
  }

  llvm::Value* load(const Access& access, llvm::Value* start, int64_t vector) {
    const Index stride = access.strides.back();
    if (stride.is(0))
      return emitter_.widen(emitter_.load_element(start, access.dtype), task_.lanes);
    llvm::Value* first = integer(vector * task_.lanes);
    const Lanes& points = access.is_packed ? Lanes::of(task_.lanes) : task_.panel_vectors[vector];
    return LaneAccess(emitter_, points, access.dtype,
                      emitter_.advance(start, access.dtype, first, stride), stride)
        .load();
  }

  const Task& task_;
  Emitter& emitter_;
  const uint32_t loop_;
  const std::vector<Index>& extents_;
  const Slicing slicing_;
  const bool is_one_slice_;
  /// The number of vectors in a row of a tile.
  const int64_t vectors_;
  llvm::Type* vector_type_;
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
