#include "runtime/tensor.h"

#include <functional>

#include "runtime/stand_ins.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

/// Some operators recur over the dimensions. Most of PyTorch's take at most 64.
constexpr int64_t most_dimensions = 256;

/// The bytes of storage that a layout reaches into, or -1 if it is malformed.
int64_t bytes_needed(const Layout& layout) {
  check(layout.rank() <= most_dimensions, "a tensor cannot have more than {} dimensions",
        most_dimensions);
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

void check_within(const Storage& storage, const Layout& layout) {
  const int64_t needed = bytes_needed(layout);
  if (needed < 0 || static_cast<size_t>(needed) > storage.size()) [[unlikely]] {
    fail("sizes {}, strides {} and offset {} are out of bounds for a storage of {} bytes",
         sizes_text(layout.sizes), sizes_text(layout.strides), layout.offset, storage.size());
  }
}

}  // namespace

bool Storage::overlaps(const Storage& other) const {
  return this == &other || (std::less()(data(), other.data() + other.size()) &&
                            std::less()(other.data(), data() + size()));
}

void Storage::move_to(cuda::Stream* stream) {
  // The compiler's thread asks this of the model's tensors, which a call may be growing.
  if (stream == first_.stream()) return;
  first_.move_to(stream);
  for (Buffer& later : later_) later.move_to(stream);
  data_.store((later_.empty() ? first_ : later_.front()).data(), std::memory_order_release);
}

void Storage::grow_into(Storage& larger) {
  later_.push_front(std::move(larger.first_));
  data_.store(later_.front().data(), std::memory_order_release);
}

size_t storage_size(const Layout& layout) {
  const int64_t needed = bytes_needed(layout);
  if (needed < 0) [[unlikely]] {
    fail("cannot make a tensor with sizes {}", sizes_text(layout.sizes));
  }
  return needed;
}

Tensor::Body::Body(Ref<Storage> body_storage, const Layout& body_layout)
    : storage(std::move(body_storage)) {
  // For so few items, these loops beat the vectors' own copying, which calls `memmove`.
  layout.dtype = body_layout.dtype;
  for (const int64_t size : body_layout.sizes) layout.sizes.push_back(size);
  for (const int64_t stride : body_layout.strides) layout.strides.push_back(stride);
  layout.offset = body_layout.offset;
}

// NOLINTBEGIN(performance-unnecessary-value-param): callers hand over layouts made for the purpose.
Tensor::Tensor(Ref<Storage> storage, Layout layout) {
  check_within(*storage, layout);
  body_ = make_ref<Body>(std::move(storage), layout);
}

Tensor Tensor::empty(Layout layout, cuda::Stream* stream) {
  return empty(layout, storage_size(layout), stream);
}

Tensor Tensor::view(Layout view_layout) const {
  check_within(*storage(), view_layout);
  return Tensor(make_ref<Body>(storage(), view_layout));
}
// NOLINTEND(performance-unnecessary-value-param)

Tensor Tensor::empty(DType dtype, Sizes sizes, cuda::Stream* stream) {
  return empty(contiguous_layout(dtype, std::move(sizes)), stream);
}

Tensor Tensor::empty(const Layout& layout, size_t size, cuda::Stream* stream) {
  return Tensor(make_ref<Body>(make_ref<Storage>(size, stream), layout));
}

void Tensor::fail_on_gpu() { throw std::logic_error("the host cannot read a tensor on a GPU"); }

Tensor Tensor::relative_view(const Layout& view_layout) const {
  Ref<Body> body = make_ref<Body>(storage(), view_layout);
  body->layout.offset += layout().offset;
  check_within(*storage(), body->layout);
  return Tensor(std::move(body));
}

bool Tensor::can_pass_for_fresh(const Layout& fresh_layout, size_t size) const {
  if (!body_->is_unique() || !storage()->is_unique() || storage()->is_borrowed()) return false;
  if (storage()->size() != size || storage()->constancy().has_begun()) return false;
  if (history() != nullptr) return false;
  if (dtype() != fresh_layout.dtype || rank() != fresh_layout.rank()) return false;
  for (int64_t dim = 0; dim < rank(); ++dim) {
    if (sizes()[dim] != fresh_layout.sizes[dim]) return false;
    if (strides()[dim] != fresh_layout.strides[dim]) return false;
  }
  return layout().offset == fresh_layout.offset;
}

void Tensor::set_layout(const Layout& new_layout) const {
  check_within(*storage(), new_layout);
  const auto change = [&] { body_->layout = new_layout; };
  storage()->constancy().has_begun() ? StandIns::exclude(change) : change();
}

}  // namespace relight
