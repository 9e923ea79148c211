#pragma once

// What the rewrites of convolutions share.

#include <string_view>

#include "compiler/passes/rewrites/product_choice.h"
#include "compiler/passes/rewrites/rewriter.h"

namespace relight {

inline constexpr std::string_view convolution_pattern = R"(
graph(%x, %w, %b : Tensor?, %stride : int[], %padding : int[], %dilation : int[], %groups : int):
  %y = relight::convolution(%x, %w, %b, %stride, %padding, %dilation, %groups)
  return (%y))";
inline constexpr std::string_view convolution_signature = R"(
def forward(x, w, b: Optional[Tensor], stride: List[int], padding: List[int],
            dilation: List[int], groups: int):)";

/// How to compute a match of that pattern. Its settings are constants unless a library does.
ProductMethod convolution_method(const Match& match);

/// A GPU's contraction for a convolution, which reads the image and its padding in place.
Rewrite convolution_in_place(std::function<bool(const Match&)> condition);

/// The contractions for `relight::integer_linear` and `relight::integer_convolution`.
std::vector<Rewrite> integer_contractions();

}  // namespace relight
