#pragma once

#include <map>
#include <string_view>
#include <utility>

#include "tests/fake_cuda/driver/api.h"

namespace fake_cuda {

Handle fresh_handle();

/// The objects of one kind that a context owns.
template <class Object>
class Handles {
 public:
  explicit Handles(std::string_view kind) : kind_(kind) {}

  Handle add(Object object, Handle handle = fresh_handle()) {
    return objects_.emplace(handle, std::move(object)).first->first;
  }
  bool contains(Handle handle) const { return objects_.contains(handle); }

  Object& operator[](Handle handle) { return find(handle)->second; }
  void remove(Handle handle) { objects_.erase(find(handle)); }

  auto begin() { return objects_.begin(); }
  auto end() { return objects_.end(); }

 private:
  auto find(Handle handle) {
    const auto found = objects_.find(handle);
    require(found != objects_.end(), Status::invalid_handle,
            "{:#x} is no live {} of the current context", static_cast<uintptr_t>(handle), kind_);
    return found;
  }

  std::string_view kind_;
  std::map<Handle, Object> objects_;
};

}  // namespace fake_cuda
