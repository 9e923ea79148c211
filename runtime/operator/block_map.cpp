#include "runtime/operator/block_map.h"

#include <bit>

#include "runtime/operator/define.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_walk.h"

namespace relight {
namespace {

template <class Size>
LayoutOf<Size> mapped_layout(const BlockMap& map, const LayoutOf<Size>& self) {
  check(self.dtype == DType::float32 && self.rank() >= 2, "expected float32 images");
  SizesOf<Size> sizes = self.sizes;
  for (const int64_t dim : {self.rank() - 2, self.rank() - 1}) {
    const Size windows = floor_div(sizes[dim] - map.window, Size(map.step)) + 1;
    sizes[dim] = checked_mul<Size>(windows, map.block);
  }
  const DimOrder order = dense_order(dense_like(self)).value();
  return dense_layout(self.dtype, std::move(sizes), order);
}

/// The distance of each element of a square from its first.
std::vector<int64_t> square_offsets(const Tensor& images, int64_t side) {
  std::vector<int64_t> offsets(side * side);
  for (int64_t index = 0; index < side * side; ++index) {
    offsets[index] =
        index / side * images.strides()[images.rank() - 2] + index % side * images.strides().back();
  }
  return offsets;
}

/// This may be plain and slow: only the optimizer makes block maps, and it puts them into kernels.
void apply_to_windows(const BlockMap& map, const Tensor& result, const Tensor& self) {
  const std::vector<double> matrix = map.coefficients();
  const std::vector<int64_t> window = square_offsets(self, map.window);
  const std::vector<int64_t> block = square_offsets(result, map.block);
  Layout to = result.layout();
  Layout from = self.layout();
  for (const int64_t dim : {self.rank() - 2, self.rank() - 1}) {
    to.sizes[dim] /= map.block;
    to.strides[dim] *= map.block;
    from.strides[dim] *= map.step;
  }
  for_each_element<2>(to.sizes, {&to.strides, &from.strides}, [&](const Offsets<2>& at) {
    for (const double* coefficient = matrix.data(); const int64_t target : block) {
      double sum = 0;
      for (const int64_t source : window)
        sum += *coefficient++ * self.data<float>()[at[1] + source];
      result.data<float>()[at[0] + target] = static_cast<float>(sum);
    }
  });
}

}  // namespace

std::vector<Expr> BlockMap::trace(std::span<const Expr> elements) const {
  std::vector<std::vector<Expr>> rows(block);
  for (int64_t column = 0; column < window; ++column) {
    std::vector<Expr> items;
    items.reserve(window);
    for (int64_t row = 0; row < window; ++row) items.push_back(elements[row * window + column]);
    for (size_t row = 0; const Expr& item : line(items)) rows[row++].push_back(item);
  }
  std::vector<Expr> results;
  for (const std::vector<Expr>& row : rows)
    std::ranges::copy(line(row), std::back_inserter(results));
  return results;
}

std::vector<double> BlockMap::coefficients() const {
  const int64_t columns = window * window;
  std::vector<double> matrix(block * block * columns);
  FormulaBuilder builder;
  for (int64_t column = 0; column < columns; ++column) {
    std::vector<Expr> unit(columns, builder.constant(0.0));
    unit[column] = builder.constant(1.0);
    for (int64_t row = 0; const Expr& folded : trace(unit)) {
      matrix[row++ * columns + column] = std::bit_cast<double>(folded.constant_bits().value());
    }
  }
  return matrix;
}

Operator block_map(std::string_view schema, const BlockMap& map) {
  Operator result = opaque_into(
      schema, [map]<class Size>(const LayoutOf<Size>& self) { return mapped_layout(map, self); },
      [map](const Tensor& blocks, const Tensor& self) { apply_to_windows(map, blocks, self); });
  result.form = Form::block_map;
  result.block_map = std::make_shared<BlockMap>(map);
  return result;
}

}  // namespace relight
