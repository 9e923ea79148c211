// What training for quantization leaves in a model that was never converted.

#include "runtime/operator/define.h"
#include "runtime/ops/quantized/families.h"

namespace relight {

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
      rounded = ((level - zero) * step).to(self.dtype)
      if not self.requires_grad:
          return rounded
      # The gradient passes straight through the rounding, but not through the clamp.
      is_within = level == torch.round(self.float() * step.reciprocal()) + zero
      return rounded.detach() + torch.where(is_within, self - self.detach(), 0.)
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
  registry.add(
      composite("aten::fused_moving_avg_obs_fake_quant(Tensor self, Tensor observer_on, Tensor "
                "fake_quant_on, Tensor running_min, "
                "Tensor running_max, Tensor scale, Tensor zero_point, float averaging_const, int "
                "quant_min, int quant_max, "
                "int ch_axis, bool per_row_fake_quant=False, bool symmetric_quant=False) -> Tensor",
                R"(
      if bool(observer_on):
          raise RuntimeError("relight runs no observer; apply disable_observer to the model before saving it")
      if not bool(fake_quant_on):
          return self.clone()
      if per_row_fake_quant:
          return torch.fake_quantize_per_channel_affine(self, scale, zero_point, ch_axis, quant_min, quant_max)
      return torch.fake_quantize_per_tensor_affine(self, scale, zero_point, quant_min, quant_max)
  )"));
}

}  // namespace relight
