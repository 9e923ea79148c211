#include "runtime/cuda/memory_pool.h"

#include <algorithm>

#include "runtime/memory/allocator.h"

namespace relight::cuda {
namespace {

/// The driver gives out no smaller block than this.
constexpr size_t smallest_block = 512;

size_t block_size(size_t bytes) { return size_class(std::max(bytes, smallest_block)); }

}  // namespace

std::byte* MemoryPool::allocate(size_t bytes) {
  const size_t size = block_size(bytes);
  if (std::set<std::byte*>& blocks = free_by_size_[size]; !blocks.empty()) {
    return blocks.extract(blocks.begin()).value();
  }
  const Gpu::Current current(gpu_);
  std::byte* block = nullptr;
  gpu_.driver().allocate(&block, size);
  return block;
}

void MemoryPool::free(std::byte* block, size_t bytes) {
  free_by_size_[block_size(bytes)].insert(block);
}

void MemoryPool::release() {
  const Gpu::Current current(gpu_);
  for (auto& [size, blocks] : free_by_size_) {
    while (!blocks.empty()) gpu_.driver().free(blocks.extract(blocks.begin()).value());
  }
}

}  // namespace relight::cuda
