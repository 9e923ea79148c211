#pragma once

#include <optional>
#include <span>

#include "runtime/cuda/queue.h"
#include "runtime/support/small_vector.h"
#include "runtime/value.h"

namespace relight::api {

/// A host's call of a module on a GPU. The module works on its own stream, so the host's tensors
/// are lent to that, and the results to the stream of the caller.
class Visit {
 public:
  /// Where the caller's stream is being captured, the module's work goes there while this lives.
  Visit(cuda::Stream& module, cuda::Stream& caller);

  /// Replaces each tensor by one on the module's stream. Those on the CPU get read-only copies.
  void bring_in(std::span<Value> arguments);
  /// Does the same for outputs, but those on the CPU stay there.
  void bring_in_outputs(std::span<Value> outputs);

  /// Makes the call. The streams of the caller and of its tensors then wait for the module's.
  Value complete(const std::function<Value()>& call);

 private:
  Ref<Storage> borrow(const Ref<Storage>& storage);
  void hand_back();

  cuda::Stream& module_;
  cuda::Stream& caller_;
  std::optional<cuda::Queue> captured_;
  /// The streams that the module's has been made to wait for.
  SmallVector<const cuda::Stream*> lenders_;
};

}  // namespace relight::api
