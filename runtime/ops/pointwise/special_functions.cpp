// Functions of each element that no formula of primitives gives. They compute in 64 bits, one
// element at a time, and do not fuse.

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/operator/shared_schemas.h"
#include "runtime/ops/pointwise/families.h"
#include "runtime/ops/pointwise/special_math.h"
#include "runtime/ops/script/numbers.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

using Names = SharedSchemas::Texts;

template <class Size, size_t count>
LayoutOf<Size> elementwise_layout(std::string_view name, Domain domain,
                                  const std::array<const LayoutOf<Size>*, count>& operands) {
  ResultType promoted;
  for (const auto* operand : operands) {
    promoted.add(operand->dtype, operand->rank() == 0 ? Strength::zero_dim : Strength::dimensioned);
  }
  return pointwise_layout<Size>(admit(domain, promoted.get(), name), operands);
}

/// The operand in the sizes of `result`, contiguous, and as float64 or int64.
Tensor wide_copy(const Tensor& result, const Tensor& operand) {
  Tensor wide =
      Tensor::empty(is_floating(result.dtype()) ? DType::float64 : DType::int64, result.sizes());
  copy_elements(wide, converted(operand, result.dtype()));
  return wide;
}

/// `name` has its namespace, and must outlive the operator.
Operator unary(std::string_view name, double (*function)(double)) {
  return opaque_into(
      fmt::format("{}(Tensor self) -> Tensor", name),
      [name]<class Size>(const LayoutOf<Size>& self) {
        return elementwise_layout<Size, 1>(name, Domain::to_floating, {&self});
      },
      [function](const Tensor& result, const Tensor& self) {
        const Tensor wide = wide_copy(result, self);
        for (double& x : std::span(wide.data<double>(), wide.numel())) x = function(x);
        copy_elements(result, wide);
      });
}

template <class T>
Operator binary(std::string_view name, T (*function)(T, T)) {
  return opaque_into(
      fmt::format("{}(Tensor self, Tensor other) -> Tensor", name),
      [name]<class Size>(const LayoutOf<Size>& self, const LayoutOf<Size>& other) {
        const Domain domain = std::is_integral_v<T> ? Domain::integer : Domain::to_floating;
        return elementwise_layout<Size, 2>(name, domain, {&self, &other});
      },
      [function](const Tensor& result, const Tensor& self, const Tensor& other) {
        const Tensor left = wide_copy(result, self);
        const Tensor right = wide_copy(result, other);
        T* data = left.data<T>();
        std::transform(data, data + left.numel(), right.data<T>(), data, function);
        copy_elements(result, left);
      });
}

template <int order>
double scaled_bessel_i(double x) {
  return special::scaled_bessel_i(order, x);
}

template <int order>
double bessel_i(double x) {
  return special::scaled_bessel_i(order, x) * std::exp(std::abs(x));
}

void define_functions_of_one(Registry& registry) {
  const std::pair<Names, double (*)(double)> functions[] = {
      {{"aten::erfinv", "aten::special_erfinv"}, special::erfinv},
      {{"aten::special_erfcx"}, special::erfcx},
      {{"aten::special_ndtri"}, special::ndtri},
      {{"aten::special_log_ndtr"}, special::log_ndtr},
      {{"aten::lgamma", "aten::special_gammaln"}, special::log_gamma},
      {{"aten::digamma", "aten::special_digamma", "aten::special_psi"}, special::digamma},
      {{"aten::i0", "aten::special_i0", "aten::special_modified_bessel_i0"}, bessel_i<0>},
      {{"aten::special_i1", "aten::special_modified_bessel_i1"}, bessel_i<1>},
      {{"aten::special_i0e"}, scaled_bessel_i<0>},
      {{"aten::special_i1e"}, scaled_bessel_i<1>},
      {{"aten::special_bessel_j0"}, ::j0},
      {{"aten::special_bessel_j1"}, ::j1},
      {{"aten::special_bessel_y0"}, ::y0},
      {{"aten::special_bessel_y1"}, ::y1}};
  for (const auto& [names, function] : functions) {
    for (const std::string_view name : names) registry.add(unary(name, function));
  }
}

void define_gamma_relatives(Registry& registry) {
  registry.add(binary("aten::igamma", special::lower_gamma));
  registry.add(binary("aten::special_gammainc", special::lower_gamma));
  registry.add(binary("aten::igammac", special::upper_gamma));
  registry.add(binary("aten::special_gammaincc", special::upper_gamma));

  registry.add(binary("aten::special_zeta", special::zeta));
  add_composites(registry, {{"special_zeta"}, {".other_scalar(Tensor self, Scalar other)"}}, R"(
      dtype = torch.result_type(self, other)
      return torch.special_zeta(self, torch.scalar_tensor(other, dtype=dtype))
  )");
  add_composites(registry, {{"special_zeta"}, {".self_scalar(Scalar self, Tensor other)"}}, R"(
      dtype = torch.result_type(self, other)
      return torch.special_zeta(torch.scalar_tensor(self, dtype=dtype), other)
  )");

  registry.add(binary("relight::polygamma", special::polygamma));
  add_composites(registry, {{"polygamma", "special_polygamma"}, {"(int n, Tensor self)"}}, R"(
      if n < 0:
          raise RuntimeError("polygamma(n, x) does not support negative n.")
      return ops.relight.polygamma(torch.tensor(n), self)
  )");
  registry.add(composite("aten::polygamma_(Tensor(a!) self, int n) -> Tensor(a!)",
                         "return ops.relight.assign(self, torch.polygamma(n, self))"));

  add_composites(registry, {{"mvlgamma", "special_multigammaln"}, {"(Tensor self, int p)"}}, R"(
      if p < 1:
          raise RuntimeError("p has to be greater than or equal to 1")
      halves = torch.arange(p, dtype=torch.result_type(self, 0.5)) / 2
      terms = torch.lgamma(self.unsqueeze(-1) - halves)
      return terms.sum([-1]) + p * (p - 1) * math.log(math.pi) / 4
  )");
}

double binary_exponent(double x) {
  int exponent = 0;
  std::frexp(x, &exponent);
  return exponent;
}

void define_number_parts(Registry& registry) {
  registry.add(binary("aten::gcd", greatest_common_divisor));
  add_composites(registry, SharedSchemas::binary({"lcm"}), R"(
      return torch.abs(self // torch.gcd(self, other).clamp_min(1) * other)
  )");

  registry.add(unary("relight::binary_exponent", binary_exponent));
  registry.add(unary("relight::mantissa", [](double x) {
    int exponent = 0;
    return std::frexp(x, &exponent);
  }));
  registry.add(
      composite("aten::frexp.Tensor(Tensor self) -> (Tensor mantissa, Tensor exponent)", R"(
      if not self.is_floating_point():
          raise RuntimeError("torch.frexp() only supports floating-point dtypes")
      return ops.relight.mantissa(self), ops.relight.binary_exponent(self).to(torch.int32)
  )"));
}

}  // namespace

void define_special_functions(Registry& registry) {
  define_functions_of_one(registry);
  define_gamma_relatives(registry);
  define_number_parts(registry);
}

}  // namespace relight
