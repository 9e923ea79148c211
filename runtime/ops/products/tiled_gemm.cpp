#include "runtime/ops/products/tiled_gemm.h"

#include <algorithm>
#include <array>

#include "runtime/formula/targets.h"
#include "runtime/memory/buffer.h"
#include "runtime/shape/dims.h"
#include "runtime/support/thread_pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/ops/products/tiled_gemm.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace relight::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t tile_rows = 6;
/// Below AVX-512, an x86 processor has 16 registers rather than 32.
constexpr int64_t tile_vectors = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 2 : 4;
/// So many terms are packed at a time, which keeps a panel in the cache.
constexpr int64_t packed_terms = 512;
/// So many rows of an operand that is not packed are read side by side, which prefetching follows.
constexpr int64_t streamed_terms = 32;
/// A thread packs so many columns at a time where they outnumber the rows.
constexpr int64_t packed_columns = 256;

template <class T>
class Tiles {
 public:
  using Product = MatrixProduct<T>;

  static void multiply(const Product& product) {
    const int64_t rows = product.result.rows;
    const int64_t columns = product.result.columns;
    if (columns <= rows) return multiply_packed(product);
    const int64_t panels = products_per_thread / (rows * width * product.terms()) + 1;
    parallel_for(columns, panels * width, [&](int64_t begin, int64_t end) {
      if (reads_right_in_place(product)) return multiply_in_place(product.column_range(begin, end));
      for (; begin < end; begin += packed_columns)
        multiply_packed(product.column_range(begin, std::min(begin + packed_columns, end)));
    });
  }

 private:
  static constexpr hn::CappedTag<T, 64 / sizeof(T)> tag{};
  static constexpr int64_t lanes = hn::MaxLanes(tag);
  static constexpr int64_t width = tile_vectors * lanes;

  using Tile = std::array<std::array<T, width>, tile_rows>;

  /// Whole vectors of the right operand's columns. The next term's lie `stride` elements further.
  struct Panel {
    const T* data;
    int64_t stride;
  };

  /// Rows that `left` lacks repeat its last.
  template <int64_t rows, int64_t vectors>
  static void sum_tile(Tile& tile, const Matrix<T>& left, Panel panel) {
    std::array<const T*, rows> lines{};
    for (int64_t row = 0; row < rows; ++row) lines[row] = &left.at(std::min(row, left.rows - 1), 0);
    std::array<hn::Vec<decltype(tag)>, rows * vectors> sums;
    for (auto& sum : sums) sum = hn::Zero(tag);
    for (int64_t term = 0; term < left.columns; ++term) {
      const T* weights = panel.data + term * panel.stride;
#pragma GCC unroll 24
      for (size_t index = 0; index < sums.size(); ++index) {
        const auto factor = hn::Set(tag, lines[index / vectors][term * left.column_stride]);
        sums[index] =
            hn::MulAdd(factor, hn::LoadU(tag, weights + index % vectors * lanes), sums[index]);
      }
    }
#pragma GCC unroll 24
    for (size_t index = 0; index < sums.size(); ++index)
      hn::StoreU(sums[index], tag, &tile[index / vectors][index % vectors * lanes]);
  }

  static void add_tile(const Product& product, const Tile& tile) {
    const Matrix<T> result = product.result;
    const Product factors = {.alpha = product.alpha, .beta = product.beta};
    if (result.column_stride == 1) {
      for (int64_t row = 0; row < result.rows; ++row) {
        T* line = &result.at(row, 0);
        for (int64_t column = 0; column < result.columns; ++column)
          factors.add(line[column], tile[row][column]);
      }
      return;
    }
    for (int64_t column = 0; column < result.columns; ++column) {
      for (int64_t row = 0; row < result.rows; ++row)
        factors.add(result.at(row, column), tile[row][column]);
    }
  }

  /// The product is at most one panel wide, and takes the fewest vectors that cover it.
  template <int64_t vectors = tile_vectors>
  static void multiply_panel(const Product& product, Panel panel) {
    if constexpr (vectors > 1) {
      if (product.result.columns <= (vectors - 1) * lanes)
        return multiply_panel<vectors - 1>(product, panel);
    }
    Tile tile;
    for (int64_t first = 0; first < product.result.rows; first += tile_rows) {
      const int64_t rows = std::min(tile_rows, product.result.rows - first);
      const Product part = product.row_range(first, first + rows);
      const auto sum = rows == 1               ? sum_tile<1, vectors>
                       : rows <= tile_rows / 2 ? sum_tile<tile_rows / 2, vectors>
                                               : sum_tile<tile_rows, vectors>;
      sum(tile, part.left, panel);
      add_tile(part, tile);
    }
  }

