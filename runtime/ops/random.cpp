// The kernels that draw random numbers. The distributions are PyTorch's, but the streams are not.

#include "runtime/random.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "runtime/error.h"
#include "runtime/operator/define.h"
#include "runtime/ops/dims.h"
#include "runtime/ops/factories.h"
#include "runtime/ops/families.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr auto random_layout = []<class Size>(const SizesOf<Size>& sizes,
                                              std::optional<DType> dtype) {
  const DType chosen = dtype.value_or(DType::float32);
  check(is_floating(chosen), "cannot draw random numbers of dtype {}", dtype_name(chosen));
  return contiguous_layout(chosen, sizes);
};

template <class Draw>
void fill_with_draws(const Tensor& result, Draw draw) {
  const Tensor draws = Tensor::empty(DType::float64, result.sizes());
  for (double& element : std::span(draws.data<double>(), draws.numel()))
    element = draw(random_generator());
  copy_elements(result, draws);
}

int significand_bits(DType dtype) {
  switch (dtype) {
    case DType::bfloat16:
      return 8;
    case DType::float16:
      return 11;
    case DType::float32:
      return 24;
    default:
      return 53;
  }
}

constexpr auto fill_uniform = [](const Tensor& result) {
  // No more bits than the dtype holds, so that nothing rounds up to 1.
  const int bits = significand_bits(result.dtype());
  fill_with_draws(result, [bits](std::mt19937_64& engine) {
    return std::ldexp(static_cast<double>(engine() >> (64 - bits)), -bits);
  });
};

constexpr auto fill_normal = [](const Tensor& result) {
  fill_with_draws(result, std::normal_distribution<double>());
};

constexpr auto integers_layout = []<class Size>(const SizesOf<Size>& sizes) {
  return contiguous_layout(DType::int64, sizes);
};

constexpr auto fill_integers = [](const Tensor& result, Ignored, int64_t least, int64_t most) {
  check(least <= most, "the range of random integers is empty");
  std::uniform_int_distribution<int64_t> draw(least, most);
  std::generate_n(result.data<int64_t>(), result.numel(), [&] { return draw(random_generator()); });
};

constexpr auto poisson_layout = []<class Size>(const LayoutOf<Size>& rates) {
  return random_layout(rates.sizes, rates.dtype);
};

constexpr auto fill_poisson = [](const Tensor& result, const Tensor& self) {
  const Tensor rates = contiguous(converted(self, DType::float64));
  fill_with_draws(result, [next = rates.data<double>()](std::mt19937_64& engine) mutable {
    const double rate = *next++;
    check(rate >= 0 && rate < 0x1p62, "invalid Poisson rate {}", rate);
    return rate == 0 ? 0 : static_cast<double>(std::poisson_distribution<int64_t>(rate)(engine));
  });
};

constexpr auto choices_layout = []<class Size>(const LayoutOf<Size>& weights, const Size& count) {
  SizesOf<Size> sizes = weights.sizes;
  sizes[existing_dim(-1, weights.rank())] = count;
  return contiguous_layout(DType::int64, std::move(sizes));
};

/// Positions in each row of weights, with replacement. The caller has checked the weights.
constexpr auto fill_choices = [](const Tensor& result, const Tensor& self, int64_t count) {
  const Tensor weights = contiguous(converted(self, DType::float64));
  const double* row = weights.data<double>();
  const int64_t length = weights.sizes().back();
  for (int64_t first = 0; first < result.numel(); first += count, row += length) {
    std::discrete_distribution<int64_t> draw(row, row + length);
    std::generate_n(result.data<int64_t>() + first, count,
                    [&] { return draw(random_generator()); });
  }
};

}  // namespace

void define_random(Registry& registry) {
  constexpr Traits draws = {.has_side_effects = true};
  constexpr Traits draws_or_fails = {.has_side_effects = true, .checks_elements = true};
  registry.add(opaque(
      "aten::manual_seed(int seed) -> ()", [](int64_t seed) { random_generator().seed(seed); },
      draws));
  registry.add(
      opaque_into(factory_schema("aten::rand(SymInt[] size"), random_layout, fill_uniform, draws));
  registry.add(
      opaque_into(factory_schema("aten::randn(SymInt[] size"), random_layout, fill_normal, draws));
  registry.add(opaque_into("relight::random_integers(int[] size, int least, int most) -> Tensor",
                           integers_layout, fill_integers, draws_or_fails));
  registry.add(opaque_into("aten::poisson(Tensor self, Generator? generator=None) -> Tensor",
                           poisson_layout, fill_poisson, draws_or_fails));
  registry.add(opaque_into("relight::random_choices(Tensor weights, int count) -> Tensor",
                           choices_layout, fill_choices, draws));
}

}  // namespace relight
