#include "runtime/ops/storages.h"

#include "runtime/tensor_copy.h"

namespace relight {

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
  Tensor base = self;
  if (storage_size(layout) > self.storage()->size()) {
    const Tensor kept = whole_storage(self);
    base = zeros_behind(layout, self.stream());
    copy_elements(base.view(kept.layout()), kept);
    // The optimizer would take a constant whose constancy never began for one that it made itself.
    if (self.storage()->constancy().has_begun()) {
      base.storage()->constancy().begin();
      base.storage()->constancy().end();
    }
  }
  self.become(base.view(std::move(layout)));
}

}  // namespace relight
