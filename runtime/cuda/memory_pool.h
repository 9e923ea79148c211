#pragma once

#include <cstddef>
#include <set>
#include <unordered_map>

#include "runtime/cuda/gpu.h"

namespace relight::cuda {

/// Device memory for one stream. A freed block may be handed out again at once, since the work that
/// still uses it comes earlier in that stream.
///
/// Of the free blocks of a size, the lowest goes first. So a call that repeats an earlier one gets
/// the same addresses, whatever the order in which they were freed, and its launches can be
/// replayed.
class MemoryPool {
 public:
  explicit MemoryPool(const Gpu& gpu) : gpu_(gpu) {}

  /// `bytes` must not be 0.
  std::byte* allocate(size_t bytes);
  void free(std::byte* block, size_t bytes);
  /// Gives the free blocks back to the driver. The stream is idle.
  void release();

 private:
  const Gpu& gpu_;
  std::unordered_map<size_t, std::set<std::byte*>> free_by_size_;
};

}  // namespace relight::cuda
