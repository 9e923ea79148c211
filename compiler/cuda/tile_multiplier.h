// The two ways in which a block multiplies what it has in shared memory.
#pragma once

#include <memory>
#include <span>

#include "compiler/cuda/threads.h"

namespace relight {

/// A tile takes so many terms of each product at a time.
inline constexpr int64_t tile_depth = 16;
/// Each thread brings in one term for every 16th point of a side.
inline constexpr int64_t points_apart = block_threads / tile_depth;

/// Holds `tile_depth` factors for each row and each column of a tile. Each thread has some of the
/// tile's sums.
class TileMultiplier {
 public:
  enum Side : uint8_t { rows, columns };

  /// `dtype` is that of the factors.
  static std::unique_ptr<TileMultiplier> make(GpuEmitter& emitter, const BlockTiles& tiles,
                                              DType dtype);
  virtual ~TileMultiplier() = default;

  /// Stores the factors of one term for the points `first`, `first + points_apart` and so on.
  virtual void put(Side side, llvm::Value* term, llvm::Value* first,
                   std::span<llvm::Value* const> factors) = 0;
  /// Adds the products of all terms to the thread's sums.
  virtual void multiply(std::span<llvm::AllocaInst* const> sums) = 0;
  /// The row and the column within the tile of one of the thread's sums.
  virtual std::pair<llvm::Value*, llvm::Value*> place_of(llvm::Value* sum) = 0;
};

}  // namespace relight
