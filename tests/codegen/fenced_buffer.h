#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <system_error>

#include <sys/mman.h>
#include <unistd.h>

#include "runtime/dtype.h"

namespace relight {

/// Elements that end where an inaccessible page starts. Each is handled as its bits.
class FencedBuffer {
 public:
  FencedBuffer(DType dtype, int64_t count)
      : item_size_(item_size(dtype)), count_(count), mapped_((bytes() / page() + 2) * page()) {
    void* mapping = mmap(nullptr, mapped_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED || mprotect(mapping, mapped_ - page(), PROT_READ | PROT_WRITE) != 0) {
      throw std::system_error(errno, std::generic_category());
    }
    mapping_ = static_cast<std::byte*>(mapping);
    data_ = mapping_ + mapped_ - page() - bytes();
    std::memset(data_, 0xA5, bytes());
  }
  FencedBuffer(const FencedBuffer&) = delete;
  FencedBuffer& operator=(const FencedBuffer&) = delete;
  ~FencedBuffer() { munmap(mapping_, mapped_); }

  int64_t count() const { return count_; }
  std::byte* at(int64_t index) const { return data_ + index * item_size_; }
  std::span<std::byte> span() const { return {data_, static_cast<size_t>(bytes())}; }
  void set(int64_t index, uint64_t bits) const { std::memcpy(at(index), &bits, item_size_); }
  uint64_t get(int64_t index) const {
    uint64_t bits = 0;
    std::memcpy(&bits, at(index), item_size_);
    return bits;
  }

 private:
  static int64_t page() { return sysconf(_SC_PAGESIZE); }
  int64_t bytes() const { return count_ * item_size_; }

  int64_t item_size_;
  int64_t count_;
  int64_t mapped_;
  std::byte* mapping_;
  std::byte* data_;
};

}  // namespace relight
