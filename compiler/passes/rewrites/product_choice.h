#pragma once

// The one decision on how optimized code computes a matrix product or a convolution.

#include <cstdint>

#include "compiler/target/target.h"
#include "runtime/dtype.h"

namespace relight {

enum class ProductMethod : uint8_t {
  /// A sum of broadcast products, which fuses with what comes before it and after it.
  reduction,
  /// A contraction, in a tiled kernel that has what follows it for an epilogue.
  tiles,
  /// The interpreter's own kernel, or on a GPU that of cuBLAS.
  library,
};

/// A product, with typical values for its sizes.
struct ProductShape {
  enum class Kind : uint8_t {
    /// The weights have a row for each column of the result.
    linear,
    matrices,
    /// A convolution with constant weights, one dimension and one group.
    sliding,
    /// Any other convolution.
    convolution,
  };

  Kind kind;
  DType dtype;
  int64_t results;
  /// The results that share one row of the input, such as a convolution's filters.
  int64_t columns;
  /// The products that are summed for each result.
  int64_t terms;
  int64_t weights;
  bool are_weights_constant;
  /// Whether the number of results is a symbol, so that later calls may have more.
  bool may_grow;
  /// Whether it is known, or may be assumed, which of the operands' sizes are 1.
  bool may_broadcast;
  /// The number of weights in each matrix of a batch, if that is a constant, and otherwise 0.
  int64_t weights_per_matrix = 0;
};

ProductMethod choose_method(const ProductShape& product, const Target& target);

}  // namespace relight
