#include "runtime/ops/products/narrow_products.h"

#include <algorithm>
#include <array>

#include "runtime/formula/targets.h"
#include "runtime/shape/dims.h"
#include "runtime/support/thread_pool.h"
#include "runtime/tensor_copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/ops/products/narrow_products.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace relight::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t block_rows = 3;
constexpr int64_t block_columns = 3;
/// So many rows stay in the second cache while all the columns of a task pass by.
constexpr int64_t rows_in_a_task = 48;
constexpr int64_t products_per_thread = 1 << 18;

/// Each result is the dot product of a row of `left` and one of `right`. All three are contiguous.
template <class Left, class Sum>
struct NarrowDots {
  using Tag = hn::ScalableTag<Left>;
  using SumTag = hn::ScalableTag<Sum>;
  using Sums = hn::Vec<SumTag>;

  static HWY_INLINE hn::Vec<Tag> widened(const int8_t* weights) {
    const auto narrow = hn::LoadU(hn::Rebind<int8_t, Tag>(), weights);
    if constexpr (std::is_same_v<Left, float>) {
      return hn::ConvertTo(Tag(), hn::PromoteTo(hn::Rebind<int32_t, Tag>(), narrow));
    } else {
      return hn::PromoteTo(Tag(), narrow);
    }
  }

  static HWY_INLINE Sums add_products(hn::Vec<Tag> a, hn::Vec<Tag> b, Sums sums) {
    if constexpr (std::is_same_v<Left, float>) {
      return hn::MulAdd(a, b, sums);
    } else {
      Sums others = hn::Zero(SumTag());
      sums = hn::ReorderWidenMulAccumulate(SumTag(), a, b, sums, others);
      return hn::Add(sums, others);
    }
  }

  /// A block that reaches past the last column repeats it.
  template <int64_t count>
  void multiply_block(int64_t row, int64_t column) const {
    std::array<const int8_t*, block_columns> weights;
    for (int64_t index = 0; index < block_columns; ++index)
      weights[index] = right + std::min(column + index, columns - 1) * terms;
    const Left* inputs = left + row * terms;
    std::array<Sums, count * block_columns> sums;
    sums.fill(hn::Zero(SumTag()));
    const auto lanes = static_cast<int64_t>(hn::Lanes(Tag()));
    int64_t done = 0;
    for (; done + lanes <= terms; done += lanes) {
#pragma GCC unroll 16
      for (int64_t index = 0; index < count * block_columns; ++index) {
        sums[index] = add_products(hn::LoadU(Tag(), inputs + index / block_columns * terms + done),
                                   widened(weights[index % block_columns] + done), sums[index]);
      }
    }
    std::array<Sum, count * block_columns> totals;
#pragma GCC unroll 16
    for (size_t index = 0; index < sums.size(); ++index)
      totals[index] = hn::GetLane(hn::SumOfLanes(SumTag(), sums[index]));
    for (int64_t index = 0; index < count * block_columns; ++index) {
      const int64_t own_row = index / block_columns;
      const int64_t own_column = index % block_columns;
      // Integers wrap, as they do in the lanes.
      std::conditional_t<std::is_same_v<Sum, float>, float, int64_t> total = totals[index];
      for (int64_t term = done; term < terms; ++term)
        total += inputs[own_row * terms + term] * weights[own_column][term];
      if (column + own_column < columns)
        result[(row + own_row) * columns + column + own_column] = static_cast<Sum>(total);
    }
  }

  void multiply() const {
    const int64_t blocks = ceil_div(columns, block_columns);
    const int64_t grain =
        products_per_thread / (std::min(rows, rows_in_a_task) * block_columns * terms + 1) + 1;
    parallel_for(ceil_div(rows, rows_in_a_task) * blocks, grain,
                 [&](int64_t begin, int64_t end) HWY_ATTR {
                   for (int64_t task = begin; task < end; ++task) {
                     int64_t row = task / blocks * rows_in_a_task;
                     const int64_t end_row = std::min(row + rows_in_a_task, rows);
                     for (; row + block_rows <= end_row; row += block_rows)
                       multiply_block<block_rows>(row, task % blocks * block_columns);
                     for (; row < end_row; ++row)
                       multiply_block<1>(row, task % blocks * block_columns);
                   }
                 });
  }

  Sum* result;
  const Left* left;
  const int8_t* right;
  int64_t rows;
  int64_t columns;
  int64_t terms;
};

/// The sizes are those of the batches, the rows, the columns and the terms.
void multiply_narrow(const Tensor& result, const Tensor& left, const Tensor& right,
                     std::array<int64_t, 4> sizes) {
  const auto multiply = [&]<class Left, class Sum>(const Left* inputs, Sum* sums) HWY_ATTR {
    const auto [batches, rows, columns, terms] = sizes;
    const auto* weights = right.data<int8_t>();
    for (int64_t batch = 0; batch < batches; ++batch) {
      NarrowDots<Left, Sum>{sums + batch * rows * columns,
                            inputs + batch * rows * terms,
                            weights + batch * columns * terms,
                            rows,
                            columns,
                            terms}
          .multiply();
    }
  };
  if (left.dtype() == DType::float32) return multiply(left.data<float>(), result.data<float>());
  multiply(left.data<int16_t>(), result.data<int32_t>());
}

}  // namespace
}  // namespace relight::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace relight {
namespace {

HWY_EXPORT(multiply_narrow);

using Dims = SmallVector<int64_t>;

/// A view with the dimensions of each part in turn.
Tensor arranged(const Tensor& tensor, const Layout& layout, std::initializer_list<Dims> parts) {
  Layout view = {.dtype = layout.dtype, .offset = layout.offset};
  for (const Dims& part : parts) {
    for (const int64_t dim : part) {
      view.sizes.push_back(layout.sizes[dim]);
      view.strides.push_back(layout.strides[dim]);
    }
  }
  return tensor.view(std::move(view));
}

}  // namespace

void contract_narrow(const Tensor& result, const Tensor& left, const Tensor& right) {
  if (result.numel() == 0) return;
  const Sizes sizes = broadcast_sizes(left.sizes(), right.sizes());
  const Layout inputs = broadcast_layout(left.layout(), sizes);
  const Layout weights = broadcast_layout(right.layout(), sizes);
  Dims batches, rows, columns, terms;
  for (int64_t dim = 0; dim < std::ssize(sizes); ++dim) {
    (dim >= result.rank()        ? terms
     : weights.strides[dim] == 0 ? rows
     : inputs.strides[dim] == 0  ? columns
                                 : batches)
        .push_back(dim);
  }
  const auto count = [&](const Dims& dims) {
    int64_t product = 1;
    for (const int64_t dim : dims) product *= sizes[dim];
    return product;
  };
  const Tensor target = arranged(result, result.layout(), {batches, rows, columns});
  const Tensor sums =
      is_contiguous(target.layout()) ? target : Tensor::empty(target.dtype(), target.sizes());
  HWY_DYNAMIC_DISPATCH(multiply_narrow)(
      sums, contiguous(arranged(left, inputs, {batches, rows, terms})),
      contiguous(arranged(right, weights, {batches, columns, terms})),
      {count(batches), count(rows), count(columns), count(terms)});
  if (!sums.is(target)) copy_elements(target, sums);
}

}  // namespace relight
#endif
