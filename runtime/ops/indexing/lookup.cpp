#include "runtime/ops/indexing/lookup.h"

#include <algorithm>

#include "runtime/shape/dims.h"
#include "runtime/tensor_walk.h"

namespace relight {

void Lookup::add_strided(int64_t size, int64_t stride) {
  is_empty_ = is_empty_ || size == 0;
  if (is_empty_ || size == 1) return;
  const bool continues = !axes_.empty() && axes_.back().table.empty() &&
                         axes_.back().stride == wrapping_mul(size, stride);
  if (continues) {
    axes_.back() = {.size = axes_.back().size * size, .stride = stride};
  } else {
    axes_.push_back({.size = size, .stride = stride});
  }
}

void Lookup::add_dims(const Layout& source, int64_t first, int64_t last) {
  for (int64_t dim = first; dim < last; ++dim) add_strided(source.sizes[dim], source.strides[dim]);
}

void Lookup::add_table(std::vector<int64_t> offsets) {
  is_empty_ = is_empty_ || offsets.empty();
  axes_.push_back({.size = std::ssize(offsets), .table = std::move(offsets)});
}

void Lookup::gather(const Tensor& result, const Tensor& source) const {
  visit_item_size(source.dtype(), [&]<class T>() {
    T* to = result.data<T>();
    const T* from = source.data<T>();
    for_each_row(0, 0, [&](int64_t base, const Axis& axis) {
      if (axis.table.empty() && axis.stride == 1) {
        to = std::copy_n(from + base, axis.size, to);
        return;
      }
      for (int64_t index = 0; index < axis.size; ++index) *to++ = from[base + axis.offset(index)];
    });
  });
}

}  // namespace relight
