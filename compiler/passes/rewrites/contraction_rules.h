#pragma once

// What the rewrites of convolutions for the CPU share.

#include <string_view>

#include "compiler/passes/rewrites/rewriter.h"

namespace relight {

inline constexpr std::string_view convolution_pattern = R"(
graph(%x, %w, %b : Tensor?, %stride : int[], %padding : int[], %dilation : int[], %groups : int):
  %y = relight::convolution(%x, %w, %b, %stride, %padding, %dilation, %groups)
  return (%y))";
inline constexpr std::string_view convolution_signature = R"(
def forward(x, w, b: Optional[Tensor], stride: List[int], padding: List[int],
            dilation: List[int], groups: int):)";

/// Whether a match of that pattern is best run as a contraction. Its settings are then constants.
bool is_large_convolution(const Match& match);

}  // namespace relight
