#include "tests/fake_cuda/memory.h"

#include <algorithm>

#include <sys/mman.h>

#include "tests/fake_cuda/error.h"

namespace fake_cuda {
namespace {

#ifdef __aarch64__
/// Some ARM systems have only 39 bits of addresses, and an emulator pays for each page reserved.
constexpr size_t reservation_size = size_t{1} << 36;
#else
constexpr size_t reservation_size = size_t{1} << 40;
#endif
constexpr size_t alignment = 256;
constexpr size_t gap = size_t{1} << 16;

}  // namespace

Allocation::Allocation(Address start, size_t size)
    : start_(start),
      size_(size),
      bytes_(static_cast<std::byte*>(std::malloc(size))),
      // Pages from calloc cost nothing until a kernel touches their bytes.
      granules_(static_cast<Granule*>(std::calloc(size / granule_size + 1, sizeof(Granule)))) {
  require(bytes_ && granules_, Status::out_of_memory, "the host cannot back {} bytes", size);
  std::fill_n(bytes_.get(), size, poison);
}

DeviceMemory::DeviceMemory()
    : reservation_(mmap(nullptr, reservation_size, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)),
      next_(reinterpret_cast<Address>(reservation_) + gap + alignment) {
  require(reservation_ != MAP_FAILED, Status::out_of_memory, "cannot reserve device addresses");
}

DeviceMemory::~DeviceMemory() { munmap(reservation_, reservation_size); }

Address DeviceMemory::allocate(size_t size) {
  require(size < reservation_size && contains(next_ + size + gap), Status::out_of_memory,
          "the device's addresses are used up");
  const Address start = next_;
  allocations_.try_emplace(start, start, size);
  next_ += (size + alignment - 1) / alignment * alignment + gap;
  return start;
}

size_t DeviceMemory::free(Address start) {
  const auto node = allocations_.extract(start);
  require(!node.empty(), Status::invalid_value, "no allocation starts at {:#x}", start);
  recent_ = nullptr;
  return node.mapped().size();
}

Allocation* DeviceMemory::search(Address address, size_t size) {
  const auto below = allocations_.lower_bound(address);
  if (below == allocations_.end() || !below->second.covers(address, size)) return nullptr;
  recent_ = &below->second;
  return recent_;
}

std::byte* DeviceMemory::bytes(Address address, size_t size, std::string_view role) {
  const Allocation* allocation = find(address, size);
  if (allocation == nullptr) {
    fail(Status::illegal_address, "{}, {} bytes at {:#x}, is out of bounds: {}", role, size,
         address, describe(address));
  }
  return allocation->at(address);
}

std::string DeviceMemory::describe(Address address) const {
  if (!contains(address)) return "not a device address";
  const auto nearest = allocations_.lower_bound(address + gap / 2);
  if (nearest != allocations_.end()) {
    const auto& [start, allocation] = *nearest;
    if (address < start + allocation.size() + gap / 2) {
      return message("offset {} in an allocation of {} bytes",
                     static_cast<int64_t>(address - start), allocation.size());
    }
  }
  return "freed, or never allocated";
}

bool DeviceMemory::contains(Address address) const {
  return address - reinterpret_cast<Address>(reservation_) < reservation_size;
}

}  // namespace fake_cuda
