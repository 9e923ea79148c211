#pragma once

// Each thread keeps the blocks that it has freed, and hands out the latest of a size first. So a
// call that repeats an earlier one finds all its memory here, still warm, without a lock or a
// system call. What a thread has no room for goes to the shared `CachingAllocator`.

#include <cstddef>
#include <utility>

namespace relight {

inline constexpr size_t thread_cache_capacity = size_t{32} << 20;

/// Aligned as by `CachingAllocator`. Fails with an `Error` where the memory is not to be had.
void* allocate_block(size_t bytes);
/// On any thread, with the size that was asked for.
void free_block(void* block, size_t bytes) noexcept;

/// What the calling thread keeps at present.
size_t thread_cache_bytes();

/// Owns a block.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size)
      : data_(static_cast<std::byte*>(allocate_block(size))), size_(size) {}
  Buffer(Buffer&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Buffer() {
    if (data_ != nullptr) free_block(data_, size_);
  }

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace relight
