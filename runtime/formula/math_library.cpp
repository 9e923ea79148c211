#include "runtime/formula/math_library.h"

#include <cmath>

namespace relight {
namespace {

template <class Narrow, class Wide>
struct Function {
  Primitive primitive;
  Narrow* narrow;
  Wide* wide;

  LibraryFunction in(DType dtype) const {
    const std::string name(info(primitive).name);
    if (dtype == DType::float32) return {name + "f", reinterpret_cast<void (*)()>(narrow)};
    return {name, reinterpret_cast<void (*)()>(wide)};
  }
};

const Function<float(float), double(double)> unary_functions[] = {
    {Primitive::erf, ::erff, ::erf},       {Primitive::sin, ::sinf, ::sin},
    {Primitive::cos, ::cosf, ::cos},       {Primitive::exp2, ::exp2f, ::exp2},
    {Primitive::log2, ::log2f, ::log2},    {Primitive::log10, ::log10f, ::log10},
    {Primitive::log1p, ::log1pf, ::log1p}, {Primitive::tan, ::tanf, ::tan},
    {Primitive::asin, ::asinf, ::asin},    {Primitive::acos, ::acosf, ::acos},
    {Primitive::atan, ::atanf, ::atan},    {Primitive::sinh, ::sinhf, ::sinh},
    {Primitive::cosh, ::coshf, ::cosh},    {Primitive::asinh, ::asinhf, ::asinh},
    {Primitive::acosh, ::acoshf, ::acosh}, {Primitive::atanh, ::atanhf, ::atanh},
    {Primitive::erfc, ::erfcf, ::erfc},
};

const Function<float(float, float), double(double, double)> binary_functions[] = {
    {Primitive::pow, ::powf, ::pow},
    {Primitive::atan2, ::atan2f, ::atan2},
    {Primitive::fmod, ::fmodf, ::fmod},
    {Primitive::hypot, ::hypotf, ::hypot},
    {Primitive::nextafter, ::nextafterf, ::nextafter},
};

}  // namespace

std::optional<LibraryFunction> library_function(Primitive primitive, DType dtype) {
  if (info(primitive).kind == PrimitiveKind::elementary && dtype == DType::float32) {
    return std::nullopt;
  }
  for (const auto& function : unary_functions) {
    if (function.primitive == primitive) return function.in(dtype);
  }
  for (const auto& function : binary_functions) {
    if (function.primitive == primitive) return function.in(dtype);
  }
  return std::nullopt;
}

std::vector<LibraryFunction> library_functions() {
  std::vector<LibraryFunction> all;
  for (const DType dtype : {DType::float32, DType::float64}) {
    for (const auto& function : unary_functions) all.push_back(function.in(dtype));
    for (const auto& function : binary_functions) all.push_back(function.in(dtype));
  }
  return all;
}

}  // namespace relight
