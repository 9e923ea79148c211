#pragma once

#include <memory>
#include <span>

#include <relight/relight.h>

#include "runtime/operator/registry.h"

namespace relight::api {

/// The host's operators, for a module on this stream or else on the CPU. Nothing is assumed of them
/// but their schemas, so the optimizer never removes, repeats or precomputes a call.
std::shared_ptr<const Registry> host_operators(std::span<const relight_operator> operators,
                                               cuda::Stream* stream);

}  // namespace relight::api
