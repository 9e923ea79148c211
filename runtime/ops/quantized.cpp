// Dynamically quantized linear layers. They round as PyTorch does, but multiply in float32.

#include "runtime/ops/quantized.h"

#include <fmt/core.h>

#include "runtime/operator/define.h"

namespace relight {
namespace {

void define_packing(Registry& registry) {
  for (const auto& [suffix, weight] :
       {std::pair{"", "W"}, {"_fp16", "W.clamp(-65504., 65504.).half().float()"}}) {
    registry.add(composite(
        fmt::format("quantized::linear_prepack{}(Tensor W, Tensor? B=None) -> ((Tensor, Tensor?))",
                    suffix),
        fmt::format("return {}, B", weight)));
    registry.add(composite(fmt::format("quantized::linear_unpack{}((Tensor, Tensor?) W_prepack) -> "
                                       "(Tensor W_origin, Tensor? B_origin)",
                                       suffix),
                           "return W_prepack"));
  }
}

void define_layers(Registry& registry) {
  // Rounds to the nearest of evenly spaced levels, which span the elements and include zero.
  registry.add(composite("relight::round_to_levels(Tensor X, int steps) -> Tensor", R"(
      if X.numel() == 0:
          return X.clone()
      least = X.min().clamp(max=0.).double()
      spacing = (X.max().clamp(min=0.).double() - least) / steps
      zero = torch.round(-least / spacing).nan_to_num(0.).float()
      scale = spacing.float().clamp(min=6.1e-5)
      return ((torch.round(X * scale.reciprocal()) + zero).clamp(0, steps) - zero) * scale
  )"));
  for (const auto& [infix, activation] : {std::pair{"", ""}, {"_relu", ".relu()"}}) {
    registry.add(composite(fmt::format("quantized::linear{}_dynamic(Tensor X, (Tensor, Tensor?) "
                                       "W_prepack, bool reduce_range=False) -> Tensor Y",
                                       infix),
                           fmt::format(R"(
        rounded = ops.relight.round_to_levels(X, 127 if reduce_range else 255)
        return torch.linear(rounded, W_prepack[0], W_prepack[1]){}
    )",
                                       activation)));
    registry.add(composite(
        fmt::format(
            "quantized::linear{}_dynamic_fp16(Tensor X, (Tensor, Tensor?) W_prepack) -> Tensor Y",
            infix),
        fmt::format("return torch.linear(X, W_prepack[0], W_prepack[1]){}", activation)));
  }
}

}  // namespace

void define_quantized(Registry& registry) {
  define_packing(registry);
  define_layers(registry);
}

}  // namespace relight
