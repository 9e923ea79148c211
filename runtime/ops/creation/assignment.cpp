// Writes over a whole tensor. Every in-place and `out=` form ends in one of these.

#include "runtime/operator/define.h"
#include "runtime/ops/creation/families.h"
#include "runtime/ops/storages.h"
#include "runtime/ops/writable.h"
#include "runtime/support/error.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

void check_castable(DType from, DType to) {
  if (can_cast(from, to)) return;
  fail("result type {} can't be cast to the desired output type {}", scalar_type_name(from),
       scalar_type_name(to));
}

constexpr auto copy_layout = []<class Size>(const LayoutOf<Size>& self,
                                            const LayoutOf<Size>& source) {
  check_writable(self);
  broadcast_layout(source, self.sizes);  // Fails unless it can be.
  return self;
};

constexpr auto assign_layout = []<class Size>(const LayoutOf<Size>& self,
                                              const LayoutOf<Size>& result) {
  if (self.sizes != result.sizes) {
    fail("output with shape {} doesn't match the broadcast shape {}", sizes_text(self.sizes),
         sizes_text(result.sizes));
  }
  check_castable(result.dtype, self.dtype);
  check_writable(self);
  return self;
};

constexpr auto resized_layout = []<class Size>(const LayoutOf<Size>& self,
                                               const LayoutOf<Size>& result) {
  if (self.sizes == result.sizes) return assign_layout(self, result);
  check_castable(result.dtype, self.dtype);
  const LayoutOf<Size>* model = &result;
  return pointwise_layout<Size>(self.dtype, {&model, 1});
};

/// Copies the second argument over the first, if `shape` accepts their layouts.
template <class Shape>
Operator overwriting(std::string_view schema, Shape shape) {
  const auto kernel = [shape](const Tensor& self, const Tensor& source) {
    shape(self.layout(), source.layout());
    copy_elements(self, source);
    return self;
  };
  return opaque(schema, kernel, shape, {.overwrites = true});
}

constexpr auto assign_resized = [](const Tensor& self, const Tensor& result) {
  Layout layout = resized_layout(self.layout(), result.layout());
  if (layout.sizes != self.sizes()) resize_to(self, std::move(layout));
  copy_elements(self, result);
  return self;
};

}  // namespace

void define_assignment(Registry& registry) {
  // It counts as a write, after which no code relies on a copy of a weight that a host may change.
  registry.add(opaque("relight::expose(Tensor(a!) self) -> ()", [](const Tensor&) {},
                      {.portability = Portability::all}));
  registry.add(
      overwriting("aten::copy_(Tensor(a!) self, Tensor src, bool non_blocking=False) -> Tensor(a!)",
                  copy_layout));
  registry.add(
      overwriting("relight::assign(Tensor(a!) self, Tensor result) -> Tensor(a!)", assign_layout));
  registry.add(opaque("relight::assign_resized(Tensor(a!) self, Tensor result) -> Tensor(a!)",
                      assign_resized, resized_layout,
                      {.reshapes = true, .portability = Portability::all}));

  registry.add(composite("aten::fill_.Scalar(Tensor(a!) self, Scalar value) -> Tensor(a!)",
                         "return self.copy_(ops.relight.element(value, self.dtype))"));
  registry.add(composite("aten::fill_.Tensor(Tensor(a!) self, Tensor value) -> Tensor(a!)", R"(
      if value.dim() != 0:
          raise RuntimeError("fill_ only supports a 0-dimension value tensor")
      return self.copy_(value)
  )"));
  registry.add(composite("aten::zero_(Tensor(a!) self) -> Tensor(a!)", "return self.fill_(0)"));
  registry.add(composite("aten::copy_.int(Tensor(a!) self, int other) -> Tensor(a!)",
                         "return self.fill_(other)"));
  registry.add(composite("aten::copy_.float(Tensor(a!) self, float other) -> Tensor(a!)",
                         "return self.fill_(other)"));
}

}  // namespace relight
