// Where elements belong among sorted edges.

#include <algorithm>

#include "runtime/operator/define.h"
#include "runtime/ops/ordering/families.h"
#include "runtime/ops/working_dtype.h"
#include "runtime/support/error.h"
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

}  // namespace

void define_searching(Registry& registry) {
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

}  // namespace relight
