#include "runtime/memory/memory_limit.h"

#include <algorithm>

#include "runtime/support/error.h"

namespace relight {

bool MemoryLimit::may_overdraw(size_t bytes, size_t used) const {
  if (overdraft == nullptr || overdraft->limit_ != this || bytes > limit_) return false;
  if (used - std::min(used, overdraft->allowance_()) > limit_ - bytes) return false;
  overdraft->was_used_ = true;
  return true;
}

void MemoryLimit::charge(size_t bytes) {
  size_t used = used_.load(std::memory_order_relaxed);
  do {
    if ((used > limit_ || bytes > limit_ - used) && !may_overdraw(bytes, used)) {
      throw OutOfMemory(fmt::format(
          "out of memory: {} more bytes would pass the limit of {}, of which {} are in use", bytes,
          limit_, used));
    }
  } while (!used_.compare_exchange_weak(used, used + bytes, std::memory_order_relaxed));
  intrusive_ptr_add_ref(this);
}

void MemoryLimit::refund(size_t bytes) noexcept {
  used_.fetch_sub(bytes, std::memory_order_relaxed);
  intrusive_ptr_release(this);
}

}  // namespace relight
