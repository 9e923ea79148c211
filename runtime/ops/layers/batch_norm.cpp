// Batch normalization. With fixed statistics it is one operator, which the optimizer can fold into
// the weights of the product before it.

#include <algorithm>
#include <cmath>

#include "runtime/operator/define.h"
#include "runtime/ops/layers/families.h"
#include "runtime/ops/layers/filters.h"
#include "runtime/ops/layers/image_format.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"
#include "runtime/tensor_walk.h"

namespace relight {
namespace {

template <class Size>
void check_statistics(DType dtype, const Size& channels,
                      const std::optional<LayoutOf<Size>>& weight,
                      const std::optional<LayoutOf<Size>>& bias, const LayoutOf<Size>& mean,
                      const LayoutOf<Size>& variance) {
  for (const LayoutOf<Size>* parameter :
       {weight ? &*weight : &mean, bias ? &*bias : &mean, &mean, &variance}) {
    if (parameter->dtype != widened(dtype)) check_same_dtype(LayoutOf<Size>{dtype}, *parameter);
    check(element_count(parameter->sizes) == channels,
          "batch_norm(): expected {} elements for the channels, not {}", hint(channels),
          hint(element_count(parameter->sizes)));
  }
}

constexpr auto normalized_layout =
    []<class Size>(const LayoutOf<Size>& input, const std::optional<LayoutOf<Size>>& weight,
                   const std::optional<LayoutOf<Size>>& bias, const LayoutOf<Size>& mean,
                   const LayoutOf<Size>& variance) {
      check(input.rank() >= 2 && is_floating(input.dtype),
            "batch_norm(): expected floats in at least two dimensions");
      check_statistics(input.dtype, input.sizes[1], weight, bias, mean, variance);
      if (!has_channels_last(input)) return contiguous_layout(input.dtype, input.sizes);
      return dense_like(input);
    };

/// One number for each channel, or `absent` throughout.
template <class T>
std::vector<T> per_channel(const std::optional<Tensor>& parameter, const Tensor& mean, T absent) {
  if (!parameter) return std::vector<T>(mean.numel(), absent);
  const DType dtype = std::is_same_v<T, float> ? DType::float32 : DType::float64;
  const Tensor dense = contiguous(converted(*parameter, dtype));
  return {dense.data<T>(), dense.data<T>() + mean.numel()};
}

/// What each channel is multiplied by, and what is then added.
template <class T>
std::pair<std::vector<T>, std::vector<T>> scales_and_shifts(const std::optional<Tensor>& weight,
                                                            const std::optional<Tensor>& bias,
                                                            const Tensor& mean,
                                                            const Tensor& variance,
                                                            double epsilon) {
  std::vector<T> scales = per_channel<T>(weight, mean, 1);
  std::vector<T> shifts = per_channel<T>(bias, mean, 0);
  const std::vector<T> means = per_channel<T>(mean, mean, 0);
  const std::vector<T> variances = per_channel<T>(variance, mean, 1);
  for (size_t channel = 0; channel < scales.size(); ++channel) {
    scales[channel] /= std::sqrt(variances[channel] + static_cast<T>(epsilon));
    shifts[channel] -= means[channel] * scales[channel];
  }
  return {std::move(scales), std::move(shifts)};
}

/// The factors are a matrix of two rows: the scales, and then the shifts.
constexpr auto factors_layout = []<class Size>(const LayoutOf<Size>& mean,
                                               const LayoutOf<Size>& variance,
                                               const std::optional<LayoutOf<Size>>& weight,
                                               const std::optional<LayoutOf<Size>>& bias) {
  check(mean.dtype == DType::float32 || mean.dtype == DType::float64, "expected wide floats");
  const Size channels = element_count(mean.sizes);
  check_statistics(mean.dtype, channels, weight, bias, mean, variance);
  return contiguous_layout<Size>(mean.dtype, {2, channels});
};

constexpr auto channel_factors = [](const Tensor& result, const Tensor& mean,
                                    const Tensor& variance, const std::optional<Tensor>& weight,
                                    const std::optional<Tensor>& bias, double epsilon) {
  visit_widened(result.dtype(), [&]<class T>() {
    const auto [scales, shifts] = scales_and_shifts<T>(weight, bias, mean, variance, epsilon);
    std::ranges::copy(shifts, std::ranges::copy(scales, result.data<T>()).out);
  });
};

template <class T>
void normalize(const Tensor& result, const Tensor& input, const std::optional<Tensor>& weight,
               const std::optional<Tensor>& bias, const Tensor& mean, const Tensor& variance,
               double epsilon) {
  const auto [scales, shifts] = scales_and_shifts<T>(weight, bias, mean, variance, epsilon);
  Sizes channel_strides(input.rank(), 0);
  channel_strides[1] = 1;
  for_each_row<3>(input.sizes(), {&result.strides(), &input.strides(), &channel_strides},
                  [&](const Offsets<3>& at, const Run<3>& run) {
                    T* to = result.data<T>() + at[0];
                    const T* from = input.data<T>() + at[1];
                    if (run.strides == Offsets<3>{1, 1, 0}) {
                      std::transform(from, from + run.size, to,
                                     [scale = scales[at[2]], shift = shifts[at[2]]](T element) {
                                       return element * scale + shift;
                                     });
                      return;
                    }
                    for (int64_t index = 0; index < run.size; ++index) {
                      const int64_t channel = at[2] + index * run.strides[2];
                      to[index * run.strides[0]] =
                          from[index * run.strides[1]] * scales[channel] + shifts[channel];
                    }
                  });
}

constexpr auto normalize_channels = [](const Tensor& result, const Tensor& input,
                                       const std::optional<Tensor>& weight,
                                       const std::optional<Tensor>& bias, const Tensor& mean,
                                       const Tensor& variance, double epsilon) {
  if (result.numel() == 0) return;
  const DType dtype = widened(input.dtype());
  const Tensor wide = dtype == result.dtype() ? result : Tensor::empty(dtype, result.sizes());
  const auto kernel = dtype == DType::float64 ? normalize<double> : normalize<float>;
  kernel(wide, converted(input, dtype), weight, bias, mean, variance, epsilon);
  if (!wide.is(result)) copy_elements(result, wide);
};

/// The native forms also give the batch's mean and inverse deviation, which are empty unless
/// training.
void define_native_forms(Registry& registry) {
  const auto add = [&](std::string_view name, std::string_view middle,
                       std::string_view more_results, std::string_view body) {
    registry.add(composite(fmt::format("aten::{}(Tensor input, Tensor? weight, Tensor? bias, {}, "
                                       "float momentum, float eps) -> (Tensor, Tensor, Tensor{})",
                                       name, middle, more_results),
                           body));
  };
  add("native_batch_norm", "Tensor(a!)? running_mean, Tensor(b!)? running_var, bool training", "",
      R"(
      mean, var = ops.relight.batch_moments(input, running_mean, running_var, training, momentum)
      output = ops.relight.normalize_channels(input, weight, bias, mean, var, eps)
      dtype = input.dtype
      if weight is not None:
          dtype = weight.dtype
      elif running_mean is not None:
          dtype = running_mean.dtype
      if training:
          return output, mean.to(dtype), torch.rsqrt(var + eps).to(dtype)
      else:
          return output, torch.zeros([0], dtype=dtype), torch.zeros([0], dtype=dtype)
  )");
  const auto call = [](std::string_view middle) {
    return fmt::format("torch.native_batch_norm(input, weight, bias, {}, momentum, eps)", middle);
  };
  add("_native_batch_norm_legit", "Tensor(a!) running_mean, Tensor(b!) running_var, bool training",
      "", "return " + call("running_mean, running_var, training"));
  add("_native_batch_norm_legit.no_stats", "bool training", "",
      "return " + call("None, None, training"));
  add("_native_batch_norm_legit_no_training", "Tensor running_mean, Tensor running_var", "",
      "return " + call("running_mean, running_var, False"));
  add("_native_batch_norm_legit_functional",
      "Tensor running_mean, Tensor running_var, bool training", ", Tensor, Tensor",
      fmt::format(R"(
      next_mean, next_var = running_mean.clone(), running_var.clone()
      output, mean, scale = {}
      return output, mean, scale, next_mean, next_var
  )",
                  call("next_mean, next_var, training")));

