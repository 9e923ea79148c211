#pragma once

#include <map>
#include <string>
#include <string_view>

#include "compiler/frontend/archive/zip.h"
#include "compiler/frontend/export/json.h"
#include "runtime/tensor.h"

namespace relight::exported {

using Weights = std::map<std::string, Tensor, std::less<>>;

/// The parameters, buffers and constant tensors of the archive's program `model`, by their dotted
/// names and on the CPU. Those that were saved from one storage share one again. A weight of a
/// tensor subclass gives the tensors inside it, with names such as `fc.weight.scale`.
Weights read_weights(const ZipReader& zip, std::string_view model);

/// TorchScript's number for a dtype, which the export format numbers in a way of its own.
int64_t dtype_code(const Json& scalar_type);

}  // namespace relight::exported
