#include "compiler/kernel/tile_shape.h"

#include <algorithm>
#include <limits>

#include "runtime/shape/dims.h"

namespace relight {
namespace {

/// Each row of a tile may need a register for its address.
constexpr int64_t most_rows = 8;
constexpr int64_t most_vectors = 8;
/// With so many rows, a depthwise tile has enough independent sums in one vector of columns.
constexpr int64_t fewest_sliding_rows = 16;
constexpr double cost_of_not_sliding = 1.5;
/// A longer slice would lose digits, as its sums are in the dtype of its terms.
constexpr int64_t most_depth = 512;
constexpr int64_t cache_line = 64;
/// A depthwise panel is as wide as several tiles, so that it uses whole lines of each pixel.
constexpr int64_t depthwise_panel_bytes = 2 * cache_line;
/// Weights up to this size stay in the second cache from one block to the next.
constexpr int64_t cached_bytes = 256 << 10;
/// A block's sums wait on the stack. They get the larger room where the weights are not cached.
constexpr int64_t small_block_bytes = 12 << 10;
constexpr int64_t large_block_bytes = 64 << 10;
/// The inputs of a block whose tiles run along their terms stay in the second cache.
constexpr int64_t dot_block_bytes = 384 << 10;
/// More tasks than for so many cores would each use their weights too little.
constexpr int64_t most_cores = 8;
/// With fewer rows for each, cores do better to share out the weights.
constexpr int64_t rows_worth_keeping = 48;

/// A slice is the part of a panel that the tiles of a block take turns on. It stays in the first
/// cache, which is larger on processors with wider vectors.
int64_t slice_bytes(const Target& target) { return (target.vector_bytes < 64 ? 24 : 32) << 10; }

/// The instructions for one product and its addition. Each but the first needs a register.
int64_t steps_of_a_product(const ProductSizes& sizes, const Target& target) {
  if (sizes.bundle == Bundle::none || sizes.bundle == Bundle::signed_quads ||
      target.byte_products == ByteProducts::exact)
    return 1;
  return sizes.bundle == Bundle::pairs ? 2 : 3;
}

int64_t registers_for_weights(const ProductSizes& sizes, const Target& target) {
  return sizes.bundle == Bundle::pairs && splits_pairs(target) ? 2 : 1;
}

int64_t cores_of(const Target& target) { return std::min<int64_t>(target.threads, most_cores); }

/// How much longer the tasks take than if the cores could share them evenly.
double imbalance(int64_t tasks, const Target& target) {
  const int64_t cores = cores_of(target);
  return static_cast<double>(ceil_div(tasks, cores) * cores) / static_cast<double>(tasks);
}

/// The time for one term of a tile, on a core that issues four instructions a cycle, among them two
/// loads and two multiply-adds with a latency of four.
double cycles_per_term(const ProductSizes& sizes, const Target& target, int64_t rows,
                       int64_t vectors) {
  if (rows == 0) return 0;
  const auto sums = static_cast<double>(rows * vectors);
  const double loads = static_cast<double>(vectors) + (sizes.is_depthwise ? sums : rows);
  const double arithmetic = sums * static_cast<double>(steps_of_a_product(sizes, target));
  const double bound = std::max({sums / 2, loads / 2, 4.0, (arithmetic + loads + 3) / 4});
  // No load is quite free, as some miss the first cache. The sums are saved after each slice.
  const int64_t depth =
      std::min(sizes.terms, slice_bytes(target) / (vectors * target.vector_bytes));
  return bound + loads / 8 + 2 * sums / static_cast<double>(depth);
}

double estimated_cycles(const ProductSizes& sizes, const Target& target, int64_t rows,
                        int64_t vectors, int64_t width) {
  const int64_t panels = ceil_div(sizes.columns, width);
  const double tile = cycles_per_term(sizes, target, rows, vectors);
  double column = tile * static_cast<double>(sizes.rows) / static_cast<double>(rows) + tile / 4;
  if (sizes.are_rows_constant) {
    const int64_t whole_tiles = sizes.rows / rows;
    column = tile * static_cast<double>(whole_tiles) +
             cycles_per_term(sizes, target, sizes.rows % rows, vectors);
  }
  // A tile that may turn a corner divides to find each of its rows.
  if (sizes.straight_rows != sizes.rows && sizes.straight_rows % rows != 0) {
    column += 3.0 * static_cast<double>(sizes.rows) / static_cast<double>(sizes.terms);
    // Nor can its rows share their loads.
    if (sizes.is_depthwise) column *= cost_of_not_sliding;
  }
  const int64_t most_tasks = sizes.batches * panels * ceil_div(sizes.rows, rows);
  return column * static_cast<double>(panels) * imbalance(most_tasks, target);
}

int64_t tiles_in_a_block(const ProductSizes& sizes, const Target& target, int64_t rows,
                         int64_t width) {
  const int64_t item = item_size(sizes.dtype);
  const bool is_cached = sizes.columns * sizes.terms * item <= cached_bytes;
  const int64_t room = (is_cached ? small_block_bytes : large_block_bytes) / sizes.dots;
  const int64_t most = std::max<int64_t>(room / (rows * width * item), 1);
  if (!sizes.are_rows_constant) return most;

  const int64_t tiles = ceil_div(sizes.rows, rows);
  const int64_t panels = sizes.batches * ceil_div(sizes.columns, width);
  int64_t blocks = ceil_div(tiles, most);
  // A core that has the same rows in one kernel after the other finds them in its own cache.
  if (is_cached && sizes.rows >= rows_worth_keeping * cores_of(target) &&
      (sizes.batches == 1 || sizes.are_batches_interleaved)) {
    blocks = ceil_div(blocks, cores_of(target)) * cores_of(target);
  }
  while (blocks < tiles && imbalance(blocks * panels, target) > 1.1) ++blocks;
  return ceil_div(tiles, blocks);
}

}  // namespace

bool splits_pairs(const Target& target) {
  return target.vector_bytes == 16 && target.vector_registers == 32;
}

TileShape choose_tile_shape(const ProductSizes& sizes, const Target& target) {
  const int64_t item = item_size(sizes.dtype);
  const int64_t lanes = target.lanes(item);
  TileShape shape{};
  double least = std::numeric_limits<double>::infinity();
  const bool slides = sizes.is_depthwise && sizes.rows >= fewest_sliding_rows;
  const int64_t most = slides ? 1 : most_vectors;
  for (int64_t vectors = 1; vectors <= most; ++vectors) {
    // Besides the sums, the registers hold a row of weights, and what one product needs.
    const int64_t room = (target.vector_registers - steps_of_a_product(sizes, target)) / vectors -
                         registers_for_weights(sizes, target);
    for (int64_t rows = 1; rows <= std::min(room, most_rows); ++rows) {
      const double cycles = estimated_cycles(sizes, target, rows, vectors, vectors * lanes);
      if (cycles >= least) continue;
      least = cycles;
      shape.tiles.vectors = vectors;
      shape.tiles.rows = rows;
    }
  }

  Tiles& tiles = shape.tiles;
  shape.width = slides
                    ? std::min(depthwise_panel_bytes / item, ceil_div(sizes.columns, lanes) * lanes)
                    : tiles.vectors * lanes;
  const int64_t count = tiles_in_a_block(sizes, target, tiles.rows, shape.width);
  tiles.block_rows = count * tiles.rows;
  tiles.depth = std::min(slice_bytes(target) / (shape.width * item), most_depth);
  const bool is_streamed =
      sizes.columns * sizes.terms * item > cached_bytes || sizes.rows <= 2 * tiles.block_rows;
  if (sizes.is_packed && is_streamed && !slides) {
    const int64_t sharers = std::min(count, ceil_div(sizes.rows, tiles.rows));
    tiles.prefetches = ceil_div(shape.width * item, cache_line * sharers);
  }
  tiles.are_batches_inner = sizes.are_batches_interleaved &&
                            sizes.batches * sizes.columns * sizes.terms * item <= cached_bytes;
  return shape;
}

TileShape choose_dot_tile_shape(const ProductSizes& sizes, int64_t weight_bytes,
                                const Target& target) {
  const int64_t item = item_size(sizes.dtype);
  const int64_t lanes = target.lanes(item);
  // Besides the sums, the registers hold each column's weights, and what one product needs.
  const int64_t registers = target.vector_registers - steps_of_a_product(sizes, target);
  const bool has_few_rows = sizes.are_rows_constant && sizes.rows <= 2;
  Tiles tiles = {.vectors = has_few_rows || target.vector_registers > 16 ? 4 : 3,
                 .runs_along_terms = true};
  tiles.rows =
      std::min(registers / tiles.vectors - registers_for_weights(sizes, target), most_rows);
  if (sizes.are_rows_constant) tiles.rows = std::min(tiles.rows, sizes.rows);

  const int64_t width = tiles.vectors * lanes;
  const int64_t cached_rows = dot_block_bytes * sizes.dots / (sizes.terms * item);
  const int64_t most = std::min(std::max(cached_rows, rows_worth_keeping),
                                large_block_bytes / (sizes.dots * width * item));
  const int64_t rows =
      sizes.are_rows_constant ? ceil_div(sizes.rows, ceil_div(sizes.rows, most)) : most;
  tiles.block_rows = ceil_div(rows, tiles.rows) * tiles.rows;
  const int64_t sharers = ceil_div(std::min(sizes.rows, tiles.block_rows), tiles.rows);
  if (sharers > 1) tiles.prefetches = ceil_div(width * weight_bytes, cache_line * sharers);
  return {width, tiles};
}

}  // namespace relight
