#include "compiler/kernel/block_tiles.h"

#include <algorithm>

#include "compiler/kernel/gpu_mapping.h"
#include "runtime/shape/dims.h"

namespace relight {
namespace {

using Role = BlockTiles::Role;

/// A side of a product's tile has one, two or four points for each of 16 threads.
constexpr int64_t narrowest_side = 16;
constexpr int64_t widest_side = 64;
/// With fewer rows or columns than this, most of a tile would be idle.
constexpr int64_t fewest_points_on_a_side = 8;
/// Tiles shrink until there are this many, which is about one for each multiprocessor.
constexpr int64_t enough_tiles = 96;
/// Too few tiles leave most of the GPU idle, which matters only if each runs for long.
constexpr int64_t too_few_tiles = 32;
constexpr int64_t most_terms_for_few_tiles = 256;
/// Each reduction has a tile's totals in registers.
constexpr size_t most_reductions = 4;

constexpr int64_t transposed_side = 32;
/// A smaller tensor stays in the cache, however it is read.
constexpr int64_t fewest_transposed_points = int64_t{1} << 14;
constexpr size_t most_transposed_inputs = 4;

int64_t typical_count(const Launch& launch, const BlockTiles& tiles, Role role) {
  int64_t count = 1;
  for (size_t axis = 0; axis < tiles.roles.size(); ++axis) {
    if (tiles.roles[axis] == role) count *= typical_extent(launch, launch.kernel.axes[axis]);
  }
  return count;
}

bool has_only_dot_products(const Kernel& kernel) {
  const auto is_dot = [&](const Reduction& reduction) {
    return reduction.factor && reduction.dtype == kernel.reductions.front().dtype;
  };
  return kernel.reductions.size() <= most_reductions &&
         std::ranges::all_of(kernel.reductions, is_dot) &&
         std::ranges::none_of(kernel.outputs,
                              [](const Access& output) { return output.loop.has_value(); });
}

/// Whether both factors of each term are 16-bit floats of one dtype that have only been widened.
bool multiplies_halves(const Kernel& kernel) {
  const auto narrow_dtype = [&](uint32_t result) {
    const Step& step = kernel.body.steps[kernel.body.outputs[result]];
    return step.primitive == Primitive::cast ? kernel.body.steps[step.operands[0]].dtype
                                             : step.dtype;
  };
  const DType dtype = narrow_dtype(kernel.reductions.front().term);
  return (dtype == DType::float16 || dtype == DType::bfloat16) &&
         std::ranges::all_of(kernel.reductions, [&](const Reduction& reduction) {
           return narrow_dtype(reduction.term) == dtype && narrow_dtype(*reduction.factor) == dtype;
         });
}

/// An axis along which only one of the two factors varies belongs to that factor's side.
std::optional<std::vector<Role>> roles_in_product(const Kernel& kernel) {
  const std::vector<uint64_t> varying = varying_axes(kernel);
  const uint64_t last = uint64_t{1} << (kernel.axes.size() - 1);
  uint64_t of_rows = 0;
  uint64_t of_columns = 0;
  for (const Reduction& reduction : kernel.reductions) {
    const uint64_t term = varying[kernel.body.outputs[reduction.term]];
    const uint64_t factor = varying[kernel.body.outputs[*reduction.factor]];
    of_columns |= (term & last) != 0 ? term : factor;
    of_rows |= (term & last) != 0 ? factor : term;
  }
  if ((of_rows & last) != 0) return std::nullopt;
  std::vector<Role> roles;
  for (size_t axis = 0; axis < kernel.axes.size(); ++axis) {
    const bool moves_rows = (of_rows >> axis & 1) != 0;
    const bool moves_columns = (of_columns >> axis & 1) != 0;
    roles.push_back(!moves_rows ? Role::column : moves_columns ? Role::batch : Role::row);
  }
  return roles;
}

std::optional<BlockTiles> product_tiles(const Launch& launch, const Target& target) {
  const Kernel& kernel = launch.kernel;
  const auto roles = has_only_dot_products(kernel) ? roles_in_product(kernel) : std::nullopt;
  if (!roles) return std::nullopt;
  BlockTiles tiles = {*roles, widest_side, widest_side};
  const int64_t rows = typical_count(launch, tiles, Role::row);
  const int64_t columns = typical_count(launch, tiles, Role::column);
  if (std::min(rows, columns) < fewest_points_on_a_side) return std::nullopt;
  tiles.uses_tensor_cores = target.uses_tensor_cores && multiplies_halves(kernel);
  if (tiles.uses_tensor_cores) return tiles;

  const auto count = [&] {
    return typical_count(launch, tiles, Role::batch) * ceil_div(rows, tiles.rows) *
           ceil_div(columns, tiles.columns);
  };
  while (tiles.rows > narrowest_side && tiles.rows >= 2 * rows) tiles.rows /= 2;
  while (tiles.columns > narrowest_side && tiles.columns >= 2 * columns) tiles.columns /= 2;
  while (count() < enough_tiles && std::max(tiles.rows, tiles.columns) > narrowest_side)
    (tiles.rows >= tiles.columns ? tiles.rows : tiles.columns) /= 2;
  const int64_t terms = typical_points(launch, kernel.reductions.front().loop);
  if (count() < too_few_tiles && terms > most_terms_for_few_tiles) return std::nullopt;
  return tiles;
}

std::optional<BlockTiles> transposing_tiles(const Launch& launch) {
  const Kernel& kernel = launch.kernel;
  const auto is_long = [&](size_t axis) {
    return 2 * typical_extent(launch, kernel.axes[axis]) >= transposed_side;
  };
  const size_t last = kernel.axes.size() - 1;
  if (is_ordered(kernel) || !is_long(last) ||
      typical_points(launch, std::nullopt) < fewest_transposed_points) {
    return std::nullopt;
  }
  for (size_t axis = 0; axis < last; ++axis) {
    if (!is_long(axis) || transposed_inputs(kernel, axis).empty()) continue;
    BlockTiles tiles = {std::vector(last + 1, Role::batch), transposed_side, transposed_side};
    tiles.roles[axis] = Role::row;
    tiles.roles[last] = Role::column;
    return tiles;
  }
  return std::nullopt;
}

}  // namespace

std::optional<BlockTiles> choose_block_tiles(const Launch& launch, const Target& target) {
  if (launch.kernel.loops.empty()) return transposing_tiles(launch);
  return launch.kernel.reductions.empty() ? std::nullopt : product_tiles(launch, target);
}

std::vector<uint32_t> transposed_inputs(const Kernel& kernel, size_t row_axis) {
  std::vector<uint32_t> numbers;
  for (uint32_t number = 0; number < kernel.inputs.size(); ++number) {
    const Access& input = kernel.inputs[number];
    if (input.is_number || input.lookup || input.is_in_place) continue;
    if (input.strides[row_axis].is(1) && !input.strides.back().is(0) &&
        !input.strides.back().is(1) && numbers.size() < most_transposed_inputs) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

}  // namespace relight
