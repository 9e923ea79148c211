#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include <boost/smart_ptr/intrusive_ptr.hpp>

namespace relight {

/// The base of everything that a `Value` points to. The count is inside, so a `Value` is two words.
class RefCounted {
 public:
  RefCounted() = default;
  RefCounted(const RefCounted&) = delete;
  RefCounted& operator=(const RefCounted&) = delete;
  virtual ~RefCounted() = default;

  bool is_unique() const { return references_.load(std::memory_order_acquire) == 1; }

 private:
  friend void intrusive_ptr_add_ref(const RefCounted* object) {
    object->references_.fetch_add(1, std::memory_order_relaxed);
  }
  friend void intrusive_ptr_release(const RefCounted* object) {
    // A sole owner races with nobody, and so skips the locked instruction.
    if (object->is_unique() || object->references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      delete object;
    }
  }

  mutable std::atomic<uint32_t> references_ = 0;
};

template <class T>
using Ref = boost::intrusive_ptr<T>;

template <class T, class... Arguments>
Ref<T> make_ref(Arguments&&... arguments) {
  return Ref<T>(new T(std::forward<Arguments>(arguments)...));
}

}  // namespace relight
