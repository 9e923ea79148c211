#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <vector>

#include <relight/torch/errors.h>

namespace c10 {
inline namespace on_relight {

/// Items in a row that something else holds.
template <class T>
class ArrayRef {
 public:
  using value_type = T;
  using iterator = const T*;
  using const_iterator = const T*;

  ArrayRef() = default;
  ArrayRef(const T& item) : data_(&item), size_(1) {}
  ArrayRef(const T* data, size_t size) : data_(data), size_(size) {}
  ArrayRef(const T* first, const T* last) : data_(first), size_(last - first) {}
  ArrayRef(const std::initializer_list<T>& items) : data_(std::data(items)), size_(items.size()) {}
  template <class Allocator>
  ArrayRef(const std::vector<T, Allocator>& items) : data_(items.data()), size_(items.size()) {}
  template <size_t count>
  ArrayRef(const std::array<T, count>& items) : data_(items.data()), size_(count) {}
  template <size_t count>
  ArrayRef(const T (&items)[count]) : data_(items), size_(count) {}

  const T* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  iterator begin() const { return data_; }
  iterator end() const { return data_ + size_; }

  const T& operator[](size_t index) const { return data_[index]; }
  const T& at(size_t index) const {
    TORCH_CHECK(index < size_, "ArrayRef: invalid index ", index, " for the length ", size_);
    return data_[index];
  }
  const T& front() const { return at(0); }
  const T& back() const { return at(size_ - 1); }

  ArrayRef slice(size_t start, size_t count) const {
    TORCH_CHECK(start <= size_ && count <= size_ - start, "ArrayRef: invalid slice");
    return {data_ + start, count};
  }
  ArrayRef slice(size_t start) const { return slice(start, size_ - start); }
  std::vector<T> vec() const { return {begin(), end()}; }

  bool equals(ArrayRef other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }
  friend bool operator==(ArrayRef a, ArrayRef b) { return a.equals(b); }
  friend bool operator!=(ArrayRef a, ArrayRef b) { return !a.equals(b); }

  friend std::ostream& operator<<(std::ostream& out, ArrayRef items) {
    out << "[";
    for (const T& item : items) out << (&item == items.data() ? "" : ", ") << item;
    return out << "]";
  }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};

using IntArrayRef = ArrayRef<int64_t>;

/// Unlike a `std::optional`, it takes a braced list or a single item.
template <class T>
class OptionalArrayRef : public std::optional<ArrayRef<T>> {
  using Optional = std::optional<ArrayRef<T>>;

 public:
  OptionalArrayRef() = default;
  OptionalArrayRef(std::nullopt_t) {}
  OptionalArrayRef(const Optional& items) : Optional(items) {}
  OptionalArrayRef(ArrayRef<T> items) : Optional(items) {}
  OptionalArrayRef(const T& item) : Optional(ArrayRef<T>(item)) {}
  OptionalArrayRef(const std::initializer_list<T>& items) : Optional(ArrayRef<T>(items)) {}
  OptionalArrayRef(const std::vector<T>& items) : Optional(ArrayRef<T>(items)) {}
};

using OptionalIntArrayRef = OptionalArrayRef<int64_t>;

}  // namespace on_relight
}  // namespace c10
