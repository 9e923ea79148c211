// Layers that are random only in training.

#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/ops/random/families.h"

namespace relight {
namespace {

/// `statements` give `dropped` from `input` and the mask `kept`, for which `units` are drawn.
void define_dropout(Registry& registry, std::string_view name, std::string_view units,
                    std::string_view statements) {
  registry.add(
      composite(fmt::format("aten::{}(Tensor(a) input, float p, bool train) -> Tensor(a)", name),
                fmt::format(R"(
      if p < 0. or p > 1.:
          raise RuntimeError("dropout probability has to be between 0 and 1")
      if train and p == 1.:
          return input * 0
      elif train and p > 0.:
          kept = {} < 1. - p{}
          return dropped
      else:
          return input
  )",
                            units, statements)));
  registry.add(
      composite(fmt::format("aten::{}_(Tensor(a!) self, float p, bool train) -> Tensor(a!)", name),
                fmt::format(R"(
      dropped = torch.{}(self, p, train)
      if train and p > 0.:
          self.copy_(dropped)
      return self
  )",
                            name)));
}

}  // namespace

void define_dropouts(Registry& registry) {
  constexpr std::string_view elements = "ops.relight.random_units(input, torch.float64)";
  constexpr std::string_view channels =
      "torch.rand([input.size(0), input.size(1)] + [1] * (input.dim() - 2), dtype=torch.float64)";
  constexpr std::string_view to_zero = R"(
          dropped = input * (kept.to(input.dtype) / (1. - p)))";
  // Drops to the floor of SELU, and then restores the mean and the variance.
  constexpr std::string_view to_floor = R"(
          floor = -1.7580993408473766
          scale = 1. / math.sqrt((1. - p) * (1. + p * floor * floor))
          mask = kept.to(input.dtype)
          dropped = (input * mask + (1. - p - mask) * floor) * scale)";
  define_dropout(registry, "dropout", elements, to_zero);
  define_dropout(registry, "feature_dropout", channels, to_zero);
  define_dropout(registry, "alpha_dropout", elements, to_floor);
  define_dropout(registry, "feature_alpha_dropout", channels, to_floor);

  // Only the elements that are not positive draw a slope. The others have 1.
  registry.add(
      composite("relight::random_slopes(Tensor self, float least, float most) -> Tensor", R"(
      draws = self <= 0
      slopes = torch.rand([int(draws.sum())], dtype=torch.float64) * (most - least) + least
      return torch.ones_like(self).masked_scatter(draws, slopes.to(self.dtype))
  )"));
  registry.add(
      composite("aten::rrelu(Tensor self, Scalar lower=0.125, Scalar upper=0.3333333333333333, "
                "bool training=False, Generator? generator=None) -> Tensor",
                R"(
      least, most = float(lower), float(upper)
      if least > most:
          raise RuntimeError("Lower bound should be less than or equal to the upper bound")
      if training:
          return (self * ops.relight.random_slopes(self, least, most)).contiguous()
      else:
          return torch.leaky_relu(self, (least + most) / 2)
  )"));
}

}  // namespace relight
