// The kernels that draw random numbers. Each takes as many bits from the generator as PyTorch's CPU
// kernel does, in the same order, so that one seed gives the same numbers through a whole program.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "runtime/operator/define.h"
#include "runtime/ops/creation/factories.h"
#include "runtime/ops/random/families.h"
#include "runtime/random.h"
#include "runtime/shape/dims.h"
#include "runtime/support/error.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr auto random_layout = []<class Size>(const SizesOf<Size>& sizes,
                                              std::optional<DType> dtype) {
  const DType chosen = dtype.value_or(DType::float32);
  check(is_floating(chosen), "cannot draw random numbers of dtype {}", dtype_name(chosen));
  return contiguous_layout(chosen, sizes);
};

template <class Element>
std::span<Element> elements_of(const Tensor& dense) {
  return {dense.data<Element>(), static_cast<size_t>(dense.numel())};
}

/// `fill` gets doubles for a result of float64, and otherwise floats, which are then rounded.
template <class Fill>
void fill_reals(const Tensor& result, const Fill& fill) {
  if (result.dtype() == DType::float64) return fill(elements_of<double>(result));
  if (result.dtype() == DType::float32) return fill(elements_of<float>(result));
  const Tensor wide = Tensor::empty(DType::float32, result.sizes());
  fill(elements_of<float>(wide));
  copy_elements(result, wide);
}

template <class Real>
void draw_units(std::span<Real> numbers) {
  Generator& generator = random_generator();
  for (Real& number : numbers) {
    if constexpr (std::is_same_v<Real, float>) {
      number = generator.unit_float();
    } else {
      number = generator.unit_double();
    }
  }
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
  const double rounds_to_one = 1 - std::ldexp(0.5, -significand_bits(result.dtype()));
  fill_reals(result, [&]<class Real>(std::span<Real> numbers) {
    draw_units(numbers);
    std::ranges::replace_if(numbers, [&](Real number) { return number >= rounds_to_one; }, Real{0});
  });
};

constexpr size_t normal_block = 16;

/// The Box-Muller transform, with the radii from a block's first half and the angles from its
/// second.
template <class Real>
void units_to_normals(std::span<Real> block, Real mean, Real deviation) {
  for (size_t first = 0, second = normal_block / 2; second < normal_block; ++first, ++second) {
    const Real radius = std::sqrt(-2 * std::log(1 - block[first]));
    const Real angle = 2 * std::numbers::pi_v<Real> * block[second];
    block[first] = radius * std::cos(angle) * deviation + mean;
    block[second] = radius * std::sin(angle) * deviation + mean;
  }
}

/// `is_contiguous` tells of the tensor that the numbers are for, by which PyTorch picks its method.
constexpr auto fill_normal = [](const Tensor& result, Ignored, Ignored, double mean,
                                double deviation, bool is_contiguous) {
  fill_reals(result, [&]<class Real>(std::span<Real> numbers) {
    if (!is_contiguous || numbers.size() < normal_block) {
      for (Real& number : numbers)
        number = static_cast<Real>(random_generator().normal() * deviation + mean);
      return;
    }
    const auto draw_block = [&](std::span<Real> block) {
      draw_units(block);
      units_to_normals(block, static_cast<Real>(mean), static_cast<Real>(deviation));
    };
    const size_t rest = numbers.size() % normal_block;
    for (size_t start = 0; start < numbers.size() - rest; start += normal_block)
      draw_block(numbers.subspan(start, normal_block));
    if (rest == 0) return;
    // PyTorch draws these in vain, except for 16-bit floats.
    if (item_size(result.dtype()) > 2) draw_units(numbers.last(rest));
    draw_block(numbers.last(normal_block));
  });
};

constexpr auto integers_layout = []<class Size>(const SizesOf<Size>& sizes) {
  return contiguous_layout(DType::int64, sizes);
};

