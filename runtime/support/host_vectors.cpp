#include "runtime/support/host_vectors.h"

#include <algorithm>

#include "runtime/formula/targets.h"
#include "runtime/system/system.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/support/host_vectors.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace relight::HWY_NAMESPACE {
namespace {

/// Where Highway falls back on scalars, generated code still has the baseline's 16 bytes.
int vector_bytes() { return HWY_MAX(16, HWY_LANES(uint8_t)); }

float spin(int64_t count, float factor) {
  namespace simd = hwy::HWY_NAMESPACE;
  // So many independent sums hide the latency of each.
  constexpr int chains = 12;
  constexpr simd::ScalableTag<float> floats;
  const auto factors = simd::Set(floats, factor);
  simd::Vec<decltype(floats)> sums[chains];
  for (int chain = 0; chain < chains; ++chain)
    sums[chain] = simd::Set(floats, static_cast<float>(chain));
  for (int64_t done = 0; done < count; done += chains * static_cast<int64_t>(simd::Lanes(floats))) {
#pragma GCC unroll 12
    for (auto& sum : sums) sum = simd::MulAdd(sum, factors, factors);
  }
  float total = 0;
  for (const auto sum : sums) total += simd::GetLane(simd::SumOfLanes(floats, sum));
  return total;
}

}  // namespace
}  // namespace relight::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace relight {
namespace {

HWY_EXPORT(vector_bytes);
HWY_EXPORT(spin);

}  // namespace

int host_vector_bytes() { return HWY_DYNAMIC_DISPATCH(vector_bytes)(); }

ByteProducts host_byte_products() {
  const std::vector<std::string_view> features = os::processor_features();
  const auto has = [&](std::string_view name) { return std::ranges::count(features, name) > 0; };
  if (has("dotprod")) return ByteProducts::both_signed;
  if (host_vector_bytes() < 32) return ByteProducts::none;
  const bool has_vnni = has("avx512vnni") || (host_vector_bytes() == 32 && has("avxvnni"));
  return has_vnni ? ByteProducts::exact : ByteProducts::saturating;
}

void spin_multiply_adds(int64_t count) { HWY_DYNAMIC_DISPATCH(spin)(count, 0.5F); }

int host_vector_registers() { return HWY_ARCH_X86 && host_vector_bytes() < 64 ? 16 : 32; }

}  // namespace relight
#endif
