#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/formula/expr.h"
#include "runtime/operator/operator.h"

namespace relight {

/// A linear map that slides over the last two dimensions of a tensor. It turns each square window
/// into a square block of the result, by one formula along the columns and then along the rows.
struct BlockMap {
  int64_t window;
  /// The distance from one window to the next.
  int64_t step;
  int64_t block;
  /// The formula from one line of `window` elements to one of `block` elements.
  std::vector<Expr> (*line)(std::span<const Expr>);

  /// Maps the elements of a window to those of a block, both in row-major order.
  std::vector<Expr> trace(std::span<const Expr> elements) const;
  /// The map as a matrix, with a row for each element of the block.
  std::vector<double> coefficients() const;
};

/// Takes float32 tensors, and leaves out what no whole window covers. The result has their order of
/// strides.
Operator block_map(std::string_view schema, const BlockMap& map);

}  // namespace relight
