#include "runtime/ops/layers/pooling_kernels.h"

#include <cmath>
#include <limits>
#include <type_traits>

#include "runtime/ops/products/gemm.h"
#include "runtime/shape/dims.h"
#include "runtime/support/thread_pool.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr int64_t elements_per_thread = 1 << 14;

/// An extent in each of three dimensions of a contiguous volume.
struct Box {
  const Extent& depth;
  const Extent& rows;
  const Extent& columns;
  int64_t height;
  int64_t width;

  int64_t index(int64_t z, int64_t y, int64_t x) const {
    return ((depth.first + z * depth.step) * height + rows.first + y * rows.step) * width +
           columns.first + x * columns.step;
  }

  template <class Visit>
  void for_each_index(const Visit& visit) const {
    for (int64_t z = 0; z < depth.count; ++z) {
      for (int64_t y = 0; y < rows.count; ++y) {
        for (int64_t x = 0; x < columns.count; ++x) visit(index(z, y, x));
      }
    }
  }
};

/// Fills `result` with `pool(volume, box, position)`, which works in the dtype of products.
template <class Pool>
void pool_boxes(const Tensor& result, const Tensor& self, Extents extents, const Pool& pool) {
  Sizes sizes(self.sizes().end() - std::ssize(extents), self.sizes().end());
  sizes.insert(sizes.begin(), most_pooled_dims - sizes.size(), 1);
  extents.insert(extents.begin(), most_pooled_dims - extents.size(), {Extent{}});
  const int64_t volume_size = element_count(sizes);
  const int64_t boxes = std::ssize(extents[0]) * std::ssize(extents[1]) * std::ssize(extents[2]);

  const DType dtype = product_dtype(self.dtype());
  const Tensor input = contiguous(converted(self, dtype));
  const Tensor output = dtype == result.dtype() ? result : Tensor::empty(dtype, result.sizes());
  const auto pool_as = [&]<class T>(T* outputs) {
    parallel_for(result.numel() / boxes, elements_per_thread / volume_size + 1,
                 [&](int64_t begin, int64_t end) {
                   int64_t position = begin * boxes;
                   for (int64_t number = begin; number < end; ++number) {
                     const T* volume = input.data<T>() + number * volume_size;
                     for (const Extent& depth : extents[0]) {
                       for (const Extent& rows : extents[1]) {
                         for (const Extent& columns : extents[2]) {
                           outputs[position] = pool(
                               volume, Box{depth, rows, columns, sizes[1], sizes[2]}, position);
                           ++position;
                         }
                       }
                     }
                   }
                 });
  };
  if (dtype == DType::float32) pool_as(output.data<float>());
  if (dtype == DType::float64) pool_as(output.data<double>());
  if (dtype == DType::int64) pool_as(output.data<int64_t>());
  if (!output.is(result)) copy_elements(result, output);
}

}  // namespace

void pool_averages(const Tensor& result, const Tensor& self, Extents extents) {
  pool_boxes(
      result, self, std::move(extents), []<class T>(const T* volume, const Box& box, int64_t) {
        if constexpr (std::is_integral_v<T>) {
          const int64_t divisor =
              wrapping_mul(wrapping_mul(box.depth.divisor, box.rows.divisor), box.columns.divisor);
          int64_t sum = 0;
          box.for_each_index([&](int64_t index) { sum = wrapping_add(sum, volume[index]); });
          return divisor == 0 || divisor == -1 ? wrapping_mul(sum, divisor) : sum / divisor;
        } else {
          T sum = 0;
          box.for_each_index([&](int64_t index) { sum += volume[index]; });
          return sum / (static_cast<T>(box.depth.divisor) * box.rows.divisor * box.columns.divisor);
        }
      });
}

void pool_maxima(const Tensor& result, const Tensor& indices, const Tensor& self, Extents extents) {
  auto* winners = indices.data<int64_t>();
  pool_boxes(result, self, std::move(extents),
             [winners]<class T>(const T* volume, const Box& box, int64_t position) {
               using Limits = std::numeric_limits<T>;
               T best = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
               int64_t winner = box.index(0, 0, 0);
               box.for_each_index([&](int64_t index) {
                 const bool wins = volume[index] > best || std::isnan(volume[index]);
                 best = wins ? volume[index] : best;
                 winner = wins ? index : winner;
               });
               winners[position] = winner;
               return best;
             });
}

}  // namespace relight
