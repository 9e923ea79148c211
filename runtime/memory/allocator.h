#pragma once

#include <cstddef>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace relight {

/// Rounds up to one of eight sizes for each power of two, so that similar requests share buffers.
/// `bytes` is at least 8.
size_t size_class(size_t bytes);

/// Has the calling thread's cache hand all its blocks over to the shared allocator.
void empty_thread_cache();

/// Keeps freed buffers for reuse. The C library gives large ones back to the kernel, and faulting
/// their pages in again costs many times what a fused kernel does.
class CachingAllocator {
 public:
  /// The alignment of every buffer from `smallest_aligned` bytes on. Smaller ones are aligned as by
  /// `new`.
  static constexpr size_t alignment = 64;
  static constexpr size_t smallest_aligned = 256;
  static constexpr size_t smallest_cached = 4096;

  explicit CachingAllocator(size_t capacity) : capacity_(capacity) {}
  ~CachingAllocator() { release_cached(); }

  /// The allocator behind every thread's cache.
  static CachingAllocator& shared();

  /// Fails with an `Error` where the memory is not to be had.
  void* allocate(size_t bytes);
  void deallocate(void* buffer, size_t bytes);

  /// The bytes that are kept for reuse, which never exceed the capacity.
  size_t cached_bytes() const;

  /// A fork holds this mutex, so that the child's copy is whole.
  std::mutex& mutex() { return mutex_; }

 private:
  void release_cached();

  const size_t capacity_;
  mutable std::mutex mutex_;
  std::unordered_map<size_t, std::vector<void*>> free_by_size_;
  size_t cached_bytes_ = 0;
};

}  // namespace relight
