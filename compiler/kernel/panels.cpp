#include "compiler/kernel/panels.h"

#include <algorithm>
#include <vector>

#include "runtime/shape/dims.h"
#include "runtime/support/thread_pool.h"
#include "runtime/tensor_walk.h"

namespace relight {
namespace {

/// So many columns are read side by side, which fills a cache line and overtaxes no cache.
constexpr int64_t columns_at_once = 16;
constexpr int64_t elements_per_task = 1 << 16;

/// The offset of each element of the dimensions from `first` up to `last`.
std::vector<int64_t> offsets_along(const Layout& layout, int64_t first, int64_t last) {
  const Sizes sizes(layout.sizes.begin() + first, layout.sizes.begin() + last);
  const Sizes strides(layout.strides.begin() + first, layout.strides.begin() + last);
  std::vector<int64_t> offsets;
  for_each_element<1>(sizes, {&strides}, [&](const Offsets<1>& at) { offsets.push_back(at[0]); });
  return offsets;
}

template <class T>
void pack_panel(T* to, const T* from, const std::vector<int64_t>& terms, int64_t columns,
                int64_t column_stride, int64_t width) {
  if (columns < width) std::fill_n(to, terms.size() * width, 0);
  for (int64_t first = 0; first < columns; first += columns_at_once) {
    const int64_t last = std::min(first + columns_at_once, columns);
    for (T* row = to; const int64_t term : terms) {
      for (int64_t column = first; column < last; ++column)
        row[column] = from[term + column * column_stride];
      row += width;
    }
  }
}

}  // namespace

Tensor pack_panels(const Tensor& weights, int64_t column_dim, int64_t width) {
  const std::vector<int64_t> batches = offsets_along(weights.layout(), 0, column_dim);
  const std::vector<int64_t> terms =
      offsets_along(weights.layout(), column_dim + 1, weights.rank());
  const int64_t columns = weights.sizes()[column_dim];
  const int64_t stride = weights.strides()[column_dim];
  Tensor panels = Tensor::empty(
      weights.dtype(), {std::ssize(batches), ceil_div(columns, width), std::ssize(terms), width});
  const int64_t per_batch = ceil_div(columns, width);
  const int64_t panel_size = std::ssize(terms) * width;
  const int64_t grain = elements_per_task / std::max<int64_t>(panel_size, 1);
  visit_item_size(weights.dtype(), [&]<class T>() {
    parallel_for(std::ssize(batches) * per_batch, grain, [&](int64_t begin, int64_t end) {
      for (int64_t panel = begin; panel < end; ++panel) {
        const int64_t first = panel % per_batch * width;
        pack_panel(panels.data<T>() + panel * panel_size,
                   weights.data<T>() + batches[panel / per_batch] + first * stride, terms,
                   std::min(width, columns - first), stride, width);
      }
    });
  });
  return panels;
}

}  // namespace relight
