#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "runtime/memory/thread_cache.h"

namespace relight {

namespace cuda {
class Stream;
}
class MemoryLimit;

/// A block of the host's memory, or one on the GPU for the work of a stream.
class Buffer {
 public:
  Buffer() = default;
  /// Counts against the `MemoryLimit` in scope.
  explicit Buffer(size_t size, cuda::Stream* stream = nullptr);
  /// Memory that something else owns, and keeps for as long as the buffer lives.
  static Buffer borrow(std::span<std::byte> bytes, cuda::Stream* stream = nullptr);

  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer() {
    if (data_ != nullptr && !is_borrowed_) release();
  }

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  /// The stream on whose GPU the block is, or null on the host.
  cuda::Stream* stream() const { return stream_; }
  bool is_borrowed() const { return is_borrowed_; }

  /// Keeps the contents.
  void move_to(cuda::Stream* stream);

 private:
  void release() noexcept;

  void swap(Buffer& other) noexcept {
    std::swap(size_, other.size_);
    std::swap(stream_, other.stream_);
    std::swap(data_, other.data_);
    std::swap(limit_, other.limit_);
    std::swap(is_borrowed_, other.is_borrowed_);
  }

  size_t size_ = 0;
  cuda::Stream* stream_ = nullptr;
  std::byte* data_ = nullptr;
  MemoryLimit* limit_ = nullptr;
  bool is_borrowed_ = false;
};

}  // namespace relight
