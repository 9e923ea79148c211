#include "compiler/cuda/tile_multiplier.h"

#include <array>

#include "compiler/llvm/dot_step.h"

namespace relight {
namespace {

/// The threads form a square, and each has the sums of every 16th row and column.
///
/// A line of shared memory has one term. The points that a thread takes lie side by side in it, so
/// that one access moves them all.
class ScalarMultiplier final : public TileMultiplier {
 public:
  ScalarMultiplier(GpuEmitter& emitter, const BlockTiles& tiles, DType dtype)
      : emitter_(emitter),
        dtype_(dtype),
        shares_{tiles.rows / points_apart, tiles.columns / points_apart},
        own_{emitter.CreateUDiv(emitter.thread(), emitter.getInt64(points_apart)),
             emitter.CreateURem(emitter.thread(), emitter.getInt64(points_apart))} {
    for (const Side side : {rows, columns})
      arrays_[side] = emitter.shared_array(emitter.stored_type(dtype), tile_depth * pitch(side));
  }

  void put(Side side, llvm::Value* term, llvm::Value* first,
           std::span<llvm::Value* const> factors) override {
    llvm::Value* vector = llvm::PoisonValue::get(vector_type(side));
    for (uint64_t index = 0; llvm::Value * factor : factors)
      vector = emitter_.CreateInsertElement(vector, factor, index++);
    emitter_.CreateAlignedStore(vector, address(side, term, first), alignment(side));
  }

  void multiply(std::span<llvm::AllocaInst* const> sums) override {
    for (int64_t term = 0; term < tile_depth; ++term) {
      const auto load = [&](Side side) {
        return emitter_.CreateAlignedLoad(
            vector_type(side), address(side, emitter_.getInt64(term), own_[side]), alignment(side));
      };
      llvm::Value* of_rows = load(rows);
      llvm::Value* of_columns = load(columns);
      for (int64_t index = 0; llvm::AllocaInst * sum : sums) {
        emitter_.CreateStore(
            dot_step(emitter_, is_floating(dtype_) ? Bundle::none : Bundle::pairs,
                     emitter_.lane_of(of_rows, index / shares_[columns]),
                     emitter_.lane_of(of_columns, index % shares_[columns]), emitter_.read(sum)),
            sum);
        ++index;
      }
    }
  }

  std::pair<llvm::Value*, llvm::Value*> place_of(llvm::Value* sum) override {
    const auto point = [&](Side side, llvm::Value* index) {
      return emitter_.CreateAdd(own_[side],
                                emitter_.CreateMul(index, emitter_.getInt64(points_apart)));
    };
    llvm::Value* in_a_row = emitter_.getInt64(shares_[columns]);
    return {point(rows, emitter_.CreateUDiv(sum, in_a_row)),
            point(columns, emitter_.CreateURem(sum, in_a_row))};
  }

 private:
  /// The extra elements move each line to other banks, for threads that store neighbouring terms.
  int64_t pitch(Side side) const {
    return shares_[side] * points_apart + std::max<int64_t>(shares_[side], 2);
  }

  llvm::Type* vector_type(Side side) {
    return llvm::FixedVectorType::get(emitter_.stored_type(dtype_), shares_[side]);
  }

  llvm::Align alignment(Side side) const {
    return llvm::Align(std::min<int64_t>(item_size(dtype_) * shares_[side], widest_gpu_access));
  }

  llvm::Value* address(Side side, llvm::Value* term, llvm::Value* first) {
    return emitter_.advance(emitter_.advance(arrays_[side], dtype_, term, {pitch(side)}), dtype_,
                            first, {shares_[side]});
  }

