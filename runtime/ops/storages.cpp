#include "runtime/ops/storages.h"

#include <algorithm>

#include "runtime/tensor_copy.h"

namespace relight {
namespace {

Layout row_of_bytes(size_t size) {
  return contiguous_layout<int64_t>(DType::uint8, {static_cast<int64_t>(size)});
}

void grow(const Ref<Storage>& storage, size_t needed) {
  if (const size_t capacity = storage->capacity(); needed > capacity) {
    // A storage keeps what it has outgrown, so one that grows again gets room for further steps.
    const size_t size = storage->has_grown() ? std::max(needed, capacity + capacity / 2) : needed;
    const Tensor kept(storage, row_of_bytes(storage->size()));
    const Tensor larger = zeros_behind(row_of_bytes(size), storage->stream());
    copy_elements(larger.view(kept.layout()), kept);
    storage->grow_into(*larger.storage());
  }
  storage->extend_to(needed);
}

}  // namespace

Tensor zeros_behind(const Layout& layout, cuda::Stream* stream) {
  const auto length = static_cast<int64_t>(storage_size(layout)) / item_size(layout.dtype);
  Tensor zeros = Tensor::empty(layout.dtype, {length}, stream);
  fill_with_number(zeros, 0);
  return zeros;
}

Tensor whole_storage(const Tensor& self) {
  const auto length = static_cast<int64_t>(self.storage()->size()) / item_size(self.dtype());
  return self.view(contiguous_layout<int64_t>(self.dtype(), {length}));
}

void resize_to(const Tensor& self, Layout layout) {
  layout.offset = self.layout().offset;
  const size_t needed = storage_size(layout);
  if (needed > self.storage()->size()) grow(self.storage(), needed);
  self.set_layout(layout);
}

}  // namespace relight
