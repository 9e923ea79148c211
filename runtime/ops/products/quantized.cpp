// Dynamically quantized linear layers, and fake quantization. They round as PyTorch does, but
// multiply in float32.

#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/ops/products/families.h"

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

/// What training for quantization leaves in a model that was never converted.
void define_fake_quantization(Registry& registry) {
  const auto add = [&](std::string_view head, std::string_view body) {
    registry.add(composite(
        fmt::format("aten::fake_quantize_per_{}, int quant_min, int quant_max) -> Tensor", head),
        body));
  };
  add("tensor_affine.tensor_qparams(Tensor self, Tensor scale, Tensor zero_point", R"(
      step = scale.float() if scale.numel() != 1 else scale.float().view([])
      zero = zero_point if zero_point.numel() != 1 else zero_point.view([])
      level = (torch.round(self.float() * step.reciprocal()) + zero).clamp(quant_min, quant_max)
      return ((level - zero) * step).to(self.dtype)
  )");
  add("tensor_affine(Tensor self, float scale, int zero_point", R"(
      return torch.fake_quantize_per_tensor_affine(
          self, torch.tensor(scale), torch.tensor(zero_point), quant_min, quant_max)
  )");
  add("channel_affine(Tensor self, Tensor scale, Tensor zero_point, int axis", R"(
      if zero_point.is_floating_point():
          ops.relight.unsupported("relight has no fake quantization with a float for a zero point")
      return torch.fake_quantize_per_tensor_affine(
          self, ops.relight.place_dims(scale, [axis], self.dim()),
          ops.relight.place_dims(zero_point, [axis], self.dim()), quant_min, quant_max)
  )");
}

}  // namespace

void define_quantized(Registry& registry) {
  define_packing(registry);
  define_layers(registry);
  define_fake_quantization(registry);
}

}  // namespace relight
