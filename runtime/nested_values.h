#pragma once

// A script can nest values a million deep, or make a list hold itself. Neither may exhaust the
// host's stack.

#include <functional>

#include "runtime/value.h"

namespace relight {

/// One level of a recursion over a value, for as long as it lives. Fails on one too many.
class Descent {
 public:
  static constexpr int limit = 256;

  Descent();
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;
  ~Descent();
};

/// Visits each tensor that the value holds, at any depth, even if it holds itself.
void for_each_tensor(const Value& value, const std::function<void(const Tensor&)>& visit);

/// A container's destructor calls this on what it holds. Containers that lie deep are destroyed
/// afterwards, in a loop.
void release_nested(Value& value) noexcept;

}  // namespace relight
