#include "runtime/ops/products/nibble_products.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "runtime/element.h"
#include "runtime/formula/targets.h"
#include "runtime/ops/products/gemm.h"
#include "runtime/shape/dims.h"
#include "runtime/support/thread_pool.h"
#include "runtime/tensor_copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/ops/products/nibble_products.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#ifndef RELIGHT_NIBBLE_BLOCK
#define RELIGHT_NIBBLE_BLOCK
namespace relight {

/// Some filters, whose levels for one term lie together, and before those for the next.
struct NibbleBlock {
  /// Each of these starts at the block's first filter.
  float* result;
  const uint8_t* levels;
  const std::byte* parameters;
  DType parameter_dtype;
  int64_t filters;
  /// Whether the second half of the filters is in the upper nibbles. Otherwise every second is.
  bool has_halves;

  const float* input;
  /// The sum of each group of the input.
  const float* input_sums;
  int64_t rows;
  int64_t all_filters;
  int64_t groups;
  int64_t group_terms;
  /// As a constant, LLVM would apply this mask to the bytes, and then widen them a second time.
  int32_t upper_nibble = 0xF0;
};

}  // namespace relight
#endif

HWY_BEFORE_NAMESPACE();
namespace relight::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// The bytes of levels that are fetched ahead of their use.
constexpr int64_t fetched_ahead = 2048;

float parameter_at(const std::byte* start, int64_t index, DType dtype) {
  if (dtype == DType::float32) return reinterpret_cast<const float*>(start)[index];
  if (dtype == DType::float16) return reinterpret_cast<const Float16*>(start)[index];
  return reinterpret_cast<const BFloat16*>(start)[index];
}

/// Multiplies `rows` rows of the input by `vectors` vectors of each term's bytes.
template <class Tag, int64_t rows, int64_t vectors>
struct NibbleTile {
  using Floats = hn::Vec<Tag>;
  using Words = hn::Rebind<int32_t, Tag>;
  using Sums = std::array<Floats, rows * vectors * 2>;
  static constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(Tag()));

  HWY_INLINE void add_term(Sums& sums, const float* input, const uint8_t* levels) const {
#pragma GCC unroll 2
    for (int64_t vector = 0; vector < vectors; ++vector) {
      const auto bytes =
          hn::PromoteTo(Words(), hn::LoadU(hn::Rebind<uint8_t, Tag>(), levels + vector * lanes));
      const Floats whole = hn::ConvertTo(Tag(), bytes);
      const Floats upper =
          hn::ConvertTo(Tag(), hn::And(bytes, hn::Set(Words(), block.upper_nibble)));
#pragma GCC unroll 2
      for (int64_t own = 0; own < rows; ++own) {
        const Floats factor = hn::Set(Tag(), input[own * block.groups * block.group_terms]);
        Floats* pair = &sums[(own * vectors + vector) * 2];
        pair[0] = hn::MulAdd(factor, whole, pair[0]);
        pair[1] = hn::MulAdd(factor, upper, pair[1]);
      }
    }
  }

  /// Sums the whole bytes and their upper nibbles, which spares a mask and a shift. One row has too
  /// few sums to hide their latency, so its odd terms have their own.
  HWY_INLINE Sums sum_group(int64_t group) const {
    Sums sums;
    sums.fill(hn::Zero(Tag()));
    Sums odd_sums = sums;
    const int64_t pitch = block.filters / 2;
    const float* input = block.input + (row * block.groups + group) * block.group_terms;
    const uint8_t* levels = block.levels + group * block.group_terms * pitch + byte;
    for (int64_t term = 0; term < block.group_terms; term += 2, levels += 2 * pitch) {
      __builtin_prefetch(levels + fetched_ahead);
      add_term(sums, input + term, levels);
      add_term(rows == 1 ? odd_sums : sums, input + term + 1, levels + pitch);
    }
    if constexpr (rows == 1) {
      for (size_t index = 0; index < sums.size(); ++index)
        sums[index] = hn::Add(sums[index], odd_sums[index]);
    }
    return sums;
  }

  /// The filter in the lower or the upper nibble of a byte.
  int64_t filter_in(int64_t place, int64_t nibble) const {
    return block.has_halves ? place + nibble * block.filters / 2 : 2 * place + nibble;
  }

  /// The scales and the zeros of the filters in one nibble of a vector's bytes.
  HWY_INLINE std::array<Floats, 2> parameters(int64_t group, int64_t place, int64_t nibble) const {
    const int64_t item = item_size(block.parameter_dtype);
    const std::byte* start =
        block.parameters + (group * block.all_filters + filter_in(place, nibble)) * 2 * item;
    // The groups' parameters lie far apart, and the next block's are right behind them.
    __builtin_prefetch(start + block.filters * 2 * item);
    if (block.has_halves && block.parameter_dtype == DType::bfloat16) {
      const auto pairs = hn::LoadU(Words(), reinterpret_cast<const int32_t*>(start));
      return {hn::BitCast(Tag(), hn::ShiftLeft<16>(pairs)),
              hn::BitCast(Tag(), hn::And(pairs, hn::Set(Words(), -65536)))};
    }
    std::array<Floats, 2> both;
    if (block.has_halves && block.parameter_dtype == DType::float32) {
      hn::LoadInterleaved2(Tag(), reinterpret_cast<const float*>(start), both[0], both[1]);
      return both;
    }
    std::array<float, 2 * lanes> numbers;
    for (int64_t index = 0; index < 2 * lanes; ++index) {
      const int64_t at = index / 2 * (block.has_halves ? 2 : 4) + index % 2;
      numbers[index] = parameter_at(start, at, block.parameter_dtype);
    }
    hn::LoadInterleaved2(Tag(), numbers.data(), both[0], both[1]);
    return both;
  }

  void multiply() const {
    Sums totals;
    totals.fill(hn::Zero(Tag()));
    for (int64_t group = 0; group < block.groups; ++group) {
      const Sums sums = sum_group(group);
#pragma GCC unroll 8
      for (int64_t index = 0; index < std::ssize(sums); ++index) {
        const auto [scales, zeros] =
            parameters(group, byte + index / 2 % vectors * lanes, index % 2);
        const Floats inputs =
            hn::Set(Tag(), block.input_sums[(row + index / 2 / vectors) * block.groups + group]);
        Floats sum = index % 2 == 0 ? hn::Sub(sums[index], sums[index + 1])
                                    : hn::Mul(sums[index], hn::Set(Tag(), 1.0F / 16));
        sum = hn::NegMulAdd(hn::Set(Tag(), 8), inputs, sum);
        totals[index] = hn::MulAdd(sum, scales, hn::MulAdd(inputs, zeros, totals[index]));
      }
    }
    for (int64_t index = 0; index < std::ssize(totals); ++index) {
      std::array<float, lanes> numbers;
      hn::StoreU(totals[index], Tag(), numbers.data());
      float* results = block.result + (row + index / 2 / vectors) * block.all_filters;
      for (int64_t lane = 0; lane < lanes; ++lane)
        results[filter_in(byte + index / 2 % vectors * lanes + lane, index % 2)] = numbers[lane];
    }
  }

  const NibbleBlock& block;
  int64_t row;
  int64_t byte;
};

