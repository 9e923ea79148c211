// Sampling of images and volumes at the points of a grid, whose coordinates run from -1 to 1.

#include "runtime/ops/layers/grid_sampling.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "runtime/operator/define.h"
#include "runtime/ops/layers/families.h"
#include "runtime/ops/layers/filters.h"
#include "runtime/ops/layers/window.h"
#include "runtime/support/thread_pool.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

template <class T>
struct Tap {
  int64_t offset;
  T weight;
};

template <class T>
struct Sampler {
  /// The taps for a coordinate that lie within one dimension of the input.
  SmallVector<Tap<T>, 4> taps(T coordinate, int64_t size, int64_t stride) const {
    SmallVector<Tap<T>, 4> result;
    const auto add = [&](T sample, T weight) {
      if (sample >= 0 && sample < size)
        result.push_back({static_cast<int64_t>(sample) * stride, weight});
    };
    const T place =
        is_aligned ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
    if (interpolation == Interpolation::cubic) {
      T sample = std::floor(place) - 1;
      for (const T weight : cubic_weights(place - std::floor(place)))
        add(confined(sample++, size), weight);
    } else if (const T inside = confined(place, size); interpolation == Interpolation::nearest) {
      add(std::nearbyint(inside), 1);
    } else {
      const T before = std::floor(inside);
      add(before, 1 - (inside - before));
      add(before + 1, inside - before);
    }
    return result;
  }

  T confined(T place, int64_t size) const {
    if (outside == Outside::zeros) return place;
    if (outside == Outside::reflection && size > 1) {
      const T margin = is_aligned ? 0 : 0.5;
      const T span = size - 1 + 2 * margin;
      const T phase = std::fmod(std::abs(place + margin), 2 * span);
      place = (phase <= span ? phase : 2 * span - phase) - margin;
    }
    return place > 0 ? std::min<T>(place, size - 1) : 0;
  }

  /// Appends the taps of a point, which lists the last dimension first.
  void add_taps(std::vector<Tap<T>>& all, const Layout& input, const T* point, int64_t dim,
                Tap<T> outer) const {
    if (dim == input.rank()) return all.push_back(outer);
    for (const auto& [offset, weight] :
         taps(point[input.rank() - 1 - dim], input.sizes[dim], input.strides[dim])) {
      add_taps(all, input, point, dim + 1, {outer.offset + offset, outer.weight * weight});
    }
  }

  /// `result` and `grid` are contiguous.
  void sample(const Tensor& result, const Tensor& input, const Tensor& grid) const {
    constexpr int64_t points_per_thread = 1024;
    const int64_t points = element_count(spatial_sizes(result));
    const int64_t channels = input.sizes()[1];
    parallel_for(input.sizes()[0] * points, points_per_thread, [&](int64_t begin, int64_t end) {
      std::vector<Tap<T>> all;
      for (int64_t number = begin; number < end; ++number) {
        all.clear();
        add_taps(all, input.layout(), grid.data<T>() + number * grid.sizes().back(), leading_dims,
                 {0, 1});
        const T* from = input.data<T>() + number / points * input.strides()[0];
        T* to = result.data<T>() + number / points * channels * points + number % points;
        for (int64_t channel = 0; channel < channels; ++channel, from += input.strides()[1]) {
          T sum = 0;
          for (const auto& [offset, weight] : all) sum += from[offset] * weight;
          to[channel * points] = sum;
        }
      }
    });
  }

  Interpolation interpolation;
  Outside outside;
  bool is_aligned;
};

constexpr auto sampled_layout = []<class Size>(const LayoutOf<Size>& input,
                                               const LayoutOf<Size>& grid, int64_t interpolation,
                                               int64_t outside) {
  const int64_t dims = input.rank() - leading_dims;
  if ((dims != 2 && dims != 3) || grid.rank() != input.rank() || grid.sizes[0] != input.sizes[0] ||
      grid.sizes.back() != dims) {
    fail("grid_sampler(): a grid of size {} does not suit an input of size {}",
         sizes_text(grid.sizes), sizes_text(input.sizes));
  }
  check_same_dtype(input, grid);
  check(is_floating(input.dtype), "grid_sampler(): expected floats");
  check(interpolation >= 0 && interpolation <= (dims == 2 ? 2 : 1) && outside >= 0 && outside <= 2,
        "grid_sampler(): no interpolation mode {} with padding mode {} in {} dimensions",
        interpolation, outside, dims);
  SizesOf<Size> sizes = {input.sizes[0], input.sizes[1]};
  for (int64_t dim = leading_dims; dim < input.rank(); ++dim) {
    check(input.sizes[dim] > 0, "grid_sampler(): expected spatial dimensions that are not empty");
    sizes.push_back(grid.sizes[dim - 1]);
  }
  return contiguous_layout(input.dtype, std::move(sizes));
};

constexpr auto sample_grid = [](const Tensor& result, const Tensor& input, const Tensor& grid,
                                int64_t interpolation, int64_t outside, bool align_corners) {
  if (result.numel() == 0) return;
  const DType dtype = widened(input.dtype());
  const Tensor wide = dtype == result.dtype() ? result : Tensor::empty(dtype, result.sizes());
  visit_widened(dtype, [&]<class T>() {
    const Sampler<T> sampler = {static_cast<Interpolation>(interpolation),
                                static_cast<Outside>(outside), align_corners};
    sampler.sample(wide, converted(input, dtype), contiguous(converted(grid, dtype)));
  });
  if (!wide.is(result)) copy_elements(result, wide);
};

