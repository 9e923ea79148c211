// Copies in another dtype or memory format, and tensors read out as numbers and lists.
//
// Whatever may return its argument is a composite that branches on a query. Once the optimizer has
// settled the branch, it knows whether the result is fresh.

#include "runtime/device.h"
#include "runtime/operator/define.h"
#include "runtime/ops/creation/families.h"
#include "runtime/shape/dims.h"
#include "runtime/support/error.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

// A `MemoryFormat` is 0 for contiguous, 1 to preserve, and 2 and 3 for channels last in tensors of
// rank 4 and 5.
void define_memory_formats(Registry& registry) {
  registry.add(composite(
      "relight::copy_as(Tensor self, ScalarType dtype, MemoryFormat? memory_format) -> Tensor", R"(
      copy = ops.relight.convert(self, dtype)
      chosen = 1 if memory_format is None else memory_format
      if chosen == 0:
          copy = ops.relight.compact(copy)
      elif chosen != 1:
          if self.dim() != chosen + 2:
              raise RuntimeError("the tensor's rank does not suit the channels_last format")
          copy = ops.relight.with_channels_last(copy)
      return copy
  )"));
  registry.add(composite("aten::clone(Tensor self, *, MemoryFormat? memory_format=None) -> Tensor",
                         "return ops.relight.copy_as(self, self.dtype, memory_format)"));
  registry.add(composite(
      "aten::contiguous(Tensor(a) self, *, MemoryFormat memory_format=0) -> Tensor(a)", R"(
      if self.is_contiguous(memory_format):
          return self
      elif memory_format == 0:
          return ops.relight.compact(self)
      else:
          return self.clone(memory_format=memory_format)
  )"));
}

void define_to(Registry& registry) {
  registry.add(
      composite("relight::to(Tensor(a) self, ScalarType? dtype, bool copy, MemoryFormat? "
                "memory_format) -> Tensor(a)",
                R"(
      target = self.dtype if dtype is None else dtype
      chosen = 1 if memory_format is None else memory_format
      if copy or target != self.dtype:
          return ops.relight.copy_as(self, target, chosen)
      elif chosen == 1:
          return self
      else:
          return self.contiguous(memory_format=chosen)
  )"));
  constexpr std::string_view to_dtype = "return ops.relight.to(self, dtype, copy, memory_format)";
  constexpr std::string_view as_traced =
      "return ops.relight.to(ops.relight.move_as_traced(self, device), dtype, copy, memory_format)";
  constexpr std::string_view to_dtype_as_it_lies = "return ops.relight.to(self, dtype, copy, None)";
  registry.add(composite(
      "aten::to.device(Tensor(a) self, Device device, ScalarType dtype, bool non_blocking=False, "
      "bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)",
      as_traced));
  registry.add(
      composite("aten::to.dtype(Tensor(a) self, ScalarType dtype, bool non_blocking=False, bool "
                "copy=False, MemoryFormat? memory_format=None) -> Tensor(a)",
                to_dtype));
  registry.add(
      composite("aten::to.other(Tensor(a) self, Tensor other, bool non_blocking=False, bool "
                "copy=False, MemoryFormat? memory_format=None) -> Tensor(a)",
                "return ops.relight.to(ops.relight.move_like(self, other), other.dtype, copy, "
                "memory_format)"));
  registry.add(
      composite("aten::to.dtype_layout(Tensor(a) self, *, ScalarType? dtype=None, Layout? "
                "layout=None, Device? device=None, bool? pin_memory=None, bool non_blocking=False, "
                "bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)",
                as_traced));
  registry.add(
      composite("aten::to.prim_Device(Tensor(a) self, Device? device, int? dtype=None, bool "
                "non_blocking=False, bool copy=False) -> Tensor(a)",
                "return ops.relight.to(ops.relight.move(self, device), dtype, copy, None)"));
  registry.add(
      composite("aten::to.prim_dtype(Tensor(a) self, int? dtype=None, bool non_blocking=False, "
                "bool copy=False) -> Tensor(a)",
                to_dtype_as_it_lies));
  registry.add(composite(
      "aten::to.prim_other(Tensor(a) self, bool non_blocking=False, bool copy=False) -> Tensor(a)",
      "return ops.relight.to(self, None, copy, None)"));
  registry.add(composite(
      "aten::type_as(Tensor(a) self, Tensor other) -> Tensor(a)",
      "return ops.relight.to(ops.relight.move_like(self, other), other.dtype, False, None)"));
  registry.add(
      composite("aten::as_tensor(Tensor(a) data, *, ScalarType? dtype=None, Device? device=None) "
                "-> Tensor(a)",
                "return ops.relight.to(ops.relight.move(data, device), dtype, False, None)"));
}

/// Old traces convert with an operator for each dtype.
void define_named_casts(Registry& registry) {
  for (const DType dtype : {DType::uint8, DType::int8, DType::int16, DType::int32, DType::int64,
                            DType::float16, DType::float32, DType::float64}) {
    registry.add(composite(
        fmt::format("aten::_cast_{}(Tensor(a) self, bool non_blocking=False) -> Tensor(a)",
                    scalar_type_name(dtype)),
        fmt::format("return self.to(torch.{})", dtype_name(dtype))));
  }
}

Value nested_lists(const Tensor& tensor) {
  if (tensor.rank() == 0) return item(tensor);
  std::vector<Value> items;
  items.reserve(tensor.sizes()[0]);
  for (int64_t index = 0; index < tensor.sizes()[0]; ++index) {
    items.push_back(
        nested_lists(tensor.view(without_dim(narrowed<int64_t>(tensor.layout(), 0, index, 1), 0))));
  }
  return Value::list(std::move(items));
}

/// `depth` and `element` give the type that the program expects: that many lists around an int
/// (0), a float (1) or a bool (2).
Value to_list(const Tensor& self, int64_t depth, int64_t element) {
  check(depth == self.rank(), "tolist(): the annotation has {} dimensions, but the tensor has {}",
        depth, self.rank());
  const Category expected = element == 0   ? Category::integer
                            : element == 1 ? Category::floating
                                           : Category::boolean;
  check(category(self.dtype()) == expected, "tolist(): the annotation does not suit a tensor of {}",
        dtype_name(self.dtype()));
  return nested_lists(to_host(self));
}

void define_reading(Registry& registry) {
  constexpr auto only_element = [](const Tensor& self) { return item(self); };
  registry.add(opaque("aten::item(Tensor self) -> Scalar", only_element, {.reads_element = true}));
  registry.add(
      opaque("aten::ScalarImplicit(Tensor a) -> Scalar", only_element, {.reads_element = true}));
  registry.add(opaque("prim::tolist(Tensor self, int dim, int element) -> Any",
                      [](const Tensor& self, int64_t depth, int64_t element) {
                        return to_list(self, depth, element);
                      }));
}

}  // namespace

void define_conversions(Registry& registry) {
  define_memory_formats(registry);
  define_to(registry);
  define_named_casts(registry);
  define_reading(registry);
}

}  // namespace relight