  // The last result is the scratch space of a library that relight does not use.
  const auto with_reserve = [&](std::string_view middle) {
    return fmt::format(R"(
      output, mean, scale = {}
      return output, mean, scale, torch.zeros([0], dtype=torch.uint8)
    )",
                       call(middle));
  };
  add("_batch_norm_no_update", "Tensor? running_mean, Tensor? running_var", ", Tensor",
      with_reserve("running_mean, running_var, False"));
  add("_batch_norm_with_update", "Tensor(a!) running_mean, Tensor(b!) running_var", ", Tensor",
      with_reserve("running_mean, running_var, True"));
}

}  // namespace

void define_batch_norm(Registry& registry) {
  registry.add(
      opaque_into("relight::normalize_channels(Tensor input, Tensor? weight, Tensor? bias, Tensor "
                  "mean, Tensor var, float eps) -> Tensor",
                  normalized_layout, normalize_channels));
  registry.add(
      opaque_into("relight::channel_factors(Tensor mean, Tensor var, Tensor? weight, Tensor? bias, "
                  "float eps) -> Tensor",
                  factors_layout, channel_factors));
  // Moves the running statistics toward those of a batch, which has `count` samples a channel.
  registry.add(
      composite("relight::track_moments(Tensor(a!)? running_mean, Tensor(b!)? running_var, Tensor "
                "mean, Tensor var, int count, float momentum) -> ()",
                R"(
      if running_mean is not None:
          running_mean.copy_(running_mean * (1. - momentum) + mean * momentum)
      if running_var is not None:
          unbiased = var * count / (count - 1)
          running_var.copy_(running_var * (1. - momentum) + unbiased * momentum)
  )"));
  // The mean and the variance by which each channel is normalized.
  registry.add(
      composite("relight::batch_moments(Tensor input, Tensor(a!)? running_mean, Tensor(b!)? "
                "running_var, bool training, float momentum) -> (Tensor(a!), Tensor(b!))",
                R"(
      if training:
          rows = input.transpose(0, 1).unsqueeze(-1).flatten(1)
          mean = ops.relight.center(rows, [1], False)
          var = ops.relight.mean_square(rows - mean.unsqueeze(1), [1], False)
          if input.numel() > 0:
              count = rows.size(1)
              ops.relight.track_moments(running_mean, running_var, mean.detach(), var.detach(), count, momentum)
          return mean, var
      elif running_mean is not None and running_var is not None:
          return running_mean, running_var
      else:
          raise RuntimeError("running_mean and running_var must be defined in evaluation mode")
  )"));
  registry.add(
      composite("aten::batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor(a!)? "
                "running_mean, Tensor(b!)? running_var, bool training, float momentum, float eps, "
                "bool cudnn_enabled) -> Tensor",
                R"(
      if input.dim() == 1 and input.size(0) == 0:
          return input.clone()
      else:
          mean, var = ops.relight.batch_moments(
              input, running_mean, running_var, training, momentum)
          return ops.relight.normalize_channels(input, weight, bias, mean, var, eps)
  )"));
  define_native_forms(registry);
}

}  // namespace relight
