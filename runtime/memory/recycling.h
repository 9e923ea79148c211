#pragma once

#include <cstddef>

namespace relight {

/// While one lives, what this thread deletes is kept for its next `new` of the same size. Tensors
/// have their own cache, but many operators also have a `std::vector` or two, and a real-time call
/// must not reach the heap for those either. Only the shared library's `new` and `delete` come
/// here.
class Recycling {
 public:
  static constexpr size_t smallest_block = sizeof(void*);
  struct Bins;

  explicit Recycling(bool is_wanted);
  Recycling(const Recycling&) = delete;
  Recycling& operator=(const Recycling&) = delete;
  ~Recycling();

  /// A block that was kept, or null.
  static void* take(size_t size);
  /// Returns false if the block must go back to the heap.
  static bool keep(void* block, size_t size);

 private:
  Bins* outer_;
};

}  // namespace relight
