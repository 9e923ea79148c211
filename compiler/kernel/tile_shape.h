#pragma once

// The cost model that sizes a contraction's tiles for the host's registers, caches and cores.

#include <cstdint>

#include "compiler/kernel/kernel.h"

namespace relight {

/// Typical values stand in for symbols.
struct ProductSizes {
  DType dtype;
  int64_t batches;
  int64_t rows;
  /// The rows that lie evenly spaced, along the innermost of their axes.
  int64_t straight_rows;
  bool are_rows_constant;
  int64_t columns;
  /// Summed for each result, in all the dot products together.
  int64_t terms;
  int64_t dots;
  /// Both operands vary along the columns, so each product has a load of its own.
  bool is_depthwise;
  bool is_packed;
};

struct TileShape {
  /// Of a panel.
  int64_t width;
  /// Without its axes and columns.
  Tiles tiles;
};

TileShape choose_tile_shape(const ProductSizes& sizes);

}  // namespace relight
