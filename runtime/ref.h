#pragma once

#include <atomic>
#include <cstddef>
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

  /// The memory comes from the thread's cache. Use `make_ref` to make an object.
  static void* operator new(size_t bytes);  // NOLINT(misc-new-delete-overloads): sized delete.
  static void operator delete(void* object, size_t bytes);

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

  /// Starts with the reference that `make_ref` adopts, which saves a locked instruction.
  mutable std::atomic<uint32_t> references_ = 1;
};

template <class T>
using Ref = boost::intrusive_ptr<T>;

template <class T, class... Arguments>
Ref<T> make_ref(Arguments&&... arguments) {
  return Ref<T>(new T(std::forward<Arguments>(arguments)...), /*add_ref=*/false);
}

}  // namespace relight
