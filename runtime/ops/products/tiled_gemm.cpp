// Only the smaller operand is packed. The larger, mostly a layer's weights, is read once in place.

#include "runtime/ops/products/tiled_gemm.h"

#include <algorithm>
#include <array>

#include "runtime/formula/targets.h"
#include "runtime/memory/buffer.h"
#include "runtime/support/host_vectors.h"
#include "runtime/support/thread_pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/ops/products/tiled_gemm.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace relight::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, 16> tag;
constexpr int64_t lanes = hn::MaxLanes(tag);
constexpr int64_t tile_rows = 6;
constexpr int64_t tile_vectors = 4;
constexpr int64_t width = tile_vectors * lanes;
/// Of the terms that are packed at a time, which keeps a panel in the cache.
constexpr int64_t most_depth = 512;

using Floats = Matrix<float>;
using Tile = std::array<std::array<float, width>, tile_rows>;

/// Into `[panels, rows, width]`, filled up with zeros.
void pack(float* to, const Floats& right) {
  for (int64_t first = 0; first < right.columns; first += width) {
    const int64_t count = std::min(width, right.columns - first);
    for (int64_t row = 0; row < right.rows; ++row, to += width) {
      const float* from = &right.at(row, first);
      if (right.column_stride == 1) {
        std::copy_n(from, count, to);
      } else {
        for (int64_t index = 0; index < count; ++index)
          to[index] = from[index * right.column_stride];
      }
      std::fill(to + count, to + width, 0);
    }
  }
}

/// Rows that `left` lacks repeat its last.
void multiply_tile(Tile& tile, const Floats& left, const float* panel) {
  std::array<const float*, tile_rows> rows{};
  for (int64_t row = 0; row < tile_rows; ++row)
    rows[row] = &left.at(std::min(row, left.rows - 1), 0);
  std::array<hn::Vec<decltype(tag)>, tile_rows * tile_vectors> sums;
  for (auto& sum : sums) sum = hn::Zero(tag);
  for (int64_t term = 0; term < left.columns; ++term, panel += width) {
#pragma GCC unroll 24
    for (size_t index = 0; index < sums.size(); ++index) {
      const auto factor = hn::Set(tag, rows[index / tile_vectors][term * left.column_stride]);
      sums[index] =
          hn::MulAdd(factor, hn::LoadU(tag, panel + index % tile_vectors * lanes), sums[index]);
    }
  }
#pragma GCC unroll 24
  for (size_t index = 0; index < sums.size(); ++index)
    hn::StoreU(sums[index], tag, &tile[index / tile_vectors][index % tile_vectors * lanes]);
}

void add_tile(const Floats& result, const Tile& tile, float alpha, float beta) {
  const auto add = [=](float& element, float sum) {
    element = beta == 0 ? alpha * sum : beta * element + alpha * sum;
  };
  if (result.column_stride == 1) {
    for (int64_t row = 0; row < result.rows; ++row) {
      float* line = &result.at(row, 0);
      for (int64_t column = 0; column < result.columns; ++column)
        add(line[column], tile[row][column]);
    }
    return;
  }
  for (int64_t column = 0; column < result.columns; ++column) {
    for (int64_t row = 0; row < result.rows; ++row) add(result.at(row, column), tile[row][column]);
  }
}

Floats column_range(const Floats& matrix, int64_t begin, int64_t end) {
  return matrix.transposed().row_range(begin, std::min(end, matrix.columns)).transposed();
}

void multiply_rows(const Floats& result, const Floats& left, const float* panel, float alpha,
                   float beta) {
  Tile tile;
  for (int64_t first = 0; first < result.columns; first += width, panel += left.columns * width) {
    for (int64_t row = 0; row < result.rows; row += tile_rows) {
      const int64_t end = std::min(row + tile_rows, result.rows);
      multiply_tile(tile, left.row_range(row, end), panel);
      add_tile(column_range(result.row_range(row, end), first, first + width), tile, alpha, beta);
    }
  }
}

void multiply(const Floats& result, const Floats& left, const Floats& right, float alpha,
              float beta) {
  const int64_t panels = (result.columns - 1) / width + 1;
  const Buffer buffer(panels * width * std::min(left.columns, most_depth) * sizeof(float));
  auto* packed = reinterpret_cast<float*>(buffer.data());
  for (int64_t first = 0; first < left.columns; first += most_depth) {
    const Floats terms = column_range(left, first, first + most_depth);
    const Floats weights = right.row_range(first, first + terms.columns);
    parallel_for(panels, 1, [&](int64_t begin, int64_t end) {
      pack(packed + begin * terms.columns * width,
           column_range(weights, begin * width, end * width));
    });
    const int64_t tiles = products_per_thread / (tile_rows * terms.columns * result.columns) + 1;
    parallel_for(result.rows, tiles * tile_rows, [&](int64_t begin, int64_t end) {
      multiply_rows(result.row_range(begin, end), terms.row_range(begin, end), packed, alpha,
                    first == 0 ? beta : 1);
    });
  }
}

}  // namespace
}  // namespace relight::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace relight {
namespace {

HWY_EXPORT(multiply);

}  // namespace

bool suits_tiled_gemm(const Matrix<float>& result, int64_t depth) {
  // Fewer would leave much of a tile idle.
  constexpr int64_t fewest = 48;
  return host_vector_bytes() == 64 && std::min({result.rows, result.columns, depth}) >= fewest;
}

void tiled_gemm(const Matrix<float>& result, const Matrix<float>& left, const Matrix<float>& right,
                float alpha, float beta) {
  // An operand that is packed without being transposed may be somewhat larger.
  const int64_t right_cost = right.columns * (right.column_stride == 1 ? 1 : 4);
  const int64_t left_cost = left.rows * (left.row_stride == 1 ? 1 : 4);
  if (left_cost < right_cost) {
    HWY_DYNAMIC_DISPATCH(multiply)(result.transposed(), right.transposed(), left.transposed(),
                                   alpha, beta);
  } else {
    HWY_DYNAMIC_DISPATCH(multiply)(result, left, right, alpha, beta);
  }
}

}  // namespace relight
#endif
