#pragma once

#include <cstddef>
#include <cstdint>

namespace relight {

/// The interpreter works on blocks of this size, of which a formula's few stay in the L1 cache.
inline constexpr int64_t block_bytes = 2048;

/// Blocks on loan from a stack that each thread keeps, so only a local variable may hold them.
/// A thread's own stack would not do: a host's threads may have small ones.
class BlockMemory {
 public:
  explicit BlockMemory(int64_t blocks);
  BlockMemory(const BlockMemory&) = delete;
  BlockMemory& operator=(const BlockMemory&) = delete;
  ~BlockMemory();

  std::byte* operator[](int64_t block) const { return first_ + block * block_bytes; }

 private:
  std::byte* first_;
};

}  // namespace relight
