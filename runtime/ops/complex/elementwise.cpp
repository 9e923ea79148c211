// Pointwise operators on complex numbers. They compute in double precision, and round once.

#include <cmath>
#include <complex>
#include <vector>

#include "runtime/complex.h"
#include "runtime/operator/dtype_gate.h"
#include "runtime/ops/complex/families.h"
#include "runtime/support/error.h"
#include "runtime/tensor_copy.h"
#include "runtime/tensor_walk.h"

namespace relight {
namespace {

using Complex = std::complex<double>;
/// A unary function is given its operand twice.
using Function = Complex (*)(Complex, Complex);

/// What is kept of a function's value.
enum class Yield : uint8_t { complex, real, flag };

struct Definition {
  std::vector<std::string_view> names;
  Function function;
  Yield yield = Yield::complex;
};

template <class Part>
void fill(const Tensor& result, const Tensor& a, const Tensor& b, Function function) {
  using Element = std::complex<Part>;
  const Sizes a_strides = broadcast_layout(a.layout(), result.sizes()).strides;
  const Sizes b_strides = broadcast_layout(b.layout(), result.sizes()).strides;
  auto* to = result.data<Element>();
  const auto* first = a.data<Element>();
  const auto* second = b.data<Element>();
  for_each_element<3>(
      result.sizes(), {&result.strides(), &a_strides, &b_strides},
      [&](const Offsets<3>& at) { to[at[0]] = Element(function(first[at[1]], second[at[2]])); });
}

DType promoted_dtype(const Value& a, const Value& b) {
  ResultType promoted;
  for (const Value* operand : {&a, &b}) {
    if (operand->is_tensor()) {
      const Tensor& tensor = operand->as_tensor();
      promoted.add(tensor.dtype(), tensor.rank() == 0 ? Strength::zero_dim : Strength::dimensioned);
    } else {
      promoted.add(operand->number_dtype(), Strength::number);
    }
  }
  return promoted.get();
}

Tensor evaluate(const Value& a, const Value& b, Function function, Yield yield) {
  const DType dtype = promoted_dtype(a, b);
  const Tensor first = a.is_tensor() ? a.as_tensor() : number_tensor(a);
  const Tensor second = b.is_tensor() ? b.as_tensor() : number_tensor(b);
  const std::array layouts = {&first.layout(), &second.layout()};
  Tensor result = Tensor::empty(pointwise_layout<int64_t>(dtype, layouts));
  const auto fill_result = dtype == DType::complex64 ? fill<float> : fill<double>;
  fill_result(result, converted(first, dtype), converted(second, dtype), function);
  if (yield == Yield::complex) return result;
  const Tensor real = real_part(result);
  return yield == Yield::real ? clone(real) : converted(real, DType::boolean);
}

/// Spares most numbers the slow scaling of `hypot`.
double magnitude(Complex z) {
  const double square = z.real() * z.real() + z.imag() * z.imag();
  return std::isnormal(square) ? std::sqrt(square) : std::abs(z);
}

Complex absolute(Complex z, Complex /*again*/) { return magnitude(z); }

Complex power(Complex base, Complex exponent) {
  if (exponent == 0.) return 1;
  if (exponent == 1.) return base;
  return exponent == 2. ? base * base : std::pow(base, exponent);
}

Complex flag(bool is_set) { return is_set ? 1 : 0; }

std::vector<Definition> binary_definitions() {
  return {
      {{"mul", "multiply"}, [](Complex a, Complex b) { return a * b; }},
      {{"div", "divide", "true_divide"}, [](Complex a, Complex b) { return a / b; }},
      {{"pow", "pow_square", "pow_cube", "pow_reciprocal", "pow_reciprocal_square", "pow_general"},
       power},
      {{"eq"}, [](Complex a, Complex b) { return flag(a == b); }, Yield::flag},
      {{"ne", "not_equal"}, [](Complex a, Complex b) { return flag(a != b); }, Yield::flag},
  };
}

std::vector<Definition> unary_definitions() {
  return {
      {{"abs", "absolute"}, absolute, Yield::real},
      {{"sgn"}, [](Complex z, Complex) { return z == 0. ? z : z / magnitude(z); }},
      {{"reciprocal"}, [](Complex z, Complex) { return 1. / z; }},
      {{"sqrt"}, [](Complex z, Complex) { return std::sqrt(z); }},
      {{"rsqrt"}, [](Complex z, Complex) { return 1. / std::sqrt(z); }},
      {{"exp"}, [](Complex z, Complex) { return std::exp(z); }},
      {{"log"}, [](Complex z, Complex) { return std::log(z); }},
      {{"log10"}, [](Complex z, Complex) { return std::log10(z); }},
      {{"sin"}, [](Complex z, Complex) { return std::sin(z); }},
      {{"cos"}, [](Complex z, Complex) { return std::cos(z); }},
      {{"tan"}, [](Complex z, Complex) { return std::tan(z); }},
      {{"sinh"}, [](Complex z, Complex) { return std::sinh(z); }},
      {{"cosh"}, [](Complex z, Complex) { return std::cosh(z); }},
      {{"tanh"}, [](Complex z, Complex) { return std::tanh(z); }},
      {{"sigmoid"}, [](Complex z, Complex) { return 1. / (1. + std::exp(-z)); }},
      {{"isreal"}, [](Complex z, Complex) { return flag(z.imag() == 0); }, Yield::flag},
      {{"isnan"},
       [](Complex z, Complex) { return flag(std::isnan(z.real()) || std::isnan(z.imag())); },
       Yield::flag},
      {{"isinf"},
       [](Complex z, Complex) { return flag(std::isinf(z.real()) || std::isinf(z.imag())); },
       Yield::flag},
      {{"isfinite"},
       [](Complex z, Complex) { return flag(std::isfinite(z.real()) && std::isfinite(z.imag())); },
       Yield::flag},
  };
}

/// Extends the pointwise overloads that take `arity` arguments.
void extend(Registry& registry, const Definition& definition, size_t arity) {
  const auto kernel = [function = definition.function, yield = definition.yield](Arguments all) {
    return Value(evaluate(all[0], all[all.size() - 1], function, yield));
  };
  for (const std::string_view name : definition.names) {
    const std::string_view space = name.starts_with("pow_") ? "relight" : "aten";
    for (const Operator* op : registry.overloads(fmt::format("{}::{}", space, name))) {
      if (op->form == Form::pointwise && op->schema.arguments.size() == arity) {
        registry.extend_to_complex(op->schema.qualified_name(), kernel);
      }
    }
  }
}

/// A norm is that of the magnitudes.
void extend_norms(Registry& registry) {
  for (const std::string_view order : {"zero", "one", "two", "greatest", "least", "general"}) {
    const Operator& norm = registry.get(fmt::format("relight::norm_{}", order));
    registry.extend_to_complex(norm.schema.name, [&norm](Arguments all) {
      check(holds_complex(all[0]), "the norm of a real tensor cannot have a complex dtype");
      const Value dtype = all[4].is_none() ? Value() : real_dtype(dtype_from_code(all[4].as_int()));
      const Value magnitudes = evaluate(all[0], all[0], absolute, Yield::real);
      return norm.call(std::array{magnitudes, all[1], all[2], all[3], dtype});
    });
  }
}

}  // namespace

void extend_elementwise_to_complex(Registry& registry) {
  for (const Definition& definition : unary_definitions()) extend(registry, definition, 1);
  for (const Definition& definition : binary_definitions()) extend(registry, definition, 2);
  extend_norms(registry);
}

}  // namespace relight