/// The nearest number that has the given number of significant bits, and the distance between such
/// numbers.
std::pair<long double, long double> rounded_with_step(long double number, int bits) {
  const int dropped_bits = number == 0 ? 0 : std::max(std::ilogb(number) + 1 - bits, 0);
  const long double step = std::ldexp(1.L, dropped_bits);
  return {std::nearbyint(number / step) * step, step};
}

/// Shrinks a range at each end where a float of this dtype would round out of it.
void keep_rounding_inside(int64_t& least, int64_t& most, DType dtype) {
  const int bits = significand_bits(dtype);
  const auto [bottom, bottom_step] = rounded_with_step(static_cast<long double>(least) + 1, bits);
  if (bottom < static_cast<long double>(least)) least = static_cast<int64_t>(bottom + bottom_step);
  const auto [top, top_step] = rounded_with_step(static_cast<long double>(most), bits);
  if (top > static_cast<long double>(most)) most = static_cast<int64_t>(top - top_step) - 1;
}

/// `dtype` is what the caller will convert them to. A large range takes 64 bits for each number,
/// unless `takes_32_bits`.
constexpr auto fill_integers = [](const Tensor& result, Ignored, int64_t least, int64_t most,
                                  DType dtype, bool takes_32_bits) {
  if (is_floating(dtype)) keep_rounding_inside(least, most, dtype);
  check(least <= most, "the range of random integers is empty");
  // This wraps to 0 for the whole range of int64.
  const uint64_t count = static_cast<uint64_t>(most) - static_cast<uint64_t>(least) + 1;
  const bool is_large = count == 0 || (count >= 1U << 28 && !takes_32_bits);
  Generator& generator = random_generator();
  for (int64_t& number : elements_of<int64_t>(result)) {
    const uint64_t bits = is_large ? generator.bits64() : generator.bits32();
    number = static_cast<int64_t>(count == 0 ? bits : bits % count + static_cast<uint64_t>(least));
  }
};

constexpr auto permutation_layout = []<class Size>(const Size& count) {
  return contiguous_layout(DType::int64, SizesOf<Size>{count});
};

/// The Fisher-Yates shuffle: inside out and with 64 bits where 32 would be too biased.
constexpr auto fill_permutation = [](const Tensor& result) {
  const std::span order = elements_of<int64_t>(result);
  std::iota(order.begin(), order.end(), int64_t{0});
  Generator& generator = random_generator();
  if (order.size() < std::numeric_limits<uint32_t>::max() / 20) {
    for (size_t next = 0; next + 1 < order.size(); ++next)
      std::swap(order[next], order[next + generator.bits32() % (order.size() - next)]);
  } else {
    for (size_t next = 0; next < order.size(); ++next)
      std::swap(order[next], order[generator.bits64() % (next + 1)]);
  }
};

/// Knuth's method, which counts the arrivals in a unit of time.
double poisson_by_counting(double rate, Generator& generator) {
  const double threshold = std::exp(-rate);
  int64_t arrivals = 0;
  double product = generator.unit_double();
  for (; product > threshold; ++arrivals) product *= generator.unit_double();
  return static_cast<double>(arrivals);
}

/// Hörmann's transformed rejection with a squeeze (PTRS, 1993), in the paper's letters.
double poisson_by_rejection(double rate, Generator& generator) {
  const double b = 0.931 + 2.53 * std::sqrt(rate);
  const double a = -0.059 + 0.02483 * b;
  const double inverse_alpha = 1.1239 + 1.1328 / (b - 3.4);
  const double squeeze = 0.9277 - 3.6224 / (b - 2);
  while (true) {
    const double u = generator.unit_double() - 0.5;
    const double v = generator.unit_double();
    const double margin = 0.5 - std::abs(u);
    const double k = std::floor((2 * a / margin + b) * u + rate + 0.43);
    if (margin >= 0.07 && v <= squeeze) return k;
    if (k < 0 || (margin < 0.013 && v > margin)) continue;
    int sign = 0;
    const double log_probability = k * std::log(rate) - rate - lgamma_r(k + 1, &sign);
    if (std::log(v * inverse_alpha / (a / (margin * margin) + b)) <= log_probability) return k;
  }
}

