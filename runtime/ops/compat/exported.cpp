#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/ops/compat/families.h"
#include "runtime/ops/creation/factories.h"

namespace relight {
namespace {

void define_symbolic_queries(Registry& registry) {
  registry.add(
      composite("aten::sym_size.int(Tensor self, int dim) -> SymInt", "return self.size(dim)"));
  registry.add(composite("aten::sym_size(Tensor self) -> SymInt[]", "return self.size()"));
  registry.add(
      composite("aten::sym_stride.int(Tensor self, int dim) -> SymInt", "return self.stride(dim)"));
  registry.add(composite("aten::sym_stride(Tensor self) -> SymInt[]", "return self.stride()"));
  registry.add(composite("aten::sym_numel(Tensor self) -> SymInt", "return self.numel()"));
  registry.add(
      composite("aten::sym_storage_offset(Tensor self) -> SymInt", "return self.storage_offset()"));
  registry.add(
      composite("aten::sym_is_contiguous(Tensor self, MemoryFormat memory_format=0) -> bool",
                "return self.is_contiguous(memory_format)"));
  registry.add(composite("aten::_local_scalar_dense(Tensor self) -> Scalar", "return self.item()"));
}

/// Each assertion is a branch, which the optimizer settles from what it knows or turns into a
/// guard.
void define_assertions(Registry& registry) {
  registry.add(composite("aten::_assert_scalar.bool(bool self, str assert_msg) -> ()", R"(
      if not self:
          raise RuntimeError(assert_msg)
  )"));
  registry.add(composite("aten::_assert_scalar(Scalar self, str assert_msg) -> ()",
                         "torch._assert_scalar(self != 0, assert_msg)"));
  registry.add(composite("aten::_assert_async.msg(Tensor self, str assert_msg) -> ()",
                         "torch._assert_scalar(bool(self), assert_msg)"));
  registry.add(composite("aten::_assert_async(Tensor self) -> ()",
                         R"(torch._assert_async(self, "expected a tensor that is not zero"))"));

  registry.add(
      composite("aten::sym_constrain_range(Scalar size, *, int? min=None, int? max=None) -> ()", R"(
      if (min is not None and int(size) < min) or (max is not None and int(size) > max):
          raise RuntimeError("{} is not in the range [{}, {}]".format(size, min, max))
  )"));
  registry.add(composite(
      "aten::sym_constrain_range_for_size(Scalar size, *, int? min=None, int? max=None) -> ()",
      "torch.sym_constrain_range(size, min=0 if min is None else min, max=max)"));

  // Strides and devices are relight's to choose.
  registry.add(
      composite("aten::_assert_tensor_metadata(Tensor a, SymInt[]? size=None, SymInt[]? "
                "stride=None, ScalarType? dtype=None, *, Device? device=None, Layout? layout=None) "
                "-> ()",
                R"(
      if size is not None and a.size() != size:
          raise RuntimeError("expected a tensor of size {}, but got {}".format(size, a.size()))
      if dtype is not None and a.dtype != dtype:
          raise RuntimeError("the tensor's dtype is not the one that the program was exported for")
  )"));
}

/// What functionalization puts in the place of writes and of operators that may give their
/// argument.
void define_functional_forms(Registry& registry) {
  registry.add(
      composite("aten::_to_copy(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, "
                "Device? device=None, bool? pin_memory=None, bool non_blocking=False, "
                "MemoryFormat? memory_format=None) -> Tensor",
                "return ops.relight.copy_as(self, self.dtype if dtype is None else dtype, "
                "memory_format)"));
  registry.add(
      composite("aten::copy(Tensor self, Tensor src, bool non_blocking=False) -> Tensor",
                "return ops.relight.convert_like(self, src.expand(self.size()), self.dtype)"));
  registry.add(composite("aten::fill.Scalar(Tensor self, Scalar value) -> Tensor",
                         "return torch.full_like(self, value)"));
  registry.add(composite("aten::fill.Tensor(Tensor self, Tensor value) -> Tensor",
                         "return torch.empty_like(self).fill_(value)"));
  registry.add(composite("aten::zero(Tensor self) -> Tensor", "return torch.zeros_like(self)"));
  registry.add(composite("aten::lift_fresh(Tensor(a) self) -> Tensor(a)", "return self"));
  registry.add(composite("aten::lift_fresh_copy(Tensor self) -> Tensor", "return self.clone()"));
  registry.add(composite("aten::_unsafe_view(Tensor(a) self, SymInt[] size) -> Tensor(a)",
                         "return self.reshape(size)"));
  registry.add(
      composite("aten::native_dropout(Tensor input, float p, bool? train) -> (Tensor, Tensor)", R"(
      if train is None or train:
          kept = ops.relight.random_units(input, torch.float64) < 1. - p
          return input * kept * (1. / (1. - p) if p < 1. else 0.), kept
      else:
          return input.clone(), torch.ones_like(input, dtype=torch.bool)
  )"));
}

/// What decompositions leave behind.
void define_remnants(Registry& registry) {
  registry.add(
      composite("aten::_safe_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor",
                "return self.softmax(dim, dtype).masked_fill((self == -inf).all(dim, True), 0.)"));
  registry.add(
      composite(factory_schema("aten::empty_permuted(SymInt[] size, int[] physical_layout"),
                R"(
      stored = torch.empty([size[dim] for dim in physical_layout], dtype=dtype)
      return stored.movedim([dim for dim in range(len(size))], physical_layout)
  )"));
}

/// `permute_copy` for `permute`: the view's elements in a fresh, contiguous tensor.
Operator copying_form(const Schema& view) {
  Schema schema = view;
  schema.name += "_copy";
  schema.arguments[0].alias_set = schema.results[0].alias_set = 0;
  std::string call = fmt::format("torch.{}(", view.name.substr(view.name.rfind(':') + 1));
  for (const Parameter& argument : view.arguments) call += fmt::format("{0}={0}, ", argument.name);
  call += ')';
  std::string body = view.results[0].type->is(Type::Kind::list)
                         ? fmt::format("return [ops.relight.compact(part) for part in {}]", call)
                         : fmt::format("return ops.relight.compact({})", call);
  return {.schema = std::move(schema), .form = Form::composite, .body = std::move(body)};
}

void define_copying_forms(Registry& registry) {
  for (const std::string_view name :
       {"alias", "as_strided", "detach", "diagonal", "expand", "permute", "select", "slice",
        "split", "split_with_sizes", "squeeze", "t", "transpose", "unbind", "unfold", "unsqueeze",
        "view"}) {
    for (const Operator* view : registry.overloads(fmt::format("aten::{}", name))) {
      if (view->schema.arguments[0].type->is(Type::Kind::tensor))
        registry.add(copying_form(view->schema));
    }
  }
}

}  // namespace

void define_exported(Registry& registry) {
  define_symbolic_queries(registry);
  define_assertions(registry);
  define_functional_forms(registry);
  define_remnants(registry);
  define_copying_forms(registry);
}

}  // namespace relight
