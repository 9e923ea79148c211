#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace fake_cuda {

using Address = uint64_t;

/// Fills whatever nothing has written yet. It is a NaN in every floating-point format.
inline constexpr std::byte poison{0xff};

enum class Access { read, noncoherent_read, write };

class Allocation {
 public:
  Allocation(Address start, size_t size);

  Address start() const { return start_; }
  size_t size() const { return size_; }
  bool covers(Address address, size_t size) const {
    return address - start_ < size_ && size <= size_ - (address - start_);
  }
  std::byte* at(Address address) const { return &bytes_[address - start_]; }

  /// Records an aligned access of at most 16 bytes. Returns false if the launch has now both
  /// written a byte and read it through the noncoherent cache, in either order.
  bool record(Access access, Address address, size_t size, uint32_t launch) {
    if (access == Access::read) return true;
    Granule& granule = granules_[(address - start_) / granule_size];
    if (granule.launch != launch) granule = {.launch = launch};
    (access == Access::write ? granule.written : granule.cached) |= ((1U << size) - 1)
                                                                    << (address % granule_size);
    return (granule.written & granule.cached) == 0;
  }

 private:
  /// A bit for each byte. The stamp saves clearing them between launches.
  struct Granule {
    uint32_t launch;
    uint16_t written;
    uint16_t cached;
  };
  static constexpr size_t granule_size = 16;

  struct Free {
    void operator()(void* pointer) const { std::free(pointer); }
  };

  Address start_;
  size_t size_;
  std::unique_ptr<std::byte[], Free> bytes_;
  std::unique_ptr<Granule[], Free> granules_;
};

/// Hands out addresses in a range that the host cannot touch, and keeps the bytes elsewhere. No
/// address is used twice, so a dangling pointer always faults.
class DeviceMemory {
 public:
  DeviceMemory();
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  ~DeviceMemory();

  Address allocate(size_t size);
  /// Returns the size that was allocated.
  size_t free(Address start);

  /// The allocation that holds the whole range, or null.
  Allocation* find(Address address, size_t size) {
    return recent_ != nullptr && recent_->covers(address, size) ? recent_ : search(address, size);
  }
  /// The bytes of a range. Faults, naming the range's `role`, unless one allocation holds it.
  std::byte* bytes(Address address, size_t size, std::string_view role);
  /// Says where an address lies, for the message of a fault.
  std::string describe(Address address) const;

  /// Whether the address is the device's, allocated or not.
  bool contains(Address address) const;

  void begin_launch() { ++launch_; }
  uint32_t launch() const { return launch_; }

 private:
  Allocation* search(Address address, size_t size);

  void* reservation_;
  Address next_;
  std::map<Address, Allocation, std::greater<>> allocations_;
  Allocation* recent_ = nullptr;
  uint32_t launch_ = 0;
};

}  // namespace fake_cuda
