#include "runtime/formula/elementary_loops.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <stdexcept>

#include "runtime/formula/math_library.h"
#include "runtime/formula/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/formula/elementary_loops.cpp"
#include <type_traits>

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace relight::HWY_NAMESPACE {
namespace {

#include "runtime/formula/elementary.h"

namespace simd = hwy::HWY_NAMESPACE;

template <class Element>
struct VectorOps {
  using Real = Element;
  using Floats = simd::ScalableTag<Real>;
  using Ints = simd::RebindToSigned<Floats>;
  static constexpr int64_t lanes = simd::MaxLanes(Floats());

  using Float = simd::Vec<Floats>;
  using Mask = simd::Mask<Floats>;

  /// Highway's own integers compare to a mask of another type.
  struct Int {
    simd::Vec<Ints> vector;

    Int operator+(Int other) const { return {vector + other.vector}; }
    Int operator-(Int other) const { return {vector - other.vector}; }
    Int operator&(Int other) const { return {vector & other.vector}; }
    Int operator^(Int other) const { return {vector ^ other.vector}; }
    Mask operator==(Int other) const { return simd::RebindMask(Floats(), vector == other.vector); }
  };

  static Float constant(Real value) { return simd::Set(Floats(), value); }
  static Int integer(int64_t value) {
    return {simd::Set(Ints(), static_cast<simd::TFromD<Ints>>(value))};
  }
  static Int bits(Float x) { return {simd::BitCast(Ints(), x)}; }
  static Float from_bits(Int x) { return simd::BitCast(Floats(), x.vector); }
  static Float to_float(Int x) { return simd::ConvertTo(Floats(), x.vector); }
  static Float select(Mask mask, Float a, Float b) { return simd::IfThenElse(mask, a, b); }
  static Int shift_left(Int x, int count) { return {simd::ShiftLeftSame(x.vector, count)}; }
  static Int shift_right(Int x, int count) { return {simd::ShiftRightSame(x.vector, count)}; }
  static bool fuses() { return HWY_NATIVE_FMA != 0; }
  static Float multiply_add(Float a, Float b, Float c) {
    return fuses() ? simd::MulAdd(a, b, c) : a * b + c;
  }

  static Float patch(Float result, Mask mask, Primitive primitive, Float x) {
    if (simd::AllFalse(Floats(), mask)) [[likely]] {
      return result;
    }
    float elements[lanes];
    simd::StoreU(x, Floats(), elements);
    apply_in_float64(primitive, elements);
    return select(mask, simd::LoadU(Floats(), elements), result);
  }

  [[gnu::noinline]] static void apply_in_float64(Primitive primitive, float (&elements)[lanes]) {
    const auto function =
        reinterpret_cast<double (*)(double)>(library_function(primitive, DType::float64)->address);
    for (float& element : elements) element = static_cast<float>(function(element));
  }
};

template <class Real, auto function>
void vector_loop(void* result, const void* a, const void*, const void*, int64_t count,
                 BlockLoop::Function) {
  using Ops = VectorOps<Real>;
  constexpr int64_t lanes = Ops::lanes;
  constexpr typename Ops::Floats floats;
  const auto* from = static_cast<const Real*>(a);
  auto* to = static_cast<Real*>(result);
  if (count < lanes) {
    Real padded[lanes] = {};
    Real padded_result[lanes];
    std::copy_n(from, count, padded);
    vector_loop<Real, function>(padded_result, padded, nullptr, nullptr, lanes, nullptr);
    std::copy_n(padded_result, count, to);
    return;
  }
  for (int64_t next = 0; next < count; next += lanes) {
    // The last vector may overlap the one before it.
    const int64_t i = std::min(next, count - lanes);
    simd::StoreU((Elementary<Ops>().*function)(simd::LoadU(floats, from + i)), floats, to + i);
  }
}

template <class Real>
BlockLoop::Body body_in(Primitive primitive) {
  using Functions = Elementary<VectorOps<Real>>;
  if (primitive == Primitive::exp) return vector_loop<Real, &Functions::exp>;
  if (primitive == Primitive::expm1) return vector_loop<Real, &Functions::expm1>;
  if (primitive == Primitive::log) return vector_loop<Real, &Functions::log>;
  if (primitive == Primitive::tanh) return vector_loop<Real, &Functions::tanh>;
  if constexpr (std::is_same_v<Real, float>) {
    if (primitive == Primitive::erf) return vector_loop<Real, &Functions::erf>;
    if (primitive == Primitive::sin) return vector_loop<Real, &Functions::sin>;
    if (primitive == Primitive::cos) return vector_loop<Real, &Functions::cos>;
  }
  throw std::logic_error("not an elementary primitive");
}

BlockLoop::Body elementary_body(Primitive primitive, DType dtype) {
  return dtype == DType::float32 ? body_in<float>(primitive) : body_in<double>(primitive);
}

bool target_fuses() { return VectorOps<float>::fuses(); }

}  // namespace
}  // namespace relight::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace relight {
namespace {

HWY_EXPORT(elementary_body);
HWY_EXPORT(target_fuses);

}  // namespace

BlockLoop elementary_loop(Primitive primitive, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(elementary_body)(primitive, dtype);
}

bool uses_fused_multiply_add() { return HWY_DYNAMIC_DISPATCH(target_fuses)(); }

}  // namespace relight
#endif
