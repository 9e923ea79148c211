#pragma once

// The tuples that stand for PyTorch's packed layers. Each `restore` takes the state that a file has
// for one, and fails where that is malformed.

#include <string_view>

#include "runtime/value.h"

namespace relight {

/// `(weight, bias, scales)`, with one float32 scale, or one for each filter. The weight counts
/// steps from its zero point, in int8 where that suits and else in float32, in which small sums are
/// exact too. It is float16 in a layer that does not round its input.
inline constexpr std::string_view packed_weights = "(Tensor, Tensor?, Tensor)";
Value pack_weights(const Tensor& weight, const Value& bias);
Value restore_linear(const Value& state);

/// `(weights, stride, padding, dilation, output padding, groups, is transposed)`. As in PyTorch, a
/// convolution of sequences is one of images with one row.
inline constexpr std::string_view packed_convolution =
    "((Tensor, Tensor?, Tensor), int[], int[], int[], int[], int, bool)";

struct ConvolutionSettings {
  Sizes stride;
  Sizes padding;
  Sizes dilation;
  Sizes output_padding;
  int64_t groups;
  bool is_transposed;
};

Value pack_convolution(const Tensor& weight, const Value& bias,
                       const ConvolutionSettings& settings);
Value restore_convolution(const Value& state);

/// `(weights for the input, weights for the state, steps)`. What they multiply is rounded to so
/// many steps, unless that is 0.
inline constexpr std::string_view packed_cell =
    "((Tensor, Tensor?, Tensor), (Tensor, Tensor?, Tensor), int)";
Value restore_cell(const Value& state);

/// `(levels, scales, offsets, bits)`. An element of a row is `level * scale + offset`.
inline constexpr std::string_view packed_table = "(Tensor, Tensor, Tensor, int)";
Value pack_table(const Tensor& weight);
Value restore_table(const Value& state);

}  // namespace relight
