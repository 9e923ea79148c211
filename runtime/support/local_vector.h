#pragma once

#include <boost/container/small_vector.hpp>

#include "runtime/memory/thread_cache.h"

namespace relight {

template <class T>
struct ThreadCacheAllocator {
  using value_type = T;

  ThreadCacheAllocator() = default;
  template <class Other>
  ThreadCacheAllocator(const ThreadCacheAllocator<Other>& /*other*/) {}

  // NOLINTBEGIN(bugprone-sizeof-expression,bugprone-multi-level-implicit-pointer-conversion)
  T* allocate(size_t count) { return static_cast<T*>(allocate_block(count * sizeof(T))); }
  void deallocate(T* items, size_t count) { free_block(items, count * sizeof(T)); }
  // NOLINTEND(bugprone-sizeof-expression,bugprone-multi-level-implicit-pointer-conversion)

  bool operator==(const ThreadCacheAllocator&) const = default;
};

/// A vector for the working space of a call. Beyond its inline capacity, it draws on the thread's
/// cache.
template <class T, size_t inline_capacity>
using LocalVector = boost::container::small_vector<T, inline_capacity, ThreadCacheAllocator<T>>;

}  // namespace relight
