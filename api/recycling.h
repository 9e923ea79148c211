#pragma once

namespace relight::api {

struct Bins;

/// While one lives, what this thread deletes is kept for its next `new` of the same size. Tensors
/// have their own cache, but many operators also have a `std::vector` or two, and a real-time call
/// must not reach the heap for those either. The linker sends the library's `new` and `delete`
/// here.
class Recycling {
 public:
  explicit Recycling(bool is_wanted);
  Recycling(const Recycling&) = delete;
  Recycling& operator=(const Recycling&) = delete;
  ~Recycling();

 private:
  Bins* outer_;
};

}  // namespace relight::api
