#pragma once

#include <cstddef>
#include <utility>

#include "runtime/thread_cache.h"

namespace relight {

namespace cuda {
class Stream;
}

/// Owns memory: a block of the host's, or one on the GPU for the work of a stream.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size, cuda::Stream* stream = nullptr)
      : size_(size),
        stream_(stream),
        data_(stream == nullptr ? static_cast<std::byte*>(allocate_block(size))
                                : allocate_on_gpu()) {}
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer() {
    if (data_ == nullptr) return;
    stream_ == nullptr ? free_block(data_, size_) : free_on_gpu();
  }

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  /// Null on the host.
  cuda::Stream* stream() const { return stream_; }

  /// Keeps the contents.
  void move_to(cuda::Stream* stream);

 private:
  std::byte* allocate_on_gpu() const;
  void free_on_gpu() const noexcept;

  void swap(Buffer& other) noexcept {
    std::swap(size_, other.size_);
    std::swap(stream_, other.stream_);
    std::swap(data_, other.data_);
  }

  size_t size_ = 0;
  cuda::Stream* stream_ = nullptr;
  std::byte* data_ = nullptr;
};

}  // namespace relight
