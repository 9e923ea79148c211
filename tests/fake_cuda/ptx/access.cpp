#include "tests/fake_cuda/ptx/access.h"

#include "tests/fake_cuda/ptx/traffic.h"
#include "tests/fake_cuda/ptx/warp.h"

namespace fake_cuda {
namespace {

class Locator {
 public:
  Locator(Warp& warp, const Reference& reference)
      : warp_(warp), block_(warp.block()), size_(reference.size), access_(reference.access) {}

  std::byte* find(Space space, Address address, unsigned lane) const {
    if ((address & (size_ - 1)) != 0) [[unlikely]] {
      fault(Status::misaligned_address, address, lane, "misaligned");
    }
    switch (space == Space::generic ? space_of(address) : space) {
      case Space::shared:
        return block_.shared.data() + offset_in(block_.kernel.shared, "shared", address, lane);
      case Space::local:
        return warp_.local_memory(lane) + offset_in(block_.kernel.local, "local", address, lane);
      case Space::parameter:
        if (access_ == Access::write) {
          fault(Status::illegal_address, address, lane, "a kernel's parameters are read-only");
        }
        return const_cast<std::byte*>(block_.launch.parameters.data()) +
               offset_in(block_.kernel.parameters, "parameter", address, lane);
      default:
        return find_global(address, lane);
    }
  }

 private:
  std::byte* find_global(Address address, unsigned lane) const {
    Allocation* allocation = block_.memory.find(address, size_);
    if (allocation == nullptr) [[unlikely]] {
      out_of_bounds(address, lane);
    }
    if (!allocation->record(access_, address, size_, block_.memory.launch())) [[unlikely]] {
      fault(Status::launch_failed, address, lane,
            "the launch both writes them and reads them with ld.global.nc");
    }
    return allocation->at(address);
  }

  size_t offset_in(const Layout& layout, std::string_view space, Address address,
                   unsigned lane) const {
    const std::optional<size_t> offset = layout.find(address, size_);
    if (!offset) [[unlikely]] {
      fault(Status::illegal_address, address, lane, message("outside every {} variable", space));
    }
    return *offset;
  }

  [[noreturn]] void out_of_bounds(Address address, unsigned lane) const {
    fault(Status::illegal_address, address, lane, block_.memory.describe(address));
  }

  [[noreturn]] void fault(Status status, Address address, unsigned lane,
                          std::string_view reason) const {
    warp_.fault(status, lane, message("{} bytes at {:#x}: {}", size_, address, reason));
  }

  Warp& warp_;
  Block& block_;
  size_t size_;
  Access access_;
};

}  // namespace

Pointers locate(Warp& warp, const Reference& reference, Mask lanes) {
  const Locator locator(warp, reference);
  const MemoryOperand operand = reference.operand;
  const Lanes& bases = warp[operand.base];
  Pointers pointers;
  for_each_lane(lanes, [&](unsigned lane) {
    pointers[lane] = locator.find(operand.space, bases[lane] + operand.offset, lane);
  });
  if (warp.block().traffic != nullptr) count_traffic(warp, reference, pointers, lanes);
  return pointers;
}

}  // namespace fake_cuda