constexpr auto poisson_layout = []<class Size>(const LayoutOf<Size>& rates) {
  return random_layout(rates.sizes, rates.dtype);
};

constexpr auto fill_poisson = [](const Tensor& result, const Tensor& self) {
  const Tensor numbers = Tensor::empty(DType::float64, self.sizes());
  copy_elements(numbers, self);
  for (double& number : elements_of<double>(numbers)) {
    const double rate = number;
    check(rate >= 0 && rate < 0x1p62, "invalid Poisson rate {}", rate);
    if (rate == 0) continue;
    number = (rate < 10 ? poisson_by_counting : poisson_by_rejection)(rate, random_generator());
  }
  copy_elements(result, numbers);
};

constexpr auto choices_layout = []<class Size>(const LayoutOf<Size>& weights, const Size& count) {
  SizesOf<Size> sizes = weights.sizes;
  sizes[existing_dim(-1, weights.rank())] = count;
  return contiguous_layout(DType::int64, std::move(sizes));
};

/// Overwrites the weights with their cumulative shares.
template <class Real>
void choose(std::span<int64_t> choices, std::span<Real> weights) {
  std::partial_sum(weights.begin(), weights.end(), weights.begin());
  const Real total = weights.back();
  for (Real& share : weights) share /= total;
  for (int64_t& choice : choices) {
    const double drawn = random_generator().unit_double();
    choice = std::partition_point(weights.begin(), weights.end() - 1,
                                  [&](Real share) { return share < drawn; }) -
             weights.begin();
  }
}

/// Positions in each row of weights, with replacement. The caller has checked the weights.
constexpr auto fill_choices = [](const Tensor& result, const Tensor& self, int64_t count) {
  if (result.numel() == 0) return;
  const int64_t length = self.sizes().back();
  check(length > 0, "there is no category to choose");
  const bool is_double = self.dtype() == DType::float64;
  const Tensor weights = Tensor::empty(is_double ? DType::float64 : DType::float32, self.sizes());
  copy_elements(weights, self);
  fill_reals(weights, [&]<class Real>(std::span<Real> rows) {
    for (int64_t row = 0; row < result.numel() / count; ++row) {
      choose(elements_of<int64_t>(result).subspan(row * count, count),
             rows.subspan(row * length, length));
    }
  });
};

}  // namespace

void define_draws(Registry& registry) {
  constexpr Traits draws = {.has_side_effects = true};
  constexpr Traits draws_or_fails = {.has_side_effects = true, .checks_elements = true};
  registry.add(opaque(
      "aten::manual_seed(int seed) -> ()", [](int64_t seed) { seed_random_generator(seed); },
      draws));
  registry.add(
      opaque_into(factory_schema("aten::rand(SymInt[] size"), random_layout, fill_uniform, draws));
  registry.add(
      opaque_into("relight::random_normals(int[] size, ScalarType? dtype, float mean, float std, "
                  "bool is_contiguous) -> Tensor",
                  random_layout, fill_normal, draws));
  registry.add(
      opaque_into("relight::random_integers(int[] size, int least, int most, ScalarType dtype, "
                  "bool takes_32_bits=False) -> Tensor",
                  integers_layout, fill_integers, draws_or_fails));
  registry.add(opaque_into("relight::random_permutation(int count) -> Tensor", permutation_layout,
                           fill_permutation, draws));
  registry.add(opaque_into("aten::poisson(Tensor self, Generator? generator=None) -> Tensor",
                           poisson_layout, fill_poisson, draws_or_fails));
  registry.add(opaque_into("relight::random_choices(Tensor weights, int count) -> Tensor",
                           choices_layout, fill_choices, draws_or_fails));
}

}  // namespace relight
