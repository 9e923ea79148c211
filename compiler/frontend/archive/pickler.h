#pragma once

#include <string>
#include <string_view>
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

/// Pickles an instance of a class in `__torch__`. Its state is a dict of its attributes, or the
/// argument of its `__setstate__`.
Pickle pickle_instance(std::string_view class_name, const Value& state);

}  // namespace relight
