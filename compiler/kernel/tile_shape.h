#pragma once

// The cost model that sizes a contraction's tiles for the target's registers, caches and cores.

#include <cstdint>

#include "compiler/kernel/kernel.h"
#include "compiler/target/target.h"

namespace relight {

/// The sizes of a contraction, with typical values standing in for symbols.
struct ProductSizes {
  DType dtype;
  int64_t batches;
  /// Whether the results of all batches lie side by side in each row, as those of groups do.
  bool are_batches_interleaved;
  int64_t rows;
  /// The rows that lie evenly spaced, along the innermost of their axes.
  int64_t straight_rows;
  bool are_rows_constant;
  int64_t columns;
  /// The products that are summed for each result, in all the dot products together.
  int64_t terms;
  int64_t dots;
  /// Both operands vary along the columns, so each product has a load of its own.
  bool is_depthwise;
  bool is_packed;
  Bundle bundle = Bundle::none;
};

struct TileShape {
  /// The columns of a panel.
  int64_t width;
  /// All of the tiles but their axes and columns, which the caller fills in.
  Tiles tiles;
};

TileShape choose_tile_shape(const ProductSizes& sizes, const Target& target);
/// For tiles that run along their terms. A weight has `weight_bytes`.
TileShape choose_dot_tile_shape(const ProductSizes& sizes, int64_t weight_bytes,
                                const Target& target);

/// Whether the target adds products of int16 to int32 one by one, as NEON does, rather than in
/// pairs. Each operand of a bundle of pairs then takes two registers.
bool splits_pairs(const Target& target);

}  // namespace relight
