// The operators behind `interpolate`.

#include <algorithm>
#include <array>

#include "runtime/operator/define.h"
#include "runtime/ops/layers/families.h"
#include "runtime/ops/layers/resampler.h"
#include "runtime/ops/layers/window.h"

namespace relight {
namespace {

/// Defines `relight::NAME_taps`, with which the optimizer makes gathers of a resizing.
void define_taps(Registry& registry, Filter filter, std::string_view name) {
  const auto shape = [filter]<class Size>(const SizesOf<Size>& from, const SizesOf<Size>& to,
                                          Ignored, Ignored, int64_t dim, DType dtype) {
    check(from.size() == to.size() && dim >= 0 && dim < std::ssize(to) && from[dim] > 0 &&
              to[dim] > 0,
          "there is no such dimension to resize");
    const SizesOf<Size> sizes = {tap_count(filter), to[dim]};
    return std::tuple(contiguous_layout(DType::int64, sizes),
                      contiguous_layout(dtype == DType::float64 ? dtype : DType::float32, sizes));
  };
  const auto kernel = [=](const Sizes& from, const Sizes& to, bool align_corners,
                          std::vector<double> scales, int64_t dim, DType dtype) {
    const auto [of_samples, of_weights] = shape(from, to, {}, {}, dim, dtype);
    const Tensor samples = Tensor::empty(of_samples);
    const Tensor weights = Tensor::empty(of_weights);
    scales.resize(to.size());
    find_taps(samples, weights, {filter, from, to, align_corners, scales, dtype}, dim);
    return std::tuple(samples, weights);
  };
  registry.add(
      opaque(fmt::format("relight::{}_taps(int[] sizes, int[] resized, bool align_corners, "
                         "float[] scales, int dim, ScalarType dtype) -> (Tensor, Tensor)",
                         name),
             kernel, shape));
}

/// Defines `relight::resample_NAME`, and the operators that call it. The digit in each of their
/// names is its rank.
void define_filter(Registry& registry, Filter filter, std::string_view name,
                   std::initializer_list<std::string_view> aten_names) {
  const auto shape = [filter]<class Size>(const LayoutOf<Size>& self, const SizesOf<Size>& size) {
    check(self.rank() == leading_dims + std::ssize(size),
          "cannot resize {} dimensions of a tensor of rank {}", size.size(), self.rank());
    check(only_picks(filter) || is_floating(self.dtype) ||
              (self.dtype == DType::uint8 && size.size() == 2),
          "tensors of {} cannot be interpolated", dtype_name(self.dtype));
    SizesOf<Size> sizes = self.sizes;
    for (int64_t dim = leading_dims; dim < self.rank(); ++dim) {
      sizes[dim] = size[dim - leading_dims];
      check(self.sizes[dim] > 0 && sizes[dim] > 0,
            "input and output sizes should be greater than 0, but got {} and {}",
            hint(self.sizes[dim]), hint(sizes[dim]));
    }
    return contiguous_layout(self.dtype, std::move(sizes));
  };
  const auto fill = [filter](const Tensor& result, const Tensor& self, const Sizes& size,
                             bool align_corners, std::vector<double> scales) {
    scales.resize(size.size());
    if (result.numel() != 0) resample(result, self, filter, align_corners, scales);
  };
  registry.add(opaque_into(fmt::format("relight::resample_{}(Tensor self, int[] size, bool "
                                       "align_corners, float[] scales) -> Tensor",
                                       name),
                           shape, fill));
  if (filter < Filter::smooth_linear) define_taps(registry, filter, name);

  const std::string_view alignment = only_picks(filter) ? "" : ", bool align_corners";
  const std::string_view aligned = only_picks(filter) ? "False" : "align_corners";
  for (const std::string_view aten_name : aten_names) {
    const int rank = aten_name[aten_name.find_first_of("123")] - '0';
    constexpr std::array scale_names = {"scales_d", "scales_h", "scales_w"};
    std::string parameters;
    std::string scales;
    for (const char* each : std::span(scale_names).last(rank)) {
      const std::string_view scale = rank == 1 ? "scales" : each;
      parameters += fmt::format(", float? {}=None", scale);
      scales += fmt::format("0. if {0} is None else {0}, ", scale);
    }
    registry.add(
        composite(fmt::format("aten::{}(Tensor self, SymInt[{}] output_size{}{}) -> Tensor",
                              aten_name, rank, alignment, parameters),
                  fmt::format("return ops.relight.in_format_of(ops.relight.resample_{}(self, "
                              "output_size, {}, [{}]), self)",
                              name, aligned, scales)));
    registry.add(composite(
        fmt::format(
            "aten::{}.vec(Tensor input, SymInt[]? output_size{}, float[]? scale_factors) -> Tensor",
            aten_name, alignment),
        fmt::format(R"(
        size = ops.relight.resampled_size(input, output_size, scale_factors, {})
        scales = [0.] if scale_factors is None else scale_factors
        return ops.relight.in_format_of(ops.relight.resample_{}(input, size, {}, scales), input)
    )",
                    rank, name, aligned)));
  }
}

/// Old archives call `interpolate` as one operator.
void define_interpolate(Registry& registry) {
  registry.add(
      composite("relight::interpolate(Tensor input, int[]? size, float[]? factors, str mode, bool? "
                "align_corners, bool? recompute, bool antialias) -> Tensor",
                R"(
      output_size = ops.relight.resampled_size(input, size, factors, input.dim() - 2)
      scales = [0.]
      if factors is not None and recompute is not None and not recompute:
          scales = factors
      aligned = align_corners is not None and align_corners
      if antialias:
          raise NotImplementedError("relight has no antialiasing in aten::__interpolate")
      elif mode == "nearest":
          return ops.relight.resample_nearest(input, output_size, False, scales)
      elif mode == "nearest-exact":
          return ops.relight.resample_nearest_exact(input, output_size, False, scales)
      elif mode == "area":
          return ops.relight.adaptive_averages(input, output_size)
      elif mode == "linear" or mode == "bilinear" or mode == "trilinear":
          return ops.relight.resample_linear(input, output_size, aligned, scales)
      elif mode == "bicubic":
          return ops.relight.resample_cubic(input, output_size, aligned, scales)
      else:
          raise NotImplementedError("Unrecognised interpolation mode " + mode)
  )"));
  const auto add = [&](std::string_view overload, bool lists_size, bool lists_scale) {
    const auto as_list = [](std::string_view name, bool is_list) {
      return is_list ? std::string(name)
                     : fmt::format("None if {0} is None else [{0}] * (input.dim() - 2)", name);
    };
    registry.add(
        composite(fmt::format("aten::__interpolate{}(Tensor input, int{}? size=None, float{}? "
                              "scale_factor=None, str mode=\"nearest\", bool? align_corners=None, "
                              "bool? recompute_scale_factor=None, bool antialias=False) -> Tensor",
                              overload, lists_size ? "[]" : "", lists_scale ? "[]" : ""),
                  fmt::format("return ops.relight.interpolate(input, {}, {}, mode, align_corners, "
                              "recompute_scale_factor, antialias)",
                              as_list("size", lists_size), as_list("scale_factor", lists_scale))));
  };
  add(".scale_list", false, true);
  add(".size_list_scale_list", true, true);
  add("", false, false);
  add(".size_list", true, false);
}

/// The oldest archives call `upsample` as one operator, with whole factors.
void define_upsample(Registry& registry) {
  const auto add = [&](std::string_view name, std::string_view options, std::string_view passed) {
    for (const auto& [overload, size] : {std::pair{"", "int"}, {".size_list", "int[]"}}) {
      registry.add(composite(
          fmt::format("aten::{}{}(Tensor input, {}? size=None, int? scale_factor=None{}) -> Tensor",
                      name, overload, size, options),
          fmt::format(R"(
          factor = None if scale_factor is None else float(scale_factor)
          return torch.__interpolate(input, size, factor, {})
      )",
                      passed)));
    }
  };
  add("__upsample", R"(, str mode="nearest", bool? align_corners=None)", "mode, align_corners");
  add("__upsample_nearest", "", R"("nearest")");
  add("__upsample_bilinear", "", R"("bilinear", True)");
}

}  // namespace

