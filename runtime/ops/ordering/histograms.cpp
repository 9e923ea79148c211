// Counts and totals of what falls in each bin. What falls in none goes to a further bin, which is
// then cut off.

#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/ops/ordering/families.h"

namespace relight {
namespace {

void define_bincount(Registry& registry) {
  registry.add(composite(
      "aten::bincount(Tensor self, Tensor? weights=None, SymInt minlength=0) -> Tensor", R"(
      if self.dim() != 1 or self.is_floating_point() or self.dtype == torch.bool or minlength < 0:
          raise RuntimeError("bincount() takes a vector of integers, and no negative minlength")
      if self.numel() == 0:
          return torch.zeros([minlength], dtype=torch.int64)
      bins = self.long()
      count = max(int(bins.max()) + 1, minlength)
      if weights is None:
          return bins.new_zeros([count]).scatter_(0, bins, 1, reduce="add")
      else:
          terms = weights if weights.dtype == torch.float32 else weights.double()
          return terms.new_zeros([count]).index_add_(0, bins, terms)
  )"));
}

void define_histc(Registry& registry) {
  // The outer edges: these, or those of the elements, moved apart by `margin` if they coincide.
  registry.add(composite(
      "relight::histogram_range(Tensor self, int bins, float low, float high, bool from_elements, "
      "float margin) -> (float, float)",
      R"(
      if bins <= 0 or not self.is_floating_point():
          raise RuntimeError("a histogram needs floats, and at least one bin")
      if from_elements and self.numel() > 0:
          low, high = float(self.min()), float(self.max())
      if not (low <= high and high - low < float("inf")):
          raise RuntimeError("the range of a histogram must be finite, and must not fall")
      return (low - margin, high + margin) if low == high else (low, high)
  )"));
  registry.add(
      composite("aten::histc(Tensor self, int bins=100, Scalar min=0, Scalar max=0) -> Tensor", R"(
      first, last = ops.relight.histogram_range(self, bins, float(min), float(max), min == max, 1.0)
      low = ops.relight.scalar_tensor(first, self.dtype)
      high = ops.relight.scalar_tensor(last, self.dtype)
      elements = self.flatten()
      found = ((elements - low) * bins / (high - low)).long().clamp(0, bins - 1)
      found = torch.where((elements >= low) & (elements <= high), found, bins)
      counts = found.new_zeros([bins + 1]).scatter_(0, found, 1, reduce="add")
      return counts[:bins].to(self.dtype)
  )"));
}

void define_grids(Registry& registry) {
  const auto add = [&](std::string_view call, std::string_view edges_type, std::string_view body) {
    registry.add(composite(fmt::format("aten::{}, Tensor? weight=None, bool density=False) -> "
                                       "(Tensor hist, {} bin_edges)",
                                       call, edges_type),
                           body));
  };
  // A point's coordinates lie along the last dimension.
  add("histogramdd.TensorList_bins(Tensor self, Tensor[] bins, float[]? range=None", "Tensor[]", R"(
      if self.dim() < 2 or self.size(-1) != len(bins) or not self.is_floating_point():
          raise RuntimeError("a histogram needs points of floats, and bins for each coordinate")
      points = self.flatten(0, -2)
      cells = torch.zeros([points.size(0)], dtype=torch.int64)
      is_inside = cells == 0
      volumes = self.new_ones([])
      for axis, edges in enumerate(bins):
          if edges.dim() != 1 or edges.numel() < 2 or edges.dtype != self.dtype:
              raise RuntimeError("a histogram's edges must be a vector of the input's dtype")
          count = edges.numel() - 1
          x = points[:, axis]
          cells = cells * count + (ops.relight.search(edges, x, True) - 1).clamp(0, count - 1)
          is_inside = is_inside & (x >= edges[0]) & (x <= edges[-1])
          volumes = volumes.unsqueeze(-1) * (edges[1:] - edges[:-1])
      outside = volumes.numel()
      terms = self.new_ones(cells.size()) if weight is None else weight.flatten()
      cells = torch.where(is_inside, cells, outside)
      totals = self.new_zeros([outside + 1]).index_add_(0, cells, terms)
      hist = totals[:outside].view_as(volumes)
      return hist / hist.sum() / volumes if density else hist, [edges.clone() for edges in bins]
  )");
  add("histogramdd(Tensor self, int[] bins, float[]? range=None", "Tensor[]", R"(
      edges: List[Tensor] = []
      for axis, count in enumerate(bins):
          low, high = 0.0, 1.0
          if range is not None:
              if len(range) != 2 * len(bins):
                  raise RuntimeError("a histogram's range must have two ends for each coordinate")
              low, high = range[2 * axis], range[2 * axis + 1]
          x = self.select(-1, axis)
          low, high = ops.relight.histogram_range(x, count, low, high, range is None, 0.5)
          edges.append(torch.linspace(low, high, count + 1, dtype=self.dtype))
      return torch.histogramdd(self, edges, None, weight, density)
  )");
  add("histogramdd.int_bins(Tensor self, int bins, float[]? range=None", "Tensor[]",
      "return torch.histogramdd(self, [bins] * self.size(-1), range, weight, density)");

  add("histogram.bins_tensor(Tensor self, Tensor bins, *", "Tensor", R"(
      hist, edges = torch.histogramdd(self.reshape([-1, 1]), [bins], None, weight, density)
      return hist, edges[0]
  )");
  add("histogram.bin_ct(Tensor self, int bins=100, *, float[]? range=None", "Tensor", R"(
      hist, edges = torch.histogramdd(self.reshape([-1, 1]), [bins], range, weight, density)
      return hist, edges[0]
  )");
}

void define_segments(Registry& registry) {
  registry.add(composite(
      "aten::segment_reduce(Tensor data, str reduce, *, Tensor? lengths=None, Tensor? "
      "indices=None, "
      "Tensor? offsets=None, int axis=0, bool unsafe=False, Scalar? initial=None) -> Tensor",
      R"(
      if offsets is not None:
          edges = offsets
      elif lengths is not None:
          edges = torch.constant_pad_nd(lengths.cumsum(-1), [1, 0])
          if not unsafe and bool((edges[..., -1] != data.size(axis)).any()):
              raise RuntimeError("segment_reduce(): the lengths must add up to the data's size")
      else:
          raise RuntimeError("segment_reduce(): either lengths or offsets must be given")
      dim = edges.dim() - 1
      if not data.is_floating_point() or (axis != dim and axis + data.dim() != dim):
          raise RuntimeError("segment_reduce() takes floats, along the segments' last dimension")
      counts = edges[..., 1:] - edges[..., :-1]
      if bool((counts < 0).any()):
          raise RuntimeError("segment_reduce(): a segment has a negative length")
      if initial is not None:
          start = float(initial)
      elif reduce == "max" or reduce == "min":
          start = float("-inf") if reduce == "max" else float("inf")
      else:
          start = 1.0 if reduce == "prod" else 0.0

      inner = [1] * (data.dim() - 1 - dim)
      positions = torch.arange(data.size(dim)).expand(data.size()[:dim + 1])
      bins = ops.relight.search(edges, positions, True).view(positions.size() + inner)
      sizes = data.size()[:dim] + [edges.size(dim) + 1] + data.size()[dim + 1:]
      totals = data.new_full(sizes, start).scatter_reduce(
          dim, bins.expand_as(data), data, "sum" if reduce == "mean" else reduce)
      result = totals.narrow(dim, 1, counts.size(dim))
      if reduce == "mean":
          result = result / counts.clamp_min(0 if initial is None else 1).view(counts.size() + inner)
      return result.contiguous()
  )"));
}

}  // namespace

void define_histograms(Registry& registry) {
  define_bincount(registry);
  define_histc(registry);
  define_grids(registry);
  define_segments(registry);
}

}  // namespace relight