/// Goes on from `byte` for as long as whole tiles fit, and gives where it ended.
template <class Tag, int64_t vectors>
int64_t multiply_bytes(const NibbleBlock& block, int64_t byte) {
  constexpr int64_t width = vectors * hn::MaxLanes(Tag());
  for (; byte + width <= block.filters / 2; byte += width) {
    int64_t row = 0;
    for (; row + 2 <= block.rows; row += 2)
      NibbleTile<Tag, 2, vectors>{block, row, byte}.multiply();
    if (row < block.rows) NibbleTile<Tag, 1, vectors>{block, row, byte}.multiply();
  }
  return byte;
}

void multiply_block(const NibbleBlock& block) {
  int64_t done = multiply_bytes<hn::CappedTag<float, 16>, 2>(block, 0);
  done = multiply_bytes<hn::CappedTag<float, 4>, 2>(block, done);
  multiply_bytes<hn::CappedTag<float, 1>, 1>(block, done);
}

}  // namespace
}  // namespace relight::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace relight {
namespace {

HWY_EXPORT(multiply_block);

/// PyTorch packs for the processor that it runs on, and its files do not say which that was. Gives
/// the filters in a whole block, and whether that has halves.
std::pair<int64_t, bool> packing_of_this_processor() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq"))
    return {64, true};
  return {32, __builtin_cpu_supports("avx2") != 0};
#else
  return {32, false};
#endif
}

}  // namespace

void multiply_nibbles(const Tensor& result, const Tensor& input, const Tensor& levels,
                      int64_t group, const Tensor& parameters) {
  if (result.numel() == 0) return;
  const Tensor numbers = contiguous(input);
  const Tensor bytes = contiguous(levels);
  const Tensor pairs = contiguous(parameters);
  const int64_t rows = input.sizes()[0];
  const int64_t terms = input.sizes()[1];
  const int64_t filters = levels.sizes()[0];
  std::vector<float> sums(input.numel() / group);
  for (const float* first = numbers.data<float>(); float& sum : sums) {
    sum = std::reduce(first, first + group);
    first += group;
  }
  const auto [whole, has_halves] = packing_of_this_processor();
  const int64_t grain = products_per_thread / 16 / (rows * terms * whole + 1) + 1;
  parallel_for(ceil_div(filters, whole), grain, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * whole; first < std::min(end * whole, filters); first += whole) {
      const int64_t count = std::min(whole, filters - first);
      HWY_DYNAMIC_DISPATCH(multiply_block)(
          {.result = result.data<float>() + first,
           .levels = bytes.data<uint8_t>() + first * terms / 2,
           .parameters = pairs.bytes() + first * 2 * item_size(pairs.dtype()),
           .parameter_dtype = pairs.dtype(),
           .filters = count,
           .has_halves = has_halves && count == whole,
           .input = numbers.data<float>(),
           .input_sums = sums.data(),
           .rows = rows,
           .all_filters = filters,
           .groups = terms / group,
           .group_terms = group});
    }
  });
}

}  // namespace relight
#endif
