#include "tools/cli/stress/dice.h"

#include <numeric>

#include "runtime/tensor_copy.h"

namespace relight::stress {

Tensor Dice::tensor(DType dtype, const Sizes& sizes, bool is_unusual) {
  DimOrder order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  const bool has_gaps = is_unusual && one_in(2);
  if (is_unusual && !has_gaps) std::swap(order[below(std::ssize(order) - 1)], order.back());
  Layout layout = dense_layout(dtype, sizes, order);
  if (has_gaps) layout.strides[0] *= 2;

  const int64_t count = static_cast<int64_t>(storage_size(layout)) / item_size(dtype);
  const Tensor numbers = Tensor::empty(DType::int64, {count});
  const Tensor fractions = Tensor::empty(DType::float32, {count});
  for (int64_t index = 0; index < count; ++index) {
    const int thrown = between(-192, 192);
    numbers.data<int64_t>()[index] = thrown / 32;
    fractions.data<float>()[index] = static_cast<float>(thrown) / 64;
  }
  return converted(is_floating(dtype) ? fractions : numbers, dtype).view(layout);
}

}  // namespace relight::stress
