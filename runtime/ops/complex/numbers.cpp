// Python's complex numbers, which a program holds as pairs of floats.

#include <complex>

#include "runtime/operator/define.h"
#include "runtime/ops/complex/families.h"

namespace relight {
namespace {

using Complex = std::complex<double>;

Complex complex_of(const Value& pair) {
  const std::vector<Value>& parts = pair.as_tuple();
  return {parts.at(0).as_float(), parts.at(1).as_float()};
}

Value pair_of(Complex number) { return Value::tuple({number.real(), number.imag()}); }

void add_function(Registry& registry, std::string_view name, Complex (*function)(Complex)) {
  registry.add(
      opaque(fmt::format("relight::complex_{}((float, float) a) -> ((float, float))", name),
             [function](const Value& a) { return pair_of(function(complex_of(a))); }));
}

void add_function(Registry& registry, std::string_view name,
                  Complex (*function)(Complex, Complex)) {
  registry.add(opaque(
      fmt::format("relight::complex_{}((float, float) a, (float, float) b) -> ((float, float))",
                  name),
      [function](const Value& a, const Value& b) {
        return pair_of(function(complex_of(a), complex_of(b)));
      }));
}

}  // namespace

void define_complex_numbers(Registry& registry) {
  add_function(registry, "add", [](Complex a, Complex b) { return a + b; });
  add_function(registry, "sub", [](Complex a, Complex b) { return a - b; });
  add_function(registry, "mul", [](Complex a, Complex b) { return a * b; });
  add_function(registry, "div", [](Complex a, Complex b) { return a / b; });
  add_function(registry, "pow", [](Complex a, Complex b) { return b == 0. ? 1 : std::pow(a, b); });
  add_function(registry, "neg", [](Complex a) { return -a; });
  add_function(registry, "exp", [](Complex a) { return std::exp(a); });
  add_function(registry, "sqrt", [](Complex a) { return std::sqrt(a); });
  registry.add(opaque("relight::complex_abs((float, float) a) -> float",
                      [](const Value& a) { return std::abs(complex_of(a)); }));
  registry.add(composite("relight::complex_eq((float, float) a, (float, float) b) -> bool",
                         "return a[0] == b[0] and a[1] == b[1]"));
  registry.add(composite("relight::complex_ne((float, float) a, (float, float) b) -> bool",
                         "return a[0] != b[0] or a[1] != b[1]"));

  constexpr std::string_view options = "ScalarType? dtype=None, Device? device=None";
  registry.add(composite(fmt::format("relight::complex_tensor((float, float) t, *, {}, bool "
                                     "requires_grad=False) -> Tensor",
                                     options),
                         R"(
      number = torch.complex(torch.scalar_tensor(t[0], dtype=torch.float64),
                             torch.scalar_tensor(t[1], dtype=torch.float64))
      return number.to(torch.complex64 if dtype is None else dtype)
  )"));
  // A tensor that promotes with its peers as the number would: it takes on their precision.
  registry.add(
      composite("relight::as_complex_operand((float, float) number, Tensor[] peers) -> Tensor", R"(
      dtype = torch.complex64
      for peer in peers:
          dtype = torch.promote_types(dtype, peer.dtype)
      return ops.relight.complex_tensor(number, dtype=dtype)
  )"));
}

}  // namespace relight
