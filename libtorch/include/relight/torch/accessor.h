#pragma once

#include <relight/torch/array_ref.h>

namespace at {
inline namespace on_relight {

/// Reaches a tensor's elements as `accessor[row][column]`, without checks.
template <class T, size_t rank>
class TensorAccessor {
 public:
  TensorAccessor(T* data, const int64_t* sizes, const int64_t* strides)
      : data_(data), sizes_(sizes), strides_(strides) {}

  T* data() const { return data_; }
  int64_t size(int64_t dim) const { return sizes_[dim]; }
  int64_t stride(int64_t dim) const { return strides_[dim]; }
  IntArrayRef sizes() const { return {sizes_, rank}; }
  IntArrayRef strides() const { return {strides_, rank}; }

  decltype(auto) operator[](int64_t index) const {
    T* first = data_ + index * *strides_;
    if constexpr (rank == 1) {
      return *first;
    } else {
      return TensorAccessor<T, rank - 1>(first, sizes_ + 1, strides_ + 1);
    }
  }

 private:
  T* data_;
  const int64_t* sizes_;
  const int64_t* strides_;
};

}  // namespace on_relight
}  // namespace at
