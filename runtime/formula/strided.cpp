#include "runtime/formula/strided.h"

#include <algorithm>
#include <numeric>

#include "runtime/tensor_walk.h"

namespace relight {
namespace {

template <class T>
void gather(T* __restrict to, const T* from, StridedAxis rows, StridedAxis columns) {
  for (int64_t row = 0; row < rows.size; ++row, to += columns.size) {
    const T* source = from + row * rows.stride;
    if (columns.stride == 0) {
      std::fill_n(to, columns.size, *source);
    } else {
      for (int64_t i = 0; i < columns.size; ++i) to[i] = source[i * columns.stride];
    }
  }
}

}  // namespace

void gather_tile(DType dtype, std::byte* to, const std::byte* from, StridedAxis rows,
                 StridedAxis columns) {
  if (columns.size == 1) std::swap(rows, columns);
  visit_item_size(dtype, [&]<class T>() {
    gather(reinterpret_cast<T*>(to), reinterpret_cast<const T*>(from), rows, columns);
  });
}

void scatter_row(DType dtype, std::byte* to, StridedAxis axis, const std::byte* from) {
  visit_item_size(dtype, [&]<class T>() {
    for (int64_t i = 0; i < axis.size; ++i) {
      reinterpret_cast<T*>(to)[i * axis.stride] = reinterpret_cast<const T*>(from)[i];
    }
  });
}

StridedReader::StridedReader(const std::byte* first, const Layout& layout, const Layout& result)
    : first_(first), dtype_(layout.dtype) {
  DimOrder dims(result.sizes.size());
  std::iota(dims.begin(), dims.end(), 0);
  std::ranges::sort(dims, {}, [&](int64_t dim) { return result.strides[dim]; });

  for (const int64_t dim : dims) {
    const int64_t size = result.sizes[dim];
    if (size == 1) continue;
    const int64_t own_dim = dim - result.rank() + layout.rank();
    const int64_t stride = own_dim < 0 || layout.sizes[own_dim] == 1 ? 0 : layout.strides[own_dim];
    if (!axes_.empty() && stride == axes_.back().size * axes_.back().stride) {
      axes_.back().size *= size;
    } else {
      axes_.push_back({size, stride});
    }
  }
  while (axes_.size() < 2) axes_.emplace_back();
}

const std::byte* StridedReader::address(int64_t position) const {
  int64_t offset = 0;
  for (const auto& [size, stride] : axes_) {
    if (position < size) return first_ + (offset + position * stride) * item_size(dtype_);
    offset += position % size * stride;
    position /= size;
  }
  __builtin_unreachable();
}

const std::byte* StridedReader::read(int64_t begin, int64_t count, std::byte* buffer) const {
  const StridedAxis inner = axes_[0];
  const StridedAxis outer = axes_[1];
  if (inner.stride == 1 && begin % inner.size + count <= inner.size) return address(begin);

  for (int64_t done = 0; done < count;) {
    const int64_t position = begin + done;
    const int64_t columns = std::min(inner.size - position % inner.size, count - done);
    const int64_t rows_left = outer.size - position / inner.size % outer.size;
    const int64_t rows = columns < inner.size ? 1 : std::min((count - done) / columns, rows_left);
    gather_tile(dtype_, buffer + done * item_size(dtype_), address(position), {rows, outer.stride},
                {columns, inner.stride});
    done += rows * columns;
  }
  return buffer;
}

}  // namespace relight
