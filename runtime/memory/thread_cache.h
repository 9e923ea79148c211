#pragma once

// Each thread keeps the blocks that it has freed, and hands out the latest of a size first. So a
// call that repeats an earlier one finds all its memory here, still warm, without a lock or a
// system call. What a thread has no room for goes to the shared `CachingAllocator`.

#include <cstddef>

namespace relight {

inline constexpr size_t thread_cache_capacity = size_t{32} << 20;

/// The block is aligned as by `CachingAllocator`. Fails with an `Error` where the memory is not to
/// be had.
void* allocate_block(size_t bytes);
/// Any thread may free a block. `bytes` is the size that was asked for.
void free_block(void* block, size_t bytes) noexcept;

/// What the calling thread keeps at present.
size_t thread_cache_bytes();

}  // namespace relight
