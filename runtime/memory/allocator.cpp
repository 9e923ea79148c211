#include "runtime/memory/allocator.h"

#include <bit>
#include <new>

#include "runtime/support/error.h"
#include "runtime/system/system.h"

namespace relight {
namespace {

constexpr size_t shared_capacity = size_t{256} << 20;
/// A block of this size holds a whole huge page of 2 MiB wherever it starts.
constexpr size_t smallest_in_huge_pages = size_t{4} << 20;

constexpr std::align_val_t aligned{CachingAllocator::alignment};

void* allocate_from_system(size_t bytes) {
  if (bytes < CachingAllocator::smallest_aligned) return operator new(bytes, std::nothrow);
  void* buffer = operator new(bytes, aligned, std::nothrow);
  if (buffer != nullptr && bytes >= smallest_in_huge_pages)
    os::prefer_huge_pages({static_cast<std::byte*>(buffer), bytes});
  return buffer;
}

void free_to_system(void* buffer, size_t bytes) {
  // Not a conditional expression, of which Clang 19 would run both arms.
  if (bytes < CachingAllocator::smallest_aligned) return operator delete(buffer);
  operator delete(buffer, aligned);
}

}  // namespace

size_t size_class(size_t bytes) {
  const size_t step = std::bit_floor(bytes) / 8;
  return (bytes + step - 1) / step * step;
}

CachingAllocator& CachingAllocator::shared() {
  // Never destroyed: a host may hold tensors in static variables.
  static auto* const allocator = new CachingAllocator(shared_capacity);
  return *allocator;
}

void* CachingAllocator::allocate(size_t bytes) {
  void* buffer = nullptr;
  if (bytes < smallest_cached) {
    buffer = allocate_from_system(bytes);
  } else {
    const size_t size = size_class(bytes);
    const std::lock_guard lock(mutex_);
    if (auto found = free_by_size_.find(size);
        found != free_by_size_.end() && !found->second.empty()) {
      buffer = found->second.back();
      found->second.pop_back();
      cached_bytes_ -= size;
    } else {
      buffer = allocate_from_system(size);
    }
  }
  if (buffer == nullptr)
    throw OutOfMemory(fmt::format("out of memory: cannot allocate {} bytes", bytes));
  return buffer;
}

void CachingAllocator::deallocate(void* buffer, size_t bytes) {
  if (bytes < smallest_cached || size_class(bytes) > capacity_) {
    free_to_system(buffer, bytes);
    return;
  }
  const size_t size = size_class(bytes);
  const std::lock_guard lock(mutex_);
  // A full cache holds sizes that are no longer asked for. Those in use come back at once.
  if (cached_bytes_ + size > capacity_) release_cached();
  free_by_size_[size].push_back(buffer);
  cached_bytes_ += size;
}

size_t CachingAllocator::cached_bytes() const {
  const std::lock_guard lock(mutex_);
  return cached_bytes_;
}

void CachingAllocator::release_cached() {
  for (const auto& [size, buffers] : free_by_size_) {
    for (void* buffer : buffers) free_to_system(buffer, size);
  }
  free_by_size_.clear();
  cached_bytes_ = 0;
}

}  // namespace relight
