#include "tests/fake_cuda/ptx/launch.h"

#include <algorithm>
#include <cstring>
#include <deque>

#include "tests/fake_cuda/error.h"
#include "tests/fake_cuda/ptx/warp.h"

namespace fake_cuda {
namespace {

constexpr Dimensions largest_grid = {0x7fffffff, 65535, 65535};
constexpr Dimensions largest_block = {1024, 1024, 64};
constexpr uint64_t thread_limit = 1024;

void check_extents(std::string_view name, Dimensions size, Dimensions limit) {
  const auto fits = [](uint32_t extent, uint32_t most) { return extent >= 1 && extent <= most; };
  require(fits(size.x, limit.x) && fits(size.y, limit.y) && fits(size.z, limit.z),
          Status::invalid_value, "a {} of ({}, {}, {}) is empty or beyond ({}, {}, {})", name,
          size.x, size.y, size.z, limit.x, limit.y, limit.z);
}

/// Runs blocks. Each warp gets as far as it can before the next one moves, which is the schedule
/// that a missing barrier is least likely to survive.
class BlockRunner {
 public:
  BlockRunner(const Launch& launch, DeviceMemory& memory, FakeCudaTraffic* traffic)
      : block_{launch.kernel, launch, memory, traffic} {}

  void run(uint64_t number) {
    block_.index = block_.launch.grid.point(number);
    block_.shared.assign(block_.kernel.shared.size, poison);

    // A warp that exits leaves its registers to the next, so they stay in the host's cache.
    const size_t warp_count = (block_.launch.block.count() + warp_size - 1) / warp_size;
    size_t waiting = 0;
    for (size_t turn = 0; turn < warp_count; ++turn) {
      if (waiting == warps_.size()) warps_.emplace_back(block_);
      Warp& warp = warps_[waiting];
      // Every other block runs backwards, so that no kernel can rely on one order.
      warp.start(number % 2 == 0 ? turn : warp_count - 1 - turn);
      if (warp.is_at_barrier()) ++waiting;
    }

    while (const Warp* first = first_at_barrier()) {
      for (const Warp& warp : warps_) warp.check_same_barrier(*first);
      for (Warp& warp : warps_) warp.pass_barrier();
    }
  }

 private:
  const Warp* first_at_barrier() const {
    const auto found = std::ranges::find_if(warps_, &Warp::is_at_barrier);
    return found == warps_.end() ? nullptr : &*found;
  }

  Block block_;
  std::deque<Warp> warps_;
};

}  // namespace

Launch prepare_launch(const Kernel& kernel, Dimensions grid, Dimensions block,
                      const void* const* arguments) {
  check_extents("grid", grid, largest_grid);
  check_extents("block", block, largest_block);
  const uint64_t most_threads =
      std::min(thread_limit, kernel.largest_block.value_or(largest_block).count());
  require(block.count() <= most_threads, Status::invalid_value,
          "{} allows {} threads in a block, not {}", kernel.name, most_threads, block.count());
  require(block == kernel.required_block.value_or(block), Status::invalid_value,
          "the block differs from the .reqntid of {}", kernel.name);

  Launch launch = {kernel, grid, block, std::vector<std::byte>(kernel.parameters.size)};
  for (size_t i = 0; const Layout::Variable& parameter : kernel.parameters.variables) {
    require(arguments != nullptr && arguments[i] != nullptr, Status::invalid_value,
            "argument {} of {} is missing", i, kernel.name);
    std::memcpy(&launch.parameters[parameter.offset], arguments[i++], parameter.size);
  }
  return launch;
}

void run_kernel(const Launch& launch, DeviceMemory& memory, FakeCudaTraffic* traffic) {
  memory.begin_launch();
  BlockRunner runner(launch, memory, traffic);
  for (uint64_t number = 0; number < launch.grid.count(); ++number) runner.run(number);
}

}  // namespace fake_cuda
