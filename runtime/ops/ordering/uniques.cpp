// Distinct elements or slices, in rising order or as runs of equal neighbors.

#include <algorithm>
#include <span>
#include <vector>

#include "runtime/operator/define.h"
#include "runtime/ops/ordering/families.h"
#include "runtime/ops/ordering/sort_key.h"
#include "runtime/ops/working_dtype.h"
#include "runtime/support/error.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

std::vector<int64_t> sort_keys(const Tensor& self) {
  const Tensor elements = contiguous(converted(self, working_dtype(self.dtype())));
  std::vector<int64_t> keys(self.numel());
  visit_working_dtype(self.dtype(), [&]<class T>() {
    std::ranges::transform(std::span(elements.data<T>(), keys.size()), keys.begin(),
                           [](T element) { return sort_key(element); });
  });
  return keys;
}

Tensor vector_of(const std::vector<int64_t>& numbers) {
  Tensor result = Tensor::empty(DType::int64, {std::ssize(numbers)});
  std::ranges::copy(numbers, result.data<int64_t>());
  return result;
}

/// Groups equal slices along the first dimension. Gives the first slice of each group, the group of
/// each slice, and the size of each group. A slice with a NaN equals no other.
constexpr auto group_slices = [](const Tensor& self, bool only_neighbors) {
  check(self.rank() > 0, "unique(): the tensor has no dimensions");
  const int64_t length = self.sizes()[0];
  check(length == 0 || self.numel() > 0, "unique(): the slices must not be empty");
  const std::vector<int64_t> keys = sort_keys(self);
  const int64_t width = length == 0 ? 0 : self.numel() / length;
  const auto slice = [&](int64_t at) { return std::span(keys).subspan(at * width, width); };
  const auto are_equal = [has_floats = is_floating(self.dtype())](int64_t a, int64_t b) {
    return a == b && (!has_floats || a != nan_key);
  };

  // Each slice's first key lies beside its number, and settles most comparisons.
  std::vector<std::pair<int64_t, int64_t>> order(length);
  for (int64_t at = 0; at < length; ++at) order[at] = {keys[at * width], at};
  if (!only_neighbors) {
    std::stable_sort(order.begin(), order.end(), [&](const auto& a, const auto& b) {
      if (width == 1 || a.first != b.first) return a.first < b.first;
      return std::ranges::lexicographical_compare(slice(a.second), slice(b.second));
    });
  }
  std::vector<int64_t> firsts;
  std::vector<int64_t> groups(length);
  std::vector<int64_t> counts;
  for (const auto& [first_key, at] : order) {
    if (firsts.empty() || !std::ranges::equal(slice(firsts.back()), slice(at), are_equal)) {
      firsts.push_back(at);
      counts.push_back(0);
    }
    groups[at] = std::ssize(firsts) - 1;
    ++counts.back();
  }
  return std::tuple(vector_of(firsts), vector_of(groups), vector_of(counts));
};

}  // namespace

void define_uniques(Registry& registry) {
  const auto with_three_results = [](std::string_view call) {
    return fmt::format("{} -> (Tensor, Tensor, Tensor)", call);
  };
  const auto add = [&](std::string_view call, std::string_view body) {
    registry.add(composite(with_three_results(call), body));
  };
  registry.add(opaque(with_three_results("relight::group_slices(Tensor self, bool only_neighbors)"),
                      group_slices));
  add("relight::unique_slices(Tensor self, int dim, bool only_neighbors)", R"(
      firsts, groups, counts = ops.relight.group_slices(self.movedim(dim, 0), only_neighbors)
      return self.index_select(dim, firsts), groups, counts
  )");
  add("relight::unique_elements(Tensor self, bool only_neighbors, bool return_inverse, bool "
      "return_counts)",
      R"(
      values, groups, counts = ops.relight.unique_slices(self.flatten(), 0, only_neighbors)
      inverse = groups.view_as(self) if return_inverse else groups[:0]
      return values, inverse, counts if return_counts else counts[:0]
  )");

  registry.add(composite(
      "aten::_unique(Tensor self, bool sorted=True, bool return_inverse=False) -> (Tensor, Tensor)",
      R"(
      values, inverse, _ = ops.relight.unique_elements(self, False, return_inverse, False)
      return values, inverse
  )"));
  add("aten::_unique2(Tensor self, bool sorted=True, bool return_inverse=False, bool "
      "return_counts=False)",
      "return ops.relight.unique_elements(self, False, return_inverse, return_counts)");
  add("aten::unique_dim(Tensor self, int dim, bool sorted=True, bool return_inverse=False, bool "
      "return_counts=False)",
      "return ops.relight.unique_slices(self, dim, False)");
  add("aten::unique_dim_consecutive(Tensor self, int dim, bool return_inverse=False, bool "
      "return_counts=False)",
      "return ops.relight.unique_slices(self, dim, True)");
  add("aten::unique_consecutive(Tensor self, bool return_inverse=False, bool return_counts=False, "
      "int? dim=None)",
      R"(
      if dim is None:
          return ops.relight.unique_elements(self, True, return_inverse, return_counts)
      else:
          return ops.relight.unique_slices(self, dim, True)
  )");
}

}  // namespace relight
