// Normalization over groups of channels, over single channels, and of weights.

#include "runtime/operator/define.h"
#include "runtime/ops/layers/families.h"

namespace relight {

void define_group_norms(Registry& registry) {
  // Also gives each group's mean and variance, which are float32 for 16-bit floats.
  registry.add(
      composite("relight::normalize_groups(Tensor input, int groups, Tensor? weight, Tensor? bias, "
                "float eps) -> (Tensor, Tensor, Tensor)",
                R"(
      if groups <= 0 or input.size(1) % groups != 0:
          raise RuntimeError("Expected number of channels in input to be divisible by num_groups")
      per_group = [groups, input.size(1) // groups]
      rows = input.contiguous().unsqueeze(-1).flatten(2).unflatten(1, per_group)
      mean = ops.relight.center(rows, [2, 3])
      deviation = rows - mean
      var = ops.relight.mean_square(deviation, [2, 3])
      result = deviation * torch.rsqrt(var + eps)
      if weight is not None:
          result = result * weight.unflatten(0, per_group).unsqueeze(-1)
      if bias is not None:
          result = result + bias.unflatten(0, per_group).unsqueeze(-1)
      return result.to(input.dtype).reshape(input.size()), mean.flatten(1), var.flatten(1)
  )"));
  registry.add(
      composite("aten::group_norm(Tensor input, int num_groups, Tensor? weight=None, Tensor? "
                "bias=None, float eps=1e-05, bool cudnn_enabled=True) -> Tensor",
                R"(
      output, _, _ = ops.relight.normalize_groups(input, num_groups, weight, bias, eps)
      return ops.relight.in_format_of(output, input)
  )"));
  registry.add(
      composite("aten::native_group_norm(Tensor input, Tensor? weight, Tensor? bias, SymInt N, "
                "SymInt C, SymInt HxW, int group, float eps) -> (Tensor, Tensor, Tensor)",
                R"(
      rows = input.reshape([N, C, HxW])
      output, mean, var = ops.relight.normalize_groups(rows, group, weight, bias, eps)
      dtype = input.dtype if weight is None else weight.dtype
      output = ops.relight.in_format_of(output.view(input.size()), input)
      return output, mean.to(dtype), torch.rsqrt(var + eps).to(dtype)
  )"));
  registry.add(
      composite("aten::instance_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!)? "
                "running_mean, Tensor(b!)? running_var, bool use_input_stats, float momentum, "
                "float eps, bool cudnn_enabled) -> Tensor",
                R"(
      if use_input_stats:
          output, mean, var = ops.relight.normalize_groups(input, input.size(1), weight, bias, eps)
          if (running_mean is not None or running_var is not None) and input.numel() > 0:
              count = input.numel() // mean.numel()
              ops.relight.track_moments(
                  running_mean, running_var, mean.mean([0]), var.mean([0]), count, momentum)
          return output
      else:
          dense = input.contiguous()
          return torch.batch_norm(
              dense, weight, bias, running_mean, running_var, False, momentum, eps, False)
  )"));

  // A `dim` of -1 stands for none.
  registry.add(composite("aten::norm_except_dim(Tensor v, int pow=2, int dim=0) -> Tensor", R"(
      if dim == -1:
          return torch.linalg_vector_norm(v, pow)
      else:
          sizes = [1] * v.dim()
          sizes[dim] = v.size(dim)
          rows = v.transpose(0, dim).unsqueeze(-1).flatten(1)
          return torch.linalg_vector_norm(rows, pow, [1]).view(sizes)
  )"));
  registry.add(composite("aten::_weight_norm(Tensor v, Tensor g, int dim=0) -> Tensor",
                         "return v * (g / torch.norm_except_dim(v, 2, dim))"));
  registry.add(composite(
      "aten::_weight_norm_interface(Tensor v, Tensor g, int dim=0) -> (Tensor, Tensor)", R"(
      norms = torch.norm_except_dim(v if v.dtype == torch.float64 else v.float(), 2, dim)
      return (v * (g / norms)).to(v.dtype), norms
  )"));
}

}  // namespace relight
