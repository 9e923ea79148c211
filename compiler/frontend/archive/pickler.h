#pragma once

#include <string>
#include <vector>

#include "runtime/value.h"

namespace relight {

struct Pickle {
  std::string bytes;
  /// The pickle refers to each of these by its index.
  std::vector<Ref<Storage>> storages;
};

/// Uses only what `torch.load` allows with `weights_only`. Tensors keep their strides and share
/// storages as they did. Fails on an object. Strings must be UTF-8, and `value` free of cycles.
Pickle pickle(const Value& value);

}  // namespace relight
