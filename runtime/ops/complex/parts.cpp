// Taking complex tensors apart, and putting them together.

#include "runtime/complex.h"
#include "runtime/operator/define.h"
#include "runtime/ops/complex/families.h"
#include "runtime/shape/dims.h"

namespace relight {
namespace {

/// Nothing is inferred of the view, as the optimizer knows neither complex layouts nor offsets.
Operator reinterpreting_view(std::string_view schema, Tensor (*make)(const Tensor&)) {
  Operator result = declare(schema, Form::view);
  result.run = [make](Arguments arguments) { return Value(make(arguments[0].as_tensor())); };
  result.infer = [](std::span<const Fact>) -> std::vector<Fact> { throw NotInferable{}; };
  return result;
}

void check_part_dtype(DType dtype) {
  check(dtype == DType::float32 || dtype == DType::float64,
        "the parts of a complex tensor must be float32 or float64, but are {}", dtype_name(dtype));
}

Tensor view_as_complex(const Tensor& pairs) {
  check_part_dtype(pairs.dtype());
  check(pairs.rank() > 0 && pairs.sizes().back() == 2 && pairs.strides().back() == 1,
        "view_as_complex(): the last dimension must have size 2 and stride 1");
  Layout layout = without_dim(pairs.layout(), pairs.rank() - 1);
  layout.dtype = complex_dtype(layout.dtype);
  for (int64_t dim = 0; dim < layout.rank(); ++dim) {
    check(layout.strides[dim] % 2 == 0 || layout.sizes[dim] == 1,
          "view_as_complex(): every stride but the last must be even");
    layout.strides[dim] /= 2;
  }
  check(layout.offset % 2 == 0, "view_as_complex(): the storage offset must be even");
  layout.offset /= 2;
  return pairs.view(std::move(layout));
}

void define_part_views(Registry& registry) {
  registry.add(reinterpreting_view("aten::view_as_real(Tensor(a) self) -> Tensor(a)", as_pairs));
  registry.add(reinterpreting_view("aten::imag(Tensor(a) self) -> Tensor(a)", imaginary_part));
  registry.add(
      reinterpreting_view("aten::view_as_complex(Tensor(*) self) -> Tensor(*)", view_as_complex));
  registry.add(composite("aten::real(Tensor(a) self) -> Tensor(a)", R"(
      return torch.view_as_real(self).select(-1, 0) if self.is_complex() else self
  )"));
  for (const std::string_view name : {"view_as_real", "view_as_complex"}) {
    registry.add(composite(fmt::format("aten::{}_copy(Tensor self) -> Tensor", name),
                           fmt::format("return torch.{}(self.clone(memory_format=0))", name)));
  }
}

void define_constructors(Registry& registry) {
  registry.add(opaque(
      "aten::complex(Tensor real, Tensor imag) -> Tensor",
      [](const Tensor& real, const Tensor& imaginary) {
        check_part_dtype(real.dtype());
        check_same_dtype(real.layout(), imaginary.layout());
        return from_parts(complex_dtype(real.dtype()), real, imaginary);
      },
      portable));
  registry.add(composite("aten::polar(Tensor abs, Tensor angle) -> Tensor", R"(
      if abs.dtype != angle.dtype or not abs.is_floating_point():
          raise RuntimeError("polar(): abs and angle must have one floating dtype")
      return torch.complex(abs * torch.cos(angle), abs * torch.sin(angle))
  )"));
}

/// A conjugate is a copy, where PyTorch makes a view with a flag.
void define_conjugates(Registry& registry) {
  registry.add(composite("aten::conj_physical(Tensor self) -> Tensor", R"(
      if self.is_complex():
          return torch.complex(torch.real(self), -torch.imag(self))
      else:
          return self.clone()
  )"));
  for (const std::string_view name : {"conj", "_conj"}) {
    registry.add(composite(fmt::format("aten::{}(Tensor(a) self) -> Tensor(a)", name),
                           "return torch.conj_physical(self) if self.is_complex() else self"));
  }
  for (const std::string_view flag : {"conj", "neg"}) {
    registry.add(composite(fmt::format("aten::resolve_{}(Tensor(a) self) -> Tensor(a)", flag),
                           "return self"));
    registry.add(composite(fmt::format("aten::is_{}(Tensor self) -> bool", flag), "return False"));
  }
}

void define_adjoints(Registry& registry) {
  for (const std::string_view name : {"mH", "adjoint"}) {
    registry.add(composite(fmt::format("aten::{}(Tensor(a) self) -> Tensor(a)", name),
                           "return self.transpose(-2, -1).conj()"));
  }
  registry.add(composite("aten::matrix_H(Tensor(a) self) -> Tensor(a)", "return self.t().conj()"));
  registry.add(composite("aten::vdot(Tensor self, Tensor other) -> Tensor",
                         "return torch.dot(self.conj(), other)"));
  registry.add(composite("aten::linalg_vecdot(Tensor x, Tensor y, *, int dim=-1) -> Tensor",
                         "return (x.conj() * y).sum(dim)"));
}

}  // namespace

void define_complex_parts(Registry& registry) {
  define_part_views(registry);
  define_constructors(registry);
  define_conjugates(registry);
  define_adjoints(registry);
  // Adding zero takes the sign off a real zero, whose angle is 0.
  registry.add(composite("aten::angle(Tensor self) -> Tensor", R"(
      if self.is_complex():
          return torch.atan2(torch.imag(self), torch.real(self))
      else:
          return torch.atan2(torch.zeros_like(self), self + 0)
  )"));
}

}  // namespace relight
