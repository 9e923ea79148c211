#include "runtime/ops/indexing/indices.h"

#include <algorithm>

#include "runtime/tensor_copy.h"
#include "runtime/tensor_walk.h"

namespace relight {

Tensor checked_positions(const Tensor& index, int64_t size) {
  Layout distinct = index.layout();
  for (int64_t dim = 0; dim < distinct.rank(); ++dim) {
    if (distinct.strides[dim] == 0) distinct.sizes[dim] = std::min<int64_t>(distinct.sizes[dim], 1);
  }
  const Tensor wide = converted(index.view(distinct), DType::int64);
  const int64_t* positions = wide.data<int64_t>();
  for_each_element<1>(wide.sizes(), {&wide.strides()},
                      [&](const Offsets<1>& at) { check_index(positions[at[0]], 0, size); });
  return wide.view(broadcast_layout(wide.layout(), index.sizes()));
}

}  // namespace relight
