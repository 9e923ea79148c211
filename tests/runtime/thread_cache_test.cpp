#include "runtime/memory/thread_cache.h"

#include <cstring>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "runtime/memory/allocator.h"
#include "runtime/memory/buffer.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

TEST(ThreadCache, GivesBlocksThatHoldWhatWasAskedFor) {
  for (int round = 0; round < 2; ++round) {
    std::vector<Buffer> buffers;
    for (size_t size = 0; size < 20'000; size += 1 + size / 40) {
      std::memset(buffers.emplace_back(size).data(), static_cast<int>(size % 251), size);
    }
    for (const Buffer& buffer : buffers) {
      const std::vector expected(buffer.size(), static_cast<std::byte>(buffer.size() % 251));
      EXPECT_TRUE(std::equal(expected.begin(), expected.end(), buffer.data())) << buffer.size();
      if (buffer.size() >= CachingAllocator::smallest_aligned) {
        EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.data()) % CachingAllocator::alignment, 0U);
      }
    }
  }
}

TEST(ThreadCache, StaysWithinItsCapacity) {
  for (size_t size = 1; size < 2 * thread_cache_capacity; size += 1 + size / 5) {
    free_block(allocate_block(size), size);
    EXPECT_LE(thread_cache_bytes(), thread_cache_capacity);
  }
}

TEST(ThreadCache, HandsItsBlocksOnWhenItsThreadEnds) {
  constexpr size_t unusual_size = 5 << 20;
  Buffer buffer(unusual_size);
  const size_t before = CachingAllocator::shared().cached_bytes();
  std::thread([&] { buffer = {}; }).join();
  EXPECT_EQ(CachingAllocator::shared().cached_bytes(), before + unusual_size);
}

}  // namespace
}  // namespace relight