  static Product panel_at(const Product& product, int64_t first) {
    return product.column_range(first, std::min(first + width, product.result.columns));
  }

  /// The right operand's rows are contiguous. Only a last, partial vector of them is packed.
  static void multiply_in_place(const Product& product) {
    const int64_t columns = product.result.columns;
    const int64_t whole = columns / lanes * lanes;
    std::array<T, streamed_terms * lanes> packed;
    for (int64_t term = 0; term < product.terms(); term += streamed_terms) {
      const Product slice =
          product.term_range(term, std::min(term + streamed_terms, product.terms()));
      for (int64_t first = 0; first < whole; first += width)
        multiply_panel(panel_at(slice.column_range(0, whole), first),
                       {&slice.right.at(0, first), slice.right.row_stride});
      if (whole == columns) continue;
      const Product rest = slice.column_range(whole, columns);
      pack(packed.data(), rest.right, lanes);
      multiply_panel(rest, {packed.data(), lanes});
    }
  }

  /// Copies at most a panel's columns, with zeros to fill up the last vector.
  static void pack(T* to, const Matrix<T>& right, int64_t stride) {
    if (right.columns < stride) std::fill_n(to, right.rows * stride, 0);
    if (right.column_stride == 1) {
      for (int64_t row = 0; row < right.rows; ++row) {
        const T* from = &right.at(row, 0);
        int64_t column = 0;
        for (; column + lanes <= right.columns; column += lanes)
          hn::StoreU(hn::LoadU(tag, from + column), tag, to + row * stride + column);
        std::copy(from + column, from + right.columns, to + row * stride + column);
      }
      return;
    }
    // Reading few columns side by side keeps them all in the first cache, whatever their stride.
    constexpr int64_t side_by_side = 8;
    for (int64_t first = 0; first < right.columns; first += side_by_side) {
      const int64_t last = std::min(first + side_by_side, right.columns);
      for (int64_t row = 0; row < right.rows; ++row) {
        for (int64_t column = first; column < last; ++column)
          to[row * stride + column] = right.at(row, column);
      }
    }
  }

  static void multiply_packed(const Product& product) {
    const int64_t columns = product.result.columns;
    const int64_t padded = ceil_div(columns, lanes) * lanes;
    const Buffer buffer(padded * std::min(product.terms(), packed_terms) * sizeof(T));
    for (int64_t term = 0; term < product.terms(); term += packed_terms) {
      const Product slice =
          product.term_range(term, std::min(term + packed_terms, product.terms()));
      const auto place = [&](int64_t first) {
        return reinterpret_cast<T*>(buffer.data()) + first * slice.terms();
      };
      const auto stride = [&](int64_t first) { return std::min(width, padded - first); };

      const int64_t panels = products_per_thread / lanes / (width * slice.terms()) + 1;
      parallel_for(columns, panels * width, [&](int64_t begin, int64_t end) {
        for (int64_t first = begin; first < end; first += width)
          pack(place(first), panel_at(slice, first).right, stride(first));
      });
      const int64_t tiles = products_per_thread / (tile_rows * slice.terms() * columns) + 1;
      parallel_for(product.result.rows, tiles * tile_rows, [&](int64_t begin, int64_t end) {
        for (int64_t first = 0; first < columns; first += width)
          multiply_panel(panel_at(slice.row_range(begin, end), first),
                         {place(first), stride(first)});
      });
    }
  }
};

void tile_floats(const MatrixProduct<float>& product) { Tiles<float>::multiply(product); }
void tile_doubles(const MatrixProduct<double>& product) { Tiles<double>::multiply(product); }

}  // namespace
}  // namespace relight::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace relight {
namespace {

HWY_EXPORT(tile_floats);
HWY_EXPORT(tile_doubles);

}  // namespace

void multiply_in_tiles(const MatrixProduct<float>& product) {
  HWY_DYNAMIC_DISPATCH(tile_floats)(product);
}

void multiply_in_tiles(const MatrixProduct<double>& product) {
  HWY_DYNAMIC_DISPATCH(tile_doubles)(product);
}

}  // namespace relight
#endif
