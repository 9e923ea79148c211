#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace relight {

/// What an operator has prepared for each combination of dtypes that it has met. There are few, so
/// they stand in a list that only grows, and that threads read without a lock.
template <class Plan>
class SignatureCache {
 public:
  SignatureCache() = default;
  SignatureCache(const SignatureCache&) = delete;
  SignatureCache& operator=(const SignatureCache&) = delete;
  ~SignatureCache() {
    for (const Entry* entry = first_; entry != nullptr;) delete std::exchange(entry, entry->next);
  }

  /// Threads that miss at once each add a plan, which does no harm.
  template <class Make>
  const Plan& get(uint64_t signature, Make make) {
    const Entry* first = first_.load(std::memory_order_acquire);
    for (const Entry* entry = first; entry != nullptr; entry = entry->next) {
      if (entry->signature == signature) return entry->plan;
    }
    auto* added = new Entry{signature, first, make()};
    while (!first_.compare_exchange_weak(added->next, added)) {
    }
    return added->plan;
  }

 private:
  struct Entry {
    uint64_t signature;
    const Entry* next;
    Plan plan;
  };

  std::atomic<const Entry*> first_ = nullptr;
};

}  // namespace relight
