#pragma once

#include "runtime/tensor.h"

namespace relight::cuda {

/// Some bytes of a larger storage. Tensors that one kernel has laid side by side get one each,
/// since a program could tell by their offsets, or by resizing one, if they shared a storage.
class Portion final : public Storage {
 public:
  /// `start` is a multiple of any element's size.
  Portion(Ref<Storage> whole, size_t start, size_t size)
      : Storage(Buffer::borrow({whole->data() + start, size}, whole->stream())),
        whole_(std::move(whole)) {}

  /// The same elements as a view of the larger storage, or else the tensor itself.
  static Tensor within_whole(const Tensor& tensor) {
    const auto* portion = dynamic_cast<const Portion*>(tensor.storage().get());
    if (portion == nullptr || portion->has_grown()) return tensor;
    Layout layout = tensor.layout();
    layout.offset = (tensor.bytes() - portion->whole_->data()) / item_size(layout.dtype);
    return {portion->whole_, std::move(layout)};
  }

 private:
  Ref<Storage> whole_;
};

}  // namespace relight::cuda