  GpuEmitter& emitter_;
  DType dtype_;
  /// For each side: how many of its points a thread has, the first of them, and its memory.
  std::array<int64_t, 2> shares_;
  std::array<llvm::Value*, 2> own_;
  std::array<llvm::Value*, 2> arrays_{};
};

/// Each of the eight warps has 16 rows and 32 columns of a tile of 64 by 64, as four fragments.
///
/// A line of shared memory has one point, so that two neighbouring terms are one word.
class TensorCoreMultiplier final : public TileMultiplier {
 public:
  TensorCoreMultiplier(GpuEmitter& emitter, const BlockTiles& tiles, DType dtype)
      : emitter_(emitter),
        dtype_(dtype),
        arrays_{emitter.shared_array(emitter.getInt16Ty(), tiles.rows * pitch),
                emitter.shared_array(emitter.getInt16Ty(), tiles.columns * pitch)} {
    // The thread's bits are, from the top: two for its warp's rows, one for its warp's columns,
    // three for a point of a fragment, and two for a pair of terms.
    const auto field = [&](uint64_t shift, uint64_t mask, uint64_t weight) {
      return emitter.CreateMul(emitter.CreateAnd(emitter.CreateLShr(emitter.thread(), shift), mask),
                               emitter.getInt64(weight));
    };
    first_ = {field(6, 3, 16), field(5, 1, 32)};
    point_ = field(2, 7, 1);
    pair_ = field(0, 3, 2);
  }

  void put(Side side, llvm::Value* term, llvm::Value* first,
           std::span<llvm::Value* const> factors) override {
    for (int64_t index = 0; llvm::Value * factor : factors)
      emitter_.store_element(factor, address(side, plus(first, points_apart * index++), term),
                             dtype_);
  }

  void multiply(std::span<llvm::AllocaInst* const> sums) override {
    const auto word = [&](Side side, int64_t points, int64_t terms) -> llvm::Value* {
      llvm::Value* point = plus(emitter_.CreateAdd(first_[side], point_), points);
      return emitter_.CreateLoad(emitter_.getInt32Ty(), address(side, point, plus(pair_, terms)));
    };
    const std::array left = {word(rows, 0, 0), word(rows, 8, 0), word(rows, 0, 8),
                             word(rows, 8, 8)};
    for (int64_t fragment = 0; fragment < 4; ++fragment) {
      emitter_.multiply_fragments(dtype_, left,
                                  {word(columns, 8 * fragment, 0), word(columns, 8 * fragment, 8)},
                                  sums.subspan(4 * fragment, 4));
    }
  }

  std::pair<llvm::Value*, llvm::Value*> place_of(llvm::Value* sum) override {
    llvm::Value* lower_half = emitter_.CreateShl(emitter_.CreateAnd(sum, 2), 2);
    llvm::Value* fragment = emitter_.CreateShl(emitter_.CreateLShr(sum, 2), 3);
    return {emitter_.CreateAdd(emitter_.CreateAdd(first_[rows], point_), lower_half),
            emitter_.CreateAdd(emitter_.CreateAdd(first_[columns], fragment),
                               emitter_.CreateAdd(pair_, emitter_.CreateAnd(sum, 1)))};
  }

 private:
  /// With 12 words in a line, the words that a warp reads lie in 32 different banks.
  static constexpr int64_t pitch = tile_depth + 8;

  llvm::Value* plus(llvm::Value* number, int64_t more) {
    return emitter_.CreateAdd(number, emitter_.getInt64(more));
  }

  llvm::Value* address(Side side, llvm::Value* point, llvm::Value* term) {
    return emitter_.advance(emitter_.advance(arrays_[side], dtype_, point, {pitch}), dtype_, term,
                            {1});
  }

  GpuEmitter& emitter_;
  DType dtype_;
  std::array<llvm::Value*, 2> arrays_;
  /// The warp's first row and column.
  std::array<llvm::Value*, 2> first_{};
  /// The lane's point within a fragment, and the first of its two terms.
  llvm::Value* point_;
  llvm::Value* pair_;
};

}  // namespace

std::unique_ptr<TileMultiplier> TileMultiplier::make(GpuEmitter& emitter, const BlockTiles& tiles,
                                                     DType dtype) {
  if (tiles.uses_tensor_cores) return std::make_unique<TensorCoreMultiplier>(emitter, tiles, dtype);
  return std::make_unique<ScalarMultiplier>(emitter, tiles, dtype);
}

}  // namespace relight