void define_resampling(Registry& registry) {
  registry.add(composite(
      "relight::resampled_size(Tensor input, int[]? size, float[]? factors, int dims) -> int[]", R"(
      result: List[int] = []
      if size is not None and factors is None and len(size) == dims:
          result = size
      elif size is None and factors is not None and len(factors) == dims:
          for i in range(dims):
              # A whole factor keeps the size a polynomial for the optimizer.
              if factors[i] == int(factors[i]):
                  result.append(input.size(i + 2) * int(factors[i]))
              else:
                  result.append(int(input.size(i + 2) * factors[i]))
      else:
          raise RuntimeError("expected either a size or a scale for each spatial dimension")
      return result
  )"));
  using enum Filter;
  define_filter(registry, nearest, "nearest",
                {"upsample_nearest1d", "upsample_nearest2d", "upsample_nearest3d"});
  define_filter(
      registry, nearest_exact, "nearest_exact",
      {"_upsample_nearest_exact1d", "_upsample_nearest_exact2d", "_upsample_nearest_exact3d"});
  define_filter(registry, linear, "linear",
                {"upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"});
  define_filter(registry, cubic, "cubic", {"upsample_bicubic2d"});
  define_filter(registry, smooth_linear, "smooth_linear", {"_upsample_bilinear2d_aa"});
  define_filter(registry, smooth_cubic, "smooth_cubic", {"_upsample_bicubic2d_aa"});
  define_filter(registry, smooth_lanczos, "smooth_lanczos", {"_upsample_lanczos2d_aa"});
  define_interpolate(registry);
  define_upsample(registry);
}

}  // namespace relight
