#pragma once

#include <cstddef>
#include <unordered_map>

#include "runtime/tensor.h"

namespace relight {

/// Lets all versions of a module's code share one copy of each weight that the compiler has folded
/// or packed. It knows them by their contents, since each compilation makes them anew and by its
/// own route. One thread uses it at a time.
class ConstantPool {
 public:
  /// An equal tensor in the pool's memory. `constant` is on the host, and nothing will write it.
  Tensor share(const Tensor& constant);
  /// Frees the constants that only the pool holds.
  void release_unused();

 private:
  /// The key is a hash of a sample of the bytes.
  std::unordered_multimap<size_t, Ref<Storage>> storages_;
};

}  // namespace relight
