// Which bin each element falls in, and how many fall in each.

#include <algorithm>

#include "runtime/error.h"
#include "runtime/operator/define.h"
#include "runtime/ops/ordering/families.h"
#include "runtime/ops/working_dtype.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

/// Gives PyTorch's answer also where there is a NaN or the edges are not in order.
template <class T>
int64_t bisect(const T* edges, int64_t count, T value, bool right) {
  int64_t low = 0;
  for (int64_t high = count; low < high;) {
    const int64_t middle = low + (high - low) / 2;
    if (right ? edges[middle] > value : edges[middle] >= value) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

constexpr auto search_layout = []<class Size>(const LayoutOf<Size>& edges,
                                              const LayoutOf<Size>& self) {
  check(edges.rank() > 0, "searchsorted(): the boundaries must have a dimension");
  check(edges.rank() == 1 ||
            (edges.rank() == self.rank() &&
             std::equal(edges.sizes.begin(), edges.sizes.end() - 1, self.sizes.begin())),
        "searchsorted(): the boundaries must be a vector, or match the input in all dimensions but "
        "the last");
  return contiguous_layout(DType::int64, self.sizes);
};

constexpr auto search = [](const Tensor& result, const Tensor& edges, const Tensor& self,
                           bool right) {
  ResultType common;
  common.add(edges.dtype(), Strength::dimensioned);
  common.add(self.dtype(), self.rank() > 0 ? Strength::dimensioned : Strength::zero_dim);
  const DType dtype = common.get();
  const auto comparable = [dtype](const Tensor& operand) {
    return contiguous(converted(converted(operand, dtype), working_dtype(dtype)));
  };
  const Tensor lines = comparable(edges);
  const Tensor values = comparable(self);
  const int64_t total = self.numel();
  const int64_t edge_count = edges.sizes().back();
  const int64_t values_per_line = edges.rank() == 1 ? total : self.sizes().back();
  int64_t* positions = result.data<int64_t>();
  visit_working_dtype(dtype, [&]<class T>() {
    for (int64_t at = 0; at < total; ++at) {
      const T* line = lines.data<T>() + at / values_per_line * edge_count;
      positions[at] = bisect(line, edge_count, values.data<T>()[at], right);
    }
  });
};

void define_searches(Registry& registry) {
  registry.add(opaque_into("relight::search(Tensor edges, Tensor self, bool right) -> Tensor",
                           search_layout, search));
  constexpr std::string_view options = "*, bool out_int32=False, bool right=False";
  const auto searchsorted = [&](std::string_view type) {
    return fmt::format(
        "aten::searchsorted.{0}(Tensor sorted_sequence, {0} self, {1}, str? side=None, Tensor? "
        "sorter=None) -> Tensor",
        type, options);
  };
  registry.add(composite(searchsorted("Tensor"), R"(
      is_right = right
      if side is not None:
          is_right = side == "right"
          if not is_right and (right or side != "left"):
              raise RuntimeError("searchsorted(): side must be left or right, and agree with right")
      edges = sorted_sequence
      if sorter is not None:
          if sorter.size() != edges.size():
              raise RuntimeError("searchsorted(): the boundaries and the sorter must have one size")
          edges = edges.gather(-1, sorter)
      positions = ops.relight.search(edges, self, is_right)
      return positions.int() if out_int32 else positions
  )"));
  // The sum promotes the number as a comparison would.
  registry.add(composite(searchsorted("Scalar"), R"(
      value = sorted_sequence.new_zeros([]) + self
      return torch.searchsorted(sorted_sequence, value, out_int32=out_int32, right=right, side=side,
                                sorter=sorter)
  )"));
  for (const std::string_view type : {"Tensor", "Scalar"}) {
    registry.add(
        composite(fmt::format("aten::bucketize.{0}({0} self, Tensor boundaries, {1}) -> Tensor",
                              type, options),
                  R"(
      if boundaries.dim() != 1:
          raise RuntimeError("bucketize(): the boundaries must be a vector")
      return torch.searchsorted(boundaries, self, out_int32=out_int32, right=right)
  )"));
  }
}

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

// What lies outside the edges goes to a further bin, which is then cut off.
void define_histograms(Registry& registry) {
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

  constexpr std::string_view rest =
      "Tensor? weight=None, bool density=False) -> (Tensor hist, Tensor bin_edges)";
  registry.add(composite(
      fmt::format("aten::histogram.bins_tensor(Tensor self, Tensor bins, *, {}", rest), R"(
      if bins.dim() != 1 or bins.numel() < 2 or bins.dtype != self.dtype:
          raise RuntimeError("histogram(): bins must be a vector of edges, of the input's dtype")
      count = bins.numel() - 1
      elements = self.flatten()
      found = (ops.relight.search(bins, elements, True) - 1).clamp(0, count - 1)
      found = torch.where((elements >= bins[0]) & (elements <= bins[-1]), found, count)
      terms = torch.ones_like(elements) if weight is None else weight.flatten()
      hist = self.new_zeros([count + 1]).index_add_(0, found, terms)[:count]
      if density:
          hist = hist / hist.sum() / (bins[1:] - bins[:-1])
      return hist, bins.clone()
  )"));
  registry.add(composite(
      fmt::format("aten::histogram.bin_ct(Tensor self, int bins=100, *, float[]? range=None, {}",
                  rest),
      R"(
      low, high = 0.0, 1.0
      if range is not None:
          low, high = range
      low, high = ops.relight.histogram_range(self, bins, low, high, range is None, 0.5)
      edges = torch.linspace(low, high, bins + 1, dtype=self.dtype)
      return torch.histogram(self, edges, weight=weight, density=density)
  )"));
}

}  // namespace

void define_searching(Registry& registry) {
  define_searches(registry);
  define_bincount(registry);
  define_histograms(registry);
}

}  // namespace relight
