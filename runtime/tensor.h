#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/constancy.h"
#include "runtime/ref.h"
#include "runtime/shape/layout.h"

namespace relight {

enum class Device : uint8_t { cpu, cuda };

/// The bytes behind a tensor and its views.
class Storage : public RefCounted {
 public:
  /// The contents are undefined.
  explicit Storage(size_t size);
  ~Storage() override;

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  Constancy& constancy() const { return constancy_; }

 private:
  mutable Constancy constancy_;
  std::byte* data_;
  size_t size_;
};

/// A handle to a strided view of a storage. Copies of it are the same tensor, as two Python names
/// are, and `const` protects the handle rather than the elements.
class Tensor {
 public:
  /// Fails unless every element lies within the storage.
  Tensor(Ref<Storage> storage, Layout layout);

  /// A fresh tensor with undefined elements. `layout` is dense and has no offset.
  static Tensor empty(Layout layout);
  static Tensor empty(DType dtype, Sizes sizes);

  const Layout& layout() const { return body_->layout; }
  DType dtype() const { return layout().dtype; }
  int64_t rank() const { return layout().rank(); }
  const Sizes& sizes() const { return layout().sizes; }
  const Sizes& strides() const { return layout().strides; }
  int64_t numel() const { return element_count(sizes()); }
  const Ref<Storage>& storage() const { return body_->storage; }

  /// The first element.
  std::byte* bytes() const { return storage()->data() + layout().offset * item_size(dtype()); }
  template <class T>
  T* data() const {
    return reinterpret_cast<T*>(bytes());
  }

  Tensor view(Layout view_layout) const { return {storage(), std::move(view_layout)}; }

  /// Makes this tensor, under all its names, a view like `other`.
  void become(const Tensor& other) const;

  bool is(const Tensor& other) const { return body_ == other.body_; }

 private:
  struct Body : RefCounted {
    Body(Ref<Storage> body_storage, Layout body_layout)
        : storage(std::move(body_storage)), layout(std::move(body_layout)) {}

    Ref<Storage> storage;
    Layout layout;
  };

  explicit Tensor(Ref<Body> body) : body_(std::move(body)) {}

  Ref<Body> body_;
};

}  // namespace relight
