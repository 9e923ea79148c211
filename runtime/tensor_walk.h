#pragma once

// Visits the elements of several strided tensors in step.

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/element.h"
#include "runtime/shape/layout.h"

namespace relight {

/// One dimension, with its stride in each of `count` tensors.
template <size_t count>
struct Run {
  int64_t size = 1;
  std::array<int64_t, count> strides = {};
};

/// An element's distance from the first, in each of `count` tensors.
template <size_t count>
using Offsets = std::array<int64_t, count>;

namespace detail {

/// Drops the dimensions of size 1, and merges neighbors that every tensor steps through evenly.
template <size_t count>
SmallVector<Run<count>> merged_runs(const Sizes& sizes,
                                    const std::array<const Sizes*, count>& strides) {
  SmallVector<Run<count>> runs;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] == 1) continue;
    Run<count> run{.size = sizes[dim]};
    bool continues = !runs.empty();
    for (size_t each = 0; each < count; ++each) {
      run.strides[each] = (*strides[each])[dim];
      continues = continues && runs.back().strides[each] == run.size * run.strides[each];
    }
    if (continues) {
      runs.back() = {runs.back().size * run.size, run.strides};
    } else {
      runs.push_back(run);
    }
  }
  return runs;
}

template <size_t count, class Visit>
void visit_rows(std::span<const Run<count>> runs, Offsets<count> offsets, const Visit& visit) {
  if (runs.size() <= 1) return visit(offsets, runs.empty() ? Run<count>{} : runs.front());
  for (int64_t index = 0; index < runs.front().size; ++index) {
    visit_rows(runs.subspan(1), offsets, visit);
    for (size_t each = 0; each < count; ++each) offsets[each] += runs.front().strides[each];
  }
}

}  // namespace detail

/// Calls `visit(offsets, run)` for each row of elements, in row-major order. Rows are made as long
/// as the strides allow.
template <size_t count, class Visit>
void for_each_row(const Sizes& sizes, const std::array<const Sizes*, count>& strides,
                  const Visit& visit) {
  if (element_count(sizes) == 0) return;
  const auto runs = detail::merged_runs(sizes, strides);
  detail::visit_rows<count>(as_span(runs), {}, visit);
}

/// Calls `visit(offsets)` for each element, in row-major order.
template <size_t count, class Visit>
void for_each_element(const Sizes& sizes, const std::array<const Sizes*, count>& strides,
                      const Visit& visit) {
  for_each_row<count>(sizes, strides, [&](Offsets<count> offsets, const Run<count>& run) {
    for (int64_t index = 0; index < run.size; ++index) {
      visit(offsets);
      for (size_t each = 0; each < count; ++each) offsets[each] += run.strides[each];
    }
  });
}

/// Works like `visit_dtype`, for kernels that only move elements: `T` is an integer of the same
/// size.
template <class Visitor>
decltype(auto) visit_item_size(DType dtype, Visitor&& visitor) {
  switch (item_size(dtype)) {
    case 1:
      return visitor.template operator()<uint8_t>();
    case 2:
      return visitor.template operator()<uint16_t>();
    case 4:
      return visitor.template operator()<uint32_t>();
    default:
      return visitor.template operator()<uint64_t>();
  }
}

}  // namespace relight
