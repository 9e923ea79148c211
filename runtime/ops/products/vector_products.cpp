#include "runtime/ops/products/vector_products.h"

#include <algorithm>
#include <array>

#include "runtime/formula/targets.h"
#include "runtime/support/thread_pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/ops/products/vector_products.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace relight::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Below AVX-512, an x86 processor has 16 registers rather than 32.
constexpr int64_t block_rows = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 3 : 4;
constexpr int64_t block_columns = 4;

template <class T>
class Dots {
 public:
  using Product = MatrixProduct<T>;

  static void multiply(const Product& product) {
    const int64_t rows = product.result.rows;
    const int64_t blocks = products_per_thread / (rows * block_columns * product.terms()) + 1;
    parallel_for(product.result.columns, blocks * block_columns, [&](int64_t begin, int64_t end) {
      for (int64_t column = begin; column < end; column += block_columns) {
        const Product columns = product.column_range(column, std::min(column + block_columns, end));
        for (int64_t row = 0; row < rows; row += block_rows)
          multiply_block(columns.row_range(row, std::min(row + block_rows, rows)));
      }
    });
  }

 private:
  static constexpr hn::CappedTag<T, 64 / sizeof(T)> tag{};
  static constexpr int64_t lanes = hn::MaxLanes(tag);

  /// Columns that the block lacks repeat its last.
  template <int64_t rows = block_rows>
  static void multiply_block(const Product& block) {
    if constexpr (rows > 1) {
      if (block.result.rows < rows) return multiply_block<rows - 1>(block);
    }
    std::array<const T*, block_columns> columns{};
    for (int64_t column = 0; column < block_columns; ++column)
      columns[column] = &block.right.at(0, std::min(column, block.result.columns - 1));
    std::array<hn::Vec<decltype(tag)>, rows * block_columns> sums;
    for (auto& sum : sums) sum = hn::Zero(tag);

    const auto add_terms = [&](int64_t term, auto load) HWY_ATTR {
#pragma GCC unroll 16
      for (size_t index = 0; index < sums.size(); ++index) {
        const T* row = block.left.data + index % rows * block.left.row_stride;
        sums[index] = hn::MulAdd(load(row + term), load(columns[index / rows] + term), sums[index]);
      }
    };
    const int64_t terms = block.terms();
    for (int64_t term = 0; term + lanes <= terms; term += lanes)
      add_terms(term, [](const T* from) HWY_ATTR { return hn::LoadU(tag, from); });
    if (terms % lanes != 0) {
      // The last vector overlaps the one before it, so that nothing beyond the operands is read.
      const auto is_counted = hn::FirstN(tag, lanes - terms % lanes);
      add_terms(terms - lanes, [&](const T* from) HWY_ATTR {
        return hn::IfThenZeroElse(is_counted, hn::LoadU(tag, from));
      });
    }

    std::array<T, rows * block_columns> totals;
#pragma GCC unroll 16
    for (size_t index = 0; index < sums.size(); ++index)
      totals[index] = hn::GetLane(hn::SumOfLanes(tag, sums[index]));
    for (int64_t index = 0; index < rows * block.result.columns; ++index)
      block.add(block.result.at(index % rows, index / rows), totals[index]);
  }
};

void dot_floats(const MatrixProduct<float>& product) { Dots<float>::multiply(product); }
void dot_doubles(const MatrixProduct<double>& product) { Dots<double>::multiply(product); }

}  // namespace
}  // namespace relight::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace relight {
namespace {

HWY_EXPORT(dot_floats);
HWY_EXPORT(dot_doubles);

}  // namespace

void multiply_as_dots(const MatrixProduct<float>& product) {
  HWY_DYNAMIC_DISPATCH(dot_floats)(product);
}

void multiply_as_dots(const MatrixProduct<double>& product) {
  HWY_DYNAMIC_DISPATCH(dot_doubles)(product);
}

}  // namespace relight
#endif
