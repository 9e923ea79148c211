#include "runtime/tensor.h"

#include "runtime/allocator.h"
#include "runtime/error.h"

namespace relight {
namespace {

/// The bytes of storage that a layout reaches into, or -1 if it is malformed.
int64_t bytes_needed(const Layout& layout) {
  if (layout.sizes.size() != layout.strides.size() || layout.offset < 0) return -1;
  int64_t last = layout.offset;
  int64_t count = item_size(layout.dtype);
  bool is_empty = false;
  for (int64_t dim = 0; dim < layout.rank(); ++dim) {
    const int64_t size = layout.sizes[dim];
    if (size < 0 || layout.strides[dim] < 0) return -1;
    if (size == 0) {
      is_empty = true;
      continue;
    }
    int64_t reach = 0;
    if (__builtin_mul_overflow(size - 1, layout.strides[dim], &reach) ||
        __builtin_add_overflow(last, reach, &last) || __builtin_mul_overflow(count, size, &count)) {
      return -1;
    }
  }
  if (is_empty) return 0;
  const int64_t item = item_size(layout.dtype);
  return last < INT64_MAX / 16 ? (last + 1) * item : -1;
}

}  // namespace

Storage::Storage(size_t size)
    : data_(static_cast<std::byte*>(CachingAllocator::shared().allocate(size))), size_(size) {}

Storage::~Storage() { CachingAllocator::shared().deallocate(data_, size_); }

Tensor::Tensor(Ref<Storage> storage, Layout layout) {
  const int64_t needed = bytes_needed(layout);
  if (needed < 0 || static_cast<size_t>(needed) > storage->size()) [[unlikely]] {
    fail("sizes {}, strides {} and offset {} are out of bounds for a storage of {} bytes",
         sizes_text(layout.sizes), sizes_text(layout.strides), layout.offset, storage->size());
  }
  body_ = make_ref<Body>(std::move(storage), std::move(layout));
}

Tensor Tensor::empty(Layout layout) {
  const int64_t needed = bytes_needed(layout);
  if (needed < 0) [[unlikely]] {
    fail("cannot make a tensor with sizes {}", sizes_text(layout.sizes));
  }
  return Tensor(make_ref<Body>(make_ref<Storage>(needed), std::move(layout)));
}

Tensor Tensor::empty(DType dtype, Sizes sizes) {
  return empty(contiguous_layout(dtype, std::move(sizes)));
}

void Tensor::become(const Tensor& other) const {
  body_->layout = other.layout();
  body_->storage = other.storage();
}

}  // namespace relight
