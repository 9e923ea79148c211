#include "compiler/passes/rewrites/product_choice.h"

#include "compiler/analysis/fusion_group.h"

namespace relight {
namespace {

using Kind = ProductShape::Kind;

/// A reduction streams its weights once for each row, which only so few rows can afford.
constexpr int64_t few_rows = 8;
/// With more rows than this, tiles are faster even where a reduction could be afforded.
constexpr int64_t very_few_rows = 4;
/// Fewer columns than this leave most of a vector idle.
constexpr int64_t few_columns = 8;
/// Fewer multiplications than this do not repay a kernel of their own.
constexpr int64_t little_work = int64_t{1} << 14;

/// So many weights stay in the first cache, however many rows read them.
constexpr int64_t cached_weights = 4096;
/// Weights that are not constants cannot be packed, and a reduction reads at most so many.
constexpr int64_t most_unpacked_weights = int64_t{1} << 14;
/// From this many packed weights on, a tile's prefetching pays even for one row.
constexpr int64_t streamed_weights = int64_t{1} << 16;
/// Beyond this many packed weights, a library is faster than a reduction.
constexpr int64_t most_packed_weights = int64_t{1} << 21;

bool has_at_most_rows(const ProductShape& product, int64_t rows) {
  return product.results <= rows * product.columns;
}

bool has_many_weights(const ProductShape& product) {
  return product.are_weights_constant ? product.weights >= streamed_weights
                                      : product.weights > most_unpacked_weights;
}

bool is_large_for_matrices(const ProductShape& product) {
  if (has_many_weights(product)) return true;
  const bool is_tiny_matrix = product.terms <= tiny_extent ||
                              (product.columns <= few_columns && product.terms <= few_columns);
  return !is_tiny_matrix && !has_at_most_rows(product, very_few_rows) &&
         (product.may_grow || product.results * product.terms > little_work);
}

/// Equivariant networks multiply a thin matrix or two for each edge of a graph.
bool is_batch_of_thin_matrices(const ProductShape& product) {
  constexpr int64_t many_matrices = 16;
  constexpr int64_t most_weights = 1024;
  const int64_t each = product.weights_per_matrix;
  return each > 0 && each <= most_weights && product.weights >= many_matrices * each &&
         std::min(product.terms, product.columns) <= few_columns && product.may_broadcast &&
         widened(product.dtype) == product.dtype;
}

bool suits_tiles(const ProductShape& product) {
  switch (product.kind) {
    case Kind::linear:
    case Kind::matrices:
      return is_large_for_matrices(product);
    case Kind::sliding:
      return has_many_weights(product) || !has_at_most_rows(product, few_rows);
    case Kind::convolution:
      return true;
  }
  return false;
}

bool suits_reduction(const ProductShape& product) {
  if (product.kind == Kind::convolution) return false;
  // A reduction would round each product of 16-bit floats.
  if (widened(product.dtype) != product.dtype) return false;
  const bool can_read_weights =
      product.are_weights_constant
          ? product.weights <= most_packed_weights
          : product.may_broadcast && product.weights <= most_unpacked_weights;
  return can_read_weights && (has_at_most_rows(product, few_rows) ||
                              (product.kind != Kind::sliding && product.weights <= cached_weights));
}

/// On a GPU, fewer multiplications than this are best fused with all that is around them.
constexpr int64_t little_work_for_a_gpu = int64_t{1} << 16;
/// cuBLAS multiplies faster than tiles do, but has no epilogue and takes the host some
/// microseconds. That repays from about this many multiplications on.
constexpr int64_t work_for_cublas = int64_t{1} << 26;
/// A convolution with fewer terms than this, as a depthwise one has, cannot keep tensor cores busy.
constexpr int64_t terms_for_tensor_cores = 64;

ProductMethod method_on_gpu(const ProductShape& product, const Target& target) {
  const double work = static_cast<double>(product.results) * static_cast<double>(product.terms);
  if (work == 0) return ProductMethod::library;
  if (product.kind == Kind::convolution || product.kind == Kind::sliding) {
    // Only cuBLAS's tensor cores are worth a copy of all the windows.
    const bool needs_tensor_cores = widened(product.dtype) != product.dtype &&
                                    work > work_for_cublas &&
                                    product.terms >= terms_for_tensor_cores;
    return needs_tensor_cores && !target.uses_tensor_cores ? ProductMethod::library
                                                           : ProductMethod::tiles;
  }
  if (suits_reduction(product) &&
      (has_at_most_rows(product, few_rows) || work <= little_work_for_a_gpu))
    return ProductMethod::reduction;
  return work <= work_for_cublas ? ProductMethod::tiles : ProductMethod::library;
}

}  // namespace

ProductMethod choose_method(const ProductShape& product, const Target& target) {
  if (!is_floating(product.dtype) || product.weights == 0) return ProductMethod::library;
  if (is_batch_of_thin_matrices(product)) return ProductMethod::reduction;
  if (!target.is_cpu()) return method_on_gpu(product, target);
  if (product.results > 0 && suits_tiles(product)) return ProductMethod::tiles;
  return suits_reduction(product) ? ProductMethod::reduction : ProductMethod::library;
}

}  // namespace relight
