#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <vector>

#include "runtime/cuda/gpu.h"

namespace relight::cuda {

/// Where device memory comes from, in place of the driver.
struct HostAllocator {
  /// Gives null where there is none. The memory must be ready for work on the stream.
  void* (*allocate)(void* context, size_t bytes, int device, void* stream) = nullptr;
  /// No work uses the memory any more.
  void (*free)(void* context, void* memory, size_t bytes, int device) = nullptr;
  void* context = nullptr;
};

/// Applies to the segments that any pool takes from now on. An empty one stands for the driver.
void set_host_allocator(const HostAllocator& allocator);

/// Memory as it came from the driver or the host.
struct Segment {
  /// Fails with `OutOfMemory`. The context must be current.
  static Segment take(const Gpu& gpu, size_t size, StreamHandle stream);
  void give_back(const Gpu& gpu) const noexcept;

  std::byte* start;
  size_t size;
  HostAllocator source;
};

/// Carves segments into blocks for one stream, and only keeps the books. A freed block merges with
/// its free neighbours, and may be handed out again at once, since the work that still uses it
/// comes earlier in that stream.
///
/// Of the smallest free blocks that fit, the lowest goes first. So a call that repeats an earlier
/// one mostly gets the same addresses.
class MemoryPool {
 public:
  static size_t block_size(size_t bytes);
  /// The size of the segment to add, where a block finds no room.
  static size_t segment_size(size_t bytes);

  /// Gives null where no free block is large enough. `bytes` must not be 0.
  std::byte* allocate(size_t bytes);
  /// Adds the segment, and gives a block from its start.
  std::byte* allocate_in(const Segment& segment, size_t bytes);
  void free(std::byte* start);

  /// Removes the segments of which no block is in use.
  std::vector<Segment> take_unused();
  /// Hands out no block of the present segments again.
  void retire_all();

 private:
  struct Owner {
    Segment segment;
    size_t blocks_in_use = 0;
    bool is_retired = false;
  };
  struct Block {
    size_t size;
    Owner* owner;
    bool is_free;
  };
  using Blocks = std::map<std::byte*, Block>;

  std::byte* carve(Blocks::iterator block, size_t size);
  void merge_with_next(Blocks::iterator block);

  std::map<std::byte*, Owner> owners_;
  Blocks blocks_;
  /// The size and the start of each free block that may be handed out.
  std::set<std::pair<size_t, std::byte*>> available_;
};

}  // namespace relight::cuda
