#pragma once

// Results that go into tensors of the host's.

#include <span>

#include "runtime/value.h"

namespace relight {

/// Comes before the call. Fails unless each output is `None`, or a writable tensor on the host or
/// on this stream.
void prepare_outputs(std::span<const Value> outputs, const cuda::Stream* stream);

/// Copies each tensor and number in the result to its output, unless that is `None`. Writes nothing
/// if any does not fit.
void write_outputs(const Value& result, std::span<const Value> outputs);

}  // namespace relight
