#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <forward_list>

#include "runtime/constancy.h"
#include "runtime/device.h"
#include "runtime/memory/buffer.h"
#include "runtime/ref.h"
#include "runtime/shape/layout.h"

namespace relight {

/// The bytes behind a tensor and its views.
class Storage : public RefCounted {
 public:
  /// The contents are undefined.
  explicit Storage(size_t size, cuda::Stream* stream = nullptr) : first_(size, stream) {}
  /// If the buffer is borrowed, a derived class may hold what owns it.
  explicit Storage(Buffer bytes) : first_(std::move(bytes)) {}

  std::byte* data() const { return data_.load(std::memory_order_acquire); }
  size_t size() const { return size_.load(std::memory_order_acquire); }
  Constancy& constancy() const { return constancy_; }
  /// Counts the writes of methods that differentiate, so that they notice a lost value.
  std::atomic<uint32_t>& version() const { return version_; }
  bool is_borrowed() const { return first_.is_borrowed(); }
  /// Two storages may have borrowed the same memory.
  bool overlaps(const Storage& other) const;

  /// The stream on whose GPU the bytes are, or null for the host.
  cuda::Stream* stream() const { return first_.stream(); }
  void move_to(cuda::Stream* stream);

  /// The size that it can have without other bytes.
  size_t capacity() const { return later_.empty() ? first_.size() : later_.front().size(); }
  /// Takes over the bytes of a fresh storage on the same device, which all views then see. The
  /// outgrown bytes stay where they are, since a host or the compiler's thread may point into them.
  void grow_into(Storage& larger);
  /// The new size is within the capacity.
  void extend_to(size_t size) { size_.store(size, std::memory_order_release); }
  bool has_grown() const { return !later_.empty(); }

 private:
  mutable Constancy constancy_;
  mutable std::atomic<uint32_t> version_ = 0;
  Buffer first_;
  /// What the storage has grown into, with the latest in front.
  std::forward_list<Buffer> later_;
  std::atomic<std::byte*> data_ = first_.data();
  std::atomic<size_t> size_ = first_.size();
};

/// The bytes of storage that a layout reaches into. Fails if no tensor could have it.
size_t storage_size(const Layout& layout);

/// Whether a tensor requires a gradient, and why.
enum class GradientRole : uint8_t {
  none,
  /// The program, the host or the model's file has asked for one.
  leaf,
  /// This call has computed it from a tensor that requires one.
  inner,
  /// An earlier call has, and no gradient can go back through that.
  ended,
};

/// A handle to a strided view of a storage. Copies of it are the same tensor, as two Python names
/// are, and `const` protects the handle rather than the elements.
class Tensor {
 public:
  /// Fails unless every element lies within the storage.
  Tensor(Ref<Storage> storage, Layout layout);

  /// A fresh tensor with undefined elements. `layout` is dense and has no offset.
  static Tensor empty(Layout layout, cuda::Stream* stream = nullptr);
  static Tensor empty(DType dtype, Sizes sizes, cuda::Stream* stream = nullptr);
  /// Makes a fresh tensor for a caller that knows the layout's `storage_size` already.
  static Tensor empty(const Layout& layout, size_t size, cuda::Stream* stream);

  const Layout& layout() const { return body_->layout; }
  DType dtype() const { return layout().dtype; }
  int64_t rank() const { return layout().rank(); }
  const Sizes& sizes() const { return layout().sizes; }
  const Sizes& strides() const { return layout().strides; }
  int64_t numel() const { return element_count(sizes()); }
  const Ref<Storage>& storage() const { return body_->storage; }
  cuda::Stream* stream() const { return storage()->stream(); }

  /// The first element.
  std::byte* bytes() const {
    // An empty storage may have no address, and an empty view of it any offset.
    std::byte* start = storage()->data();
    return start != nullptr ? start + layout().offset * item_size(dtype()) : nullptr;
  }
  /// The first element, for the host to read or write. Fails if the tensor is on a GPU.
  template <class T>
  T* data() const {
    if (stream() != nullptr) [[unlikely]] {
      fail_on_gpu();
    }
    return reinterpret_cast<T*>(bytes());
  }

  Tensor view(Layout view_layout) const;
  /// A view whose offset counts from this tensor's first element, and not from the storage's.
  Tensor relative_view(const Layout& view_layout) const;

  /// Whether this handle is the only way to a whole storage, so that overwriting it is as good as
  /// making a fresh tensor with `fresh_layout`, whose `storage_size` is `size`.
  bool can_pass_for_fresh(const Layout& fresh_layout, size_t size) const;

  /// Gives this tensor, under all its names, another layout within its storage.
  void set_layout(const Layout& new_layout) const;

  bool is(const Tensor& other) const { return body_ == other.body_; }

  /// The tensor's `History`, or null if it has had no part in a gradient. A new view has none.
  Ref<RefCounted>& history() const { return body_->history; }

 private:
  struct Body : RefCounted {
    Body(Ref<Storage> body_storage, const Layout& body_layout);

    const Ref<Storage> storage;
    Layout layout;
    Ref<RefCounted> history;
  };

  [[noreturn]] static void fail_on_gpu();

  explicit Tensor(Ref<Body> body) : body_(std::move(body)) {}

  Ref<Body> body_;
};

}  // namespace relight
