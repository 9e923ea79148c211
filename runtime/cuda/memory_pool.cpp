#include "runtime/cuda/memory_pool.h"

#include <mutex>
#include <tuple>

namespace relight::cuda {
namespace {

/// cuBLAS wants its workspace aligned to this, and no access of a kernel needs more.
constexpr size_t block_alignment = 256;
/// The driver maps memory in pages of this size.
constexpr size_t page_size = size_t{2} << 20;

size_t rounded_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

std::mutex allocator_mutex;
HostAllocator host_allocator;

}  // namespace

void set_host_allocator(const HostAllocator& allocator) {
  const std::lock_guard lock(allocator_mutex);
  host_allocator = allocator;
}

Segment Segment::take(const Gpu& gpu, size_t size, StreamHandle stream) {
  Segment segment = {nullptr, size};
  {
    const std::lock_guard lock(allocator_mutex);
    segment.source = host_allocator;
  }
  const HostAllocator& source = segment.source;
  if (source.allocate == nullptr) {
    gpu.driver().allocate(&segment.start, size);
    return segment;
  }
  segment.start =
      static_cast<std::byte*>(source.allocate(source.context, size, gpu.ordinal(), stream));
  if (segment.start == nullptr) throw OutOfMemory("the host's allocator has no memory");
  if (reinterpret_cast<uintptr_t>(segment.start) % block_alignment == 0) return segment;
  segment.give_back(gpu);
  fail("the host's allocator must align memory to {} bytes", block_alignment);
}

void Segment::give_back(const Gpu& gpu) const noexcept {
  if (source.allocate != nullptr) return source.free(source.context, start, size, gpu.ordinal());
  // This fails only once the driver is shutting down, or has reported a fault already.
  std::ignore = gpu.driver().free.attempt(start);
}

size_t MemoryPool::block_size(size_t bytes) { return rounded_up(bytes, block_alignment); }

size_t MemoryPool::segment_size(size_t bytes) { return rounded_up(bytes, page_size); }

std::byte* MemoryPool::allocate(size_t bytes) {
  const auto fitting = available_.lower_bound({block_size(bytes), nullptr});
  if (fitting == available_.end()) return nullptr;
  std::byte* start = available_.extract(fitting).value().second;
  return carve(blocks_.find(start), block_size(bytes));
}

std::byte* MemoryPool::allocate_in(const Segment& segment, size_t bytes) {
  Owner& owner = owners_[segment.start] = {segment};
  const auto whole = blocks_.emplace(segment.start, Block{segment.size, &owner, true}).first;
  return carve(whole, block_size(bytes));
}

std::byte* MemoryPool::carve(Blocks::iterator block, size_t size) {
  auto& [start, whole] = *block;
  if (const size_t rest = whole.size - size; rest > 0) {
    blocks_.emplace_hint(std::next(block), start + size, Block{rest, whole.owner, true});
    available_.emplace(rest, start + size);
  }
  whole = {size, whole.owner, false};
  ++whole.owner->blocks_in_use;
  return start;
}

void MemoryPool::free(std::byte* start) {
  auto block = blocks_.find(start);
  Owner* owner = block->second.owner;
  block->second.is_free = true;
  --owner->blocks_in_use;
  merge_with_next(block);
  if (start != owner->segment.start && std::prev(block)->second.is_free) {
    --block;
    available_.erase({block->second.size, block->first});
    merge_with_next(block);
  }
  if (!owner->is_retired) available_.emplace(block->second.size, block->first);
}

void MemoryPool::merge_with_next(Blocks::iterator block) {
  const auto next = std::next(block);
  if (next == blocks_.end() || !next->second.is_free || next->second.owner != block->second.owner)
    return;
  available_.erase({next->second.size, next->first});
  block->second.size += next->second.size;
  blocks_.erase(next);
}

std::vector<Segment> MemoryPool::take_unused() {
  std::vector<Segment> unused;
  std::erase_if(owners_, [&](const auto& entry) {
    const auto& [start, owner] = entry;
    if (owner.blocks_in_use > 0) return false;
    available_.erase({owner.segment.size, start});
    blocks_.erase(start);
    unused.push_back(owner.segment);
    return true;
  });
  return unused;
}

void MemoryPool::retire_all() {
  for (auto& [start, owner] : owners_) owner.is_retired = true;
  available_.clear();
}

}  // namespace relight::cuda
