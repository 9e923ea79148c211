#pragma once

#include <optional>
#include <span>

#include "api/boundary.h"
#include "runtime/cuda/queue.h"
#include "runtime/cuda/stream.h"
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

/// Gives `run` the values, which are on the device of the module's stream by then. That is null on
/// the CPU. `caller` is the host's stream, if it is not the module's.
template <class Run>
Value visit(cuda::Stream* own, Values arguments, Values outputs, std::optional<void*> caller,
            const Run& run) {
  const std::span given(arguments.data(), arguments.size());
  const std::span targets(outputs.data(), outputs.size());
  if (own == nullptr) return run(given, targets);
  const bool is_own = !caller || *caller == own->handle();
  Visit under_way(*own, is_own ? *own : cuda::Stream::get(own->gpu(), caller));
  return under_way.complete([&] {
    under_way.bring_in(given);
    under_way.bring_in_outputs(targets);
    return run(given, targets);
  });
}

}  // namespace relight::api
