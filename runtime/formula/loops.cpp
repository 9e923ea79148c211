#include "runtime/formula/loops.h"

#include <cmath>
#include <cstddef>
#include <limits>
#include <stdexcept>
#include <type_traits>

#include "runtime/element.h"
#include "runtime/formula/elementary_loops.h"
#include "runtime/formula/math_library.h"
#include "runtime/formula/targets.h"
#include "runtime/tensor_walk.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/formula/loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace relight::HWY_NAMESPACE {
namespace {

// These are plain loops, which the C++ compiler vectorizes for each target. They hold a bool as a
// `uint8_t`, and where signs don't matter, one loop serves all dtypes of a size.

using Body = BlockLoop::Body;

template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

template <class T, class Operation>
void unary_loop(void* __restrict result, const void* a, const void*, const void*, int64_t count,
                BlockLoop::Function) {
  using Result = Stored<std::invoke_result_t<Operation, T>>;
  for (int64_t i = 0; i < count; ++i) {
    static_cast<Result*>(result)[i] = Operation()(static_cast<const T*>(a)[i]);
  }
}

template <class T, class Operation>
void binary_loop(void* __restrict result, const void* a, const void* b, const void*, int64_t count,
                 BlockLoop::Function) {
  using Result = Stored<std::invoke_result_t<Operation, T, T>>;
  for (int64_t i = 0; i < count; ++i) {
    static_cast<Result*>(result)[i] =
        Operation()(static_cast<const T*>(a)[i], static_cast<const T*>(b)[i]);
  }
}

template <class T>
void select_loop(void* __restrict result, const void* a, const void* b, const void* c,
                 int64_t count, BlockLoop::Function) {
  for (int64_t i = 0; i < count; ++i) {
    const T if_true = static_cast<const T*>(b)[i];
    const T if_false = static_cast<const T*>(c)[i];
    static_cast<T*>(result)[i] = static_cast<const uint8_t*>(a)[i] != 0 ? if_true : if_false;
  }
}

template <class T>
void repeat_loop(void* __restrict result, const void* a, const void*, const void*, int64_t count,
                 BlockLoop::Function) {
  const T element = *static_cast<const T*>(a);
  for (int64_t i = 0; i < count; ++i) static_cast<T*>(result)[i] = element;
}

template <class T, class Operation>
void folding_loop(void* result, const void* a, const void*, const void*, int64_t count,
                  BlockLoop::Function) {
  constexpr int64_t width = 64 / sizeof(T);
  const Operation combine;
  const T* elements = static_cast<const T*>(a);
  T total = elements[0];
  int64_t done = 1;
  if (count >= width) {
    // Independent lanes, which the compiler may keep in vectors without reassociating anything.
    T lanes[width];
    for (int64_t lane = 0; lane < width; ++lane) lanes[lane] = elements[lane];
    for (done = width; done + width <= count; done += width) {
#pragma GCC unroll 64
      for (int64_t lane = 0; lane < width; ++lane) {
        lanes[lane] = combine(lanes[lane], elements[done + lane]);
      }
    }
#pragma GCC unroll 6
    for (int64_t half = width / 2; half > 0; half /= 2) {
      for (int64_t lane = 0; lane < half; ++lane) {
        lanes[lane] = combine(lanes[lane], lanes[half + lane]);
      }
    }
    total = lanes[0];
  }
  for (; done < count; ++done) total = combine(total, elements[done]);
  *static_cast<T*>(result) = total;
}

struct Sum {
  template <class T>
  T operator()(T a, T b) const {
    return a + b;
  }
};

struct Least {
  template <class T>
  T operator()(T a, T b) const {
    return std::isnan(a) ? a : (a < b ? a : b);
  }
};

struct Greatest {
  template <class T>
  T operator()(T a, T b) const {
    return std::isnan(a) ? a : (a > b ? a : b);
  }
};

template <class T, class Operation>
Body loop_of(Operation) {
  if constexpr (std::is_invocable_v<Operation, T>) {
    return unary_loop<T, Operation>;
  } else {
    return binary_loop<T, Operation>;
  }
}

template <class T>
constexpr bool is_16_bit_float = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <class From, class To>
Body cast_loop() {
  if constexpr (is_16_bit_float<From> || is_16_bit_float<To>) {
    if constexpr (std::is_same_v<From, float> || std::is_same_v<To, float>) {
      return loop_of<From>([](From a) { return static_cast<To>(a); });
    }
  } else if constexpr (std::is_same_v<To, bool>) {
    return loop_of<From>([](From a) { return a != 0; });
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if constexpr (sizeof(To) >= 4) {
      return loop_of<From>([](From a) {
        constexpr auto least = static_cast<From>(std::numeric_limits<To>::min());
        return static_cast<To>(std::abs(a) < -least ? a : least);
      });
    }
  } else {
    return loop_of<From>([](From a) { return static_cast<To>(a); });
  }
  return nullptr;
}

/// The loops for floats and unsigned integers.
template <class T>
Body signless_loop(Primitive primitive) {
  // C++ would multiply short integers as `int`, which may overflow.
  using Wide = std::common_type_t<T, unsigned>;
  switch (primitive) {
    case Primitive::add:
      return loop_of<T>(Sum());
    case Primitive::subtract:
      return loop_of<T>([](T a, T b) -> T { return a - b; });
    case Primitive::multiply:
      return loop_of<T>([](Wide a, Wide b) -> T { return a * b; });
    case Primitive::negate:
      return loop_of<T>([](T a) -> T { return -a; });
    case Primitive::equal:
      return loop_of<T>([](T a, T b) { return a == b; });
    case Primitive::not_equal:
      return loop_of<T>([](T a, T b) { return a != b; });
    default:
      return nullptr;
  }
}

template <class T>
Body bits_loop(Primitive primitive) {
  switch (primitive) {
    case Primitive::bit_and:
      return loop_of<T>([](T a, T b) -> T { return a & b; });
    case Primitive::bit_or:
      return loop_of<T>([](T a, T b) -> T { return a | b; });
    case Primitive::bit_xor:
      return loop_of<T>([](T a, T b) -> T { return a ^ b; });
    case Primitive::shift_left:
      return loop_of<T>([](T a, T b) -> T { return b < 8 * sizeof(T) ? a << b : 0; });
    default:
      return signless_loop<T>(primitive);
  }
}

template <class T>
Body integer_loop(Primitive primitive) {
  using Bits = std::make_unsigned_t<T>;
  switch (primitive) {
    case Primitive::divide:
      return loop_of<T>([](T a, T b) -> T {
        if (std::is_signed_v<T> && b == static_cast<T>(-1)) return -static_cast<Bits>(a);
        return b == 0 ? 0 : a / b;
      });
    case Primitive::remainder:
      return loop_of<T>([](T a, T b) -> T {
        return b == 0 || (std::is_signed_v<T> && b == static_cast<T>(-1)) ? 0 : a % b;
      });
    case Primitive::absolute:
      return loop_of<T>([](T a) -> T { return a < 0 ? -static_cast<Bits>(a) : a; });
    case Primitive::shift_right:
      return loop_of<T>([](T a, T b) -> T {
        return static_cast<Bits>(b) < 8 * sizeof(T) ? a >> b : (a < 0 ? -1 : 0);
      });
    default:
      return bits_loop<Bits>(primitive);
  }
}

template <class T>
Body float_loop(Primitive primitive) {
  switch (primitive) {
    case Primitive::divide:
      return loop_of<T>([](T a, T b) { return a / b; });
    case Primitive::absolute:
      return loop_of<T>([](T a) { return std::abs(a); });
    case Primitive::sqrt:
      return loop_of<T>([](T a) { return std::sqrt(a); });
    case Primitive::floor:
      return loop_of<T>([](T a) { return std::floor(a); });
    case Primitive::ceil:
      return loop_of<T>([](T a) { return std::ceil(a); });
    case Primitive::truncate:
      return loop_of<T>([](T a) { return std::trunc(a); });
    case Primitive::round:
      return loop_of<T>([](T a) { return std::nearbyint(a); });
    case Primitive::copy_sign:
      return loop_of<T>([](T a, T b) { return std::copysign(a, b); });
    default:
      return signless_loop<T>(primitive);
  }
}

template <class T>
Body number_loop(Primitive primitive) {
  switch (primitive) {
    case Primitive::minimum:
      return loop_of<T>(Least());
    case Primitive::maximum:
      return loop_of<T>(Greatest());
    case Primitive::less:
      return loop_of<T>([](T a, T b) { return a < b; });
    case Primitive::less_equal:
      return loop_of<T>([](T a, T b) { return a <= b; });
    default:
      if constexpr (std::is_floating_point_v<T>) {
        return float_loop<T>(primitive);
      } else {
        return integer_loop<T>(primitive);
      }
  }
}

Body inline_body(Primitive primitive, DType operand, DType result) {
  if (primitive == Primitive::select) {
    return visit_item_size(result, []<class T>() -> Body { return select_loop<T>; });
  }
  return visit_dtype(operand, [&]<class T>() -> Body {
    if (primitive == Primitive::cast) {
      return visit_dtype(result, []<class To>() { return cast_loop<Stored<T>, To>(); });
    }
    if constexpr (is_16_bit_float<T>) {
      return nullptr;
    } else {
      return number_loop<Stored<T>>(primitive);
    }
  });
}

template <class T, class Signless = T>
Body fold_of(Primitive primitive) {
  switch (primitive) {
    case Primitive::add:
      return folding_loop<Signless, Sum>;
    case Primitive::minimum:
      return folding_loop<T, Least>;
    case Primitive::maximum:
      return folding_loop<T, Greatest>;
    default:
      return nullptr;
  }
}

Body fold_body(Primitive primitive, DType dtype) {
  switch (dtype) {
    case DType::uint8:
      return fold_of<uint8_t>(primitive);
    case DType::int64:
      return fold_of<int64_t, uint64_t>(primitive);
    case DType::float32:
      return fold_of<float>(primitive);
    case DType::float64:
      return fold_of<double>(primitive);
    default:
      return nullptr;
  }
}

Body fill_body(DType dtype) {
  return visit_item_size(dtype, []<class T>() -> Body { return repeat_loop<T>; });
}

Body copy_body(DType dtype) {
  return visit_item_size(dtype, []<class T>() { return cast_loop<T, T>(); });
}

}  // namespace
}  // namespace relight::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace relight {
namespace {

HWY_EXPORT(inline_body);
HWY_EXPORT(fold_body);
HWY_EXPORT(fill_body);
HWY_EXPORT(copy_body);

template <class T>
void unary_library_loop(void* result, const void* a, const void*, const void*, int64_t count,
                        BlockLoop::Function function) {
  for (int64_t i = 0; i < count; ++i) {
    static_cast<T*>(result)[i] = reinterpret_cast<T (*)(T)>(function)(static_cast<const T*>(a)[i]);
  }
}

template <class T>
void binary_library_loop(void* result, const void* a, const void* b, const void*, int64_t count,
                         BlockLoop::Function function) {
  for (int64_t i = 0; i < count; ++i) {
    static_cast<T*>(result)[i] = reinterpret_cast<T (*)(T, T)>(function)(
        static_cast<const T*>(a)[i], static_cast<const T*>(b)[i]);
  }
}

template <class T>
BlockLoop::Body library_body(Primitive primitive) {
  return info(primitive).arity == 1 ? unary_library_loop<T> : binary_library_loop<T>;
}

}  // namespace

BlockLoop primitive_loop(Primitive primitive, DType operand, DType result) {
  if (const auto function = library_function(primitive, result)) {
    const auto body = result == DType::float32 ? library_body<float> : library_body<double>;
    return {body(primitive), function->address};
  }
  if (info(primitive).kind == PrimitiveKind::elementary) return elementary_loop(primitive, result);
  if (const auto body = HWY_DYNAMIC_DISPATCH(inline_body)(primitive, operand, result)) return body;
  throw std::logic_error("no loop for " + std::string(info(primitive).name));
}

std::optional<BlockLoop> fold_loop(Primitive primitive, DType dtype) {
  if (const auto body = HWY_DYNAMIC_DISPATCH(fold_body)(primitive, dtype)) return body;
  return std::nullopt;
}

BlockLoop copy_loop(DType dtype) { return HWY_DYNAMIC_DISPATCH(copy_body)(dtype); }

BlockLoop fill_loop(DType dtype) { return HWY_DYNAMIC_DISPATCH(fill_body)(dtype); }

}  // namespace relight
#endif
