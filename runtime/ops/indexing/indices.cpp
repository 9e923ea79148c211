#include "runtime/ops/indexing/indices.h"

#include <algorithm>

#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"
#include "runtime/tensor_walk.h"

namespace relight {
namespace {

Layout without_repeats(Layout layout) {
  for (int64_t dim = 0; dim < layout.rank(); ++dim) {
    if (layout.strides[dim] == 0) layout.sizes[dim] = std::min<int64_t>(layout.sizes[dim], 1);
  }
  return layout;
}

/// This has no branch, and so becomes vectors. Either difference is negative for a bad index.
bool may_be_outside(const int64_t* indices, int64_t count, int64_t least, int64_t size) {
  int64_t signs = 0;
  for (int64_t at = 0; at < count; ++at)
    signs |= wrapping_sub(indices[at], least) | wrapping_sub(wrapping_sub(size, 1), indices[at]);
  return signs < 0;
}

}  // namespace

std::string out_of_bounds(int64_t index, int64_t size) {
  return fmt::format("index {} is out of bounds for a dimension of size {}", index, size);
}

void check_indices(const Tensor& index, int64_t least, int64_t size) {
  if (index.stream() != nullptr || index.dtype() != DType::int64) {
    const Tensor distinct = to_host(index.view(without_repeats(index.layout())));
    return check_indices(converted(distinct, DType::int64), least, size);
  }
  const Layout distinct = without_repeats(index.layout());
  for_each_row<1>(distinct.sizes, {&distinct.strides},
                  [&](const Offsets<1>& start, const Run<1>& run) {
                    const int64_t* indices = index.data<int64_t>() + start[0];
                    if (run.strides[0] == 1 && !may_be_outside(indices, run.size, least, size))
                      return;
                    for (int64_t at = 0; at < run.size; ++at)
                      check_index(indices[at * run.strides[0]], least, size);
                  });
}

Tensor checked_positions(const Tensor& index, int64_t size) {
  const Tensor wide = converted(index.view(without_repeats(index.layout())), DType::int64);
  check_indices(wide, 0, size);
  return wide.view(broadcast_layout(wide.layout(), index.sizes()));
}

}  // namespace relight
