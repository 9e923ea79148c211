// Winograd's convolution with 3 taps, which finds m results from m + 2 products instead of 3m. In
// two dimensions, that is 16 products for 2x2 results, or 36 for 4x4.
//
// A filter is a polynomial. It is evaluated at a few points, one of them infinity, and divided by
// the value there of the polynomial that vanishes at the others. The image is weighed by the
// coefficients of that vanishing polynomial, and the products by the powers of their points.

#include <numbers>

#include "runtime/operator/block_map.h"
#include "runtime/operator/define.h"
#include "runtime/ops/products/families.h"
#include "runtime/ops/products/gemm.h"
#include "runtime/support/error.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

using Line = std::span<const Expr>;

constexpr int64_t taps = 3;

// At 0, 1, -1 and infinity.

std::vector<Expr> filter_for_2(Line g) {
  return {g[0], (g[0] + g[2] + g[1]) / 2, (g[0] + g[2] - g[1]) / 2, g[2]};
}

std::vector<Expr> image_for_2(Line d) {
  return {d[0] - d[2], d[2] + d[1], d[2] - d[1], d[3] - d[1]};
}

std::vector<Expr> results_for_2(Line m) { return {m[0] + m[1] + m[2], m[1] - m[2] + m[3]}; }

// At 0, a, -a, b, -b and infinity. Points this close to 1 magnify rounding errors least.

constexpr double a = std::numbers::sqrt2 / 2;
constexpr double b = std::numbers::sqrt2;

std::vector<Expr> filter_for_4(Line g) {
  const auto at = [&](double point) { return g[0] + g[1] * point + g[2] * (point * point); };
  return {g[0], at(a) / -1.5, at(-a) / -1.5, at(b) / 6, at(-b) / 6, g[2]};
}

std::vector<Expr> image_for_4(Line d) {
  const Expr even_a = d[4] - 2 * d[2];
  const Expr odd_a = a * (d[3] - 2 * d[1]);
  const Expr even_b = d[4] - 0.5 * d[2];
  const Expr odd_b = b * (d[3] - 0.5 * d[1]);
  return {d[0] + d[4] - 2.5 * d[2], even_a + odd_a, even_a - odd_a,
          even_b + odd_b,           even_b - odd_b, d[1] + d[5] - 2.5 * d[3]};
}

std::vector<Expr> results_for_4(Line m) {
  const Expr even_a = m[1] + m[2];
  const Expr odd_a = a * (m[1] - m[2]);
  const Expr even_b = m[3] + m[4];
  const Expr odd_b = b * (m[3] - m[4]);
  return {m[0] + even_a + even_b, odd_a + odd_b, 0.5 * even_a + 2 * even_b,
          0.5 * odd_a + 2 * odd_b + m[5]};
}

/// Transforms `[filters, channels, 3, 3]` to `[points, points, filters, channels]`, as one product.
Operator filter_transform(std::string_view schema, const BlockMap& map) {
  const auto shape = [map]<class Size>(const LayoutOf<Size>& self) {
    check(self.dtype == DType::float32 && self.rank() == 4 && self.sizes[2] == taps &&
              self.sizes[3] == taps,
          "expected float32 filters of 3x3 taps");
    return contiguous_layout<Size>(self.dtype,
                                   {map.block, map.block, self.sizes[0], self.sizes[1]});
  };
  const auto fill = [map](const Tensor& result, const Tensor& self) {
    const std::vector<double> exact = map.coefficients();
    std::vector<float> coefficients(exact.begin(), exact.end());
    const Tensor filters = contiguous(self);
    const int64_t points = map.block * map.block;
    const int64_t depth = taps * taps;
    const int64_t count = self.numel() / depth;
    gemm<float>({result.data<float>(), points, count, count, 1},
                {coefficients.data(), points, depth, depth, 1},
                {filters.data<float>(), depth, count, 1, depth}, 1, 0);
  };
  return opaque_into(schema, shape, fill);
}

}  // namespace

void define_winograd(Registry& registry) {
  using Formula = decltype(BlockMap::line);
  const auto add = [&](int64_t results, Formula filter, Formula image, Formula back) {
    const auto schema = [&](std::string_view name) {
      return fmt::format("relight::winograd_{}_{}(Tensor self) -> Tensor", name, results);
    };
    const int64_t points = results + taps - 1;
    registry.add(filter_transform(schema("filters"), {taps, taps, points, filter}));
    registry.add(block_map(schema("images"), {points, results, points, image}));
    registry.add(block_map(schema("results"), {points, points, results, back}));
  };
  add(2, filter_for_2, image_for_2, results_for_2);
  add(4, filter_for_4, image_for_4, results_for_4);
}

}  // namespace relight
