#pragma once

// Results that go into tensors of the host's.

#include <span>

#include "runtime/support/local_vector.h"
#include "runtime/value.h"

namespace relight {

/// Must be called before the method runs. Fails unless each output is `None`, or a writable tensor
/// on the host or on this stream.
void check_outputs(std::span<const Value> outputs, const cuda::Stream* stream);

/// Copies each tensor and number in the result to its output, unless that is `None`. Writes nothing
/// if any does not fit. A `None` within the result has an output too, and leaves it as it is.
void write_outputs(const Value& result, std::span<const Value> outputs);

/// Fresh outputs on the host that fit the result, and that cost as much to write as any.
LocalVector<Value, 8> outputs_for(const Value& result);

}  // namespace relight