/// What `Sampler::confined` does.
constexpr std::string_view confining = R"(
    if padding_mode == 2 and size > 1:
        margin = 0. if align_corners else 0.5
        span = size - 1 + 2 * margin
        phase = (place + margin).abs().fmod(2 * span)
        place = torch.where(phase <= span, phase, 2 * span - phase) - margin
    if padding_mode != 0:
        place = torch.where(place > 0, torch.where(place < size - 1, place, size - 1.), 0.)
    return place
)";

/// The same sums, in terms of operators that have derivatives. Each dimension of the input adds one
/// for its taps, in front of the grid's.
constexpr std::string_view sampling_by_gathers = R"(
    sizes = ops.relight.sampled_sizes(input, grid, interpolation_mode, padding_mode)
    points = grid.flatten(1, -2)
    offsets = torch.zeros([1, 1, 1], dtype=torch.int64)
    weights = input.new_ones([1, 1, 1])
    for dim in range(2, input.dim()):
        size, point = input.size(dim), points.select(-1, input.dim() - 1 - dim).unsqueeze(1)
        place = (point + 1) / 2 * (size - 1) if align_corners else ((point + 1) * size - 1) / 2
        if interpolation_mode == 2:
            samples = place.detach().floor() + torch.arange(-1, 3).unsqueeze(1)
            gaps = (samples - place).abs()
            shares = torch.where(gaps <= 1, (1.25 * gaps - 2.25) * gaps * gaps + 1,
                                 ((-0.75 * gaps + 3.75) * gaps - 6) * gaps + 3)
            samples = ops.relight.confined(samples, size, padding_mode, align_corners)
        else:
            place = ops.relight.confined(place, size, padding_mode, align_corners)
            if interpolation_mode == 1:
                samples, shares = place.detach().round(), place.floor() * 0 + 1
            else:
                before = place.detach().floor()
                samples = torch.cat([before, before + 1], 1)
                shares = torch.cat([1 - (place - before), place - before], 1)
        is_inside = (samples >= 0) & (samples < size)
        offsets = (offsets.unsqueeze(2) * size + torch.where(is_inside, samples, 0.).long().unsqueeze(1)).flatten(1, 2)
        weights = (weights.unsqueeze(2) * torch.where(is_inside, shares, 0.).unsqueeze(1)).flatten(1, 2)
    taps = input.flatten(2).gather(2, offsets.flatten(1).unsqueeze(1).expand(-1, input.size(1), -1))
    return (taps.unflatten(2, weights.size()[1:]) * weights.unsqueeze(1)).sum([2]).reshape(sizes)
)";

}  // namespace

void define_grid_sampling(Registry& registry) {
  registry.add(query(
      "relight::sampled_sizes(Tensor input, Tensor grid, int interpolation, int outside) -> int[]",
      []<class Size>(const LayoutOf<Size>& input, const LayoutOf<Size>& grid, int64_t interpolation,
                     int64_t outside) {
        return sampled_layout(input, grid, interpolation, outside).sizes;
      }));
  registry.add(composite(
      "relight::confined(Tensor(a) place, int size, int padding_mode, bool align_corners) -> "
      "Tensor(a)",
      confining));
  const std::string signature =
      "(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners) "
      "-> Tensor";
  registry.add(opaque_into("relight::sample_grid" + signature, sampled_layout, sample_grid));
  registry.add(composite("relight::sample_by_gathers" + signature, sampling_by_gathers));
  registry.add(composite("aten::grid_sampler" + signature, R"(
      if input.requires_grad or grid.requires_grad:
          return ops.relight.sample_by_gathers(input, grid, interpolation_mode, padding_mode, align_corners)
      else:
          return ops.relight.sample_grid(input, grid, interpolation_mode, padding_mode, align_corners)
  )"));
  for (const char* name : {"aten::grid_sampler_2d", "aten::grid_sampler_3d"}) {
    registry.add(composite(
        name + signature,
        "return torch.grid_sampler(input, grid, interpolation_mode, padding_mode, align_corners)"));
  }

  registry.add(composite(
      "aten::affine_grid_generator(Tensor theta, SymInt[] size, bool align_corners) -> Tensor", R"(
      dims = len(size) - 2
      if (dims != 2 and dims != 3) or theta.size() != [size[0], dims, dims + 1]:
          raise RuntimeError("affine_grid expects an affine matrix for each 2-D or 3-D image")
      wide = torch.float64 if theta.dtype == torch.float64 else torch.float32
      matrices = theta.to(wide).view([size[0]] + [1] * dims + [dims, dims + 1])
      grid = matrices.select(-1, dims)
      for axis in range(dims):
          count = size[-1 - axis]
          span = max(count - 1, 1) if align_corners else count
          centers = (torch.arange(count).to(wide) * 2 - (count - 1)) / span
          grid = grid + matrices.select(-1, axis) * centers.view([count] + [1] * (axis + 1))
      return grid.to(theta.dtype).contiguous()
  )"));
}

}  // namespace relight
