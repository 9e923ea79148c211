// Operators that see a tensor's whole storage. Facts say nothing of a storage's extent, so these
// are opaque and have no shape functions.

#include "runtime/operator/define.h"
#include "runtime/ops/creation/factories.h"
#include "runtime/ops/shapes/families.h"
#include "runtime/ops/storages.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr Traits reshapes = {.reshapes = true, .portability = Portability::all};

constexpr auto as_strided = [](const Tensor& self, const Sizes& sizes, const Sizes& strides,
                               std::optional<int64_t> offset) {
  return self.view({self.dtype(), sizes, strides, offset.value_or(self.layout().offset)});
};

/// Views the bytes as elements of another dtype. The last dimension makes up for their size.
constexpr auto reinterpret = [](const Tensor& self, DType dtype) {
  // Kernels rely on a bool's byte being 0 or 1.
  check((dtype == DType::boolean) == (self.dtype() == DType::boolean),
        "relight cannot view bools as numbers, or numbers as bools; convert them with to()");
  const int64_t old_size = item_size(self.dtype());
  const int64_t new_size = item_size(dtype);
  Layout layout = self.layout();
  layout.dtype = dtype;
  if (old_size == new_size) return self.view(std::move(layout));

  check(self.rank() > 0 && (layout.strides.back() == 1 || layout.sizes.back() == 1),
        "view(): a dtype of another size needs a last dimension with stride 1");
  const auto recount = [&](int64_t& elements) {
    const int64_t bytes = checked_mul(elements, old_size);
    check(bytes % new_size == 0,
          "view(): the last size, the strides and the offset must each "
          "span whole elements of {}",
          dtype_name(dtype));
    elements = bytes / new_size;
  };
  for (int64_t dim = 0; dim + 1 < layout.rank(); ++dim) recount(layout.strides[dim]);
  recount(layout.sizes.back());
  recount(layout.offset);
  layout.strides.back() = 1;
  return self.view(std::move(layout));
};

constexpr auto resize = [](const Tensor& self, const Sizes& sizes, std::optional<int64_t> format) {
  check(format.value_or(0) == 0, "relight can resize a tensor only to the contiguous format");
  if (sizes != self.sizes() || format) resize_to(self, contiguous_layout(self.dtype(), sizes));
  return self;
};

}  // namespace

void define_restriding(Registry& registry) {
  registry.add(
      opaque("aten::as_strided(Tensor(*) self, SymInt[] size, SymInt[] stride, SymInt? "
             "storage_offset=None) -> Tensor(*)",
             as_strided, portable));
  registry.add(opaque(
      "aten::as_strided_(Tensor(a!) self, SymInt[] size, SymInt[] stride, SymInt? "
      "storage_offset=None) -> Tensor(a!)",
      [](const Tensor& self, const Sizes& sizes, const Sizes& strides,
         std::optional<int64_t> offset) {
        self.set_layout(as_strided(self, sizes, strides, offset).layout());
        return self;
      },
      reshapes));
  registry.add(opaque(
      "relight::clone_with_storage(Tensor(*) self) -> Tensor",
      [](const Tensor& self) { return clone(whole_storage(self)).view(self.layout()); }, portable));
  registry.add(
      composite("aten::as_strided_scatter(Tensor self, Tensor src, SymInt[] size, SymInt[] stride, "
                "SymInt? storage_offset=None) -> Tensor",
                R"(
      result = ops.relight.clone_with_storage(self)
      ops.relight.assign(result.as_strided(size, stride, storage_offset), src.to(self.dtype))
      return result
  )"));
  // A dtype is an int, so that one without its keyword is a size, as in TorchScript.
  registry.add(opaque("aten::view.dtype(Tensor(*) self, *, ScalarType dtype) -> Tensor(*)",
                      reinterpret, portable));
  registry.add(opaque(
      "aten::storage_offset(Tensor(*) self) -> int", [](const Layout& self) { return self.offset; },
      never_fails));

  registry.add(
      opaque("aten::resize_(Tensor(a!) self, SymInt[] size, *, MemoryFormat? memory_format=None) "
             "-> Tensor(a!)",
             resize, reshapes));
  registry.add(
      composite("aten::resize_as_(Tensor(a!) self, Tensor the_template, *, MemoryFormat? "
                "memory_format=None) -> Tensor(a!)",
                "return self.resize_(the_template.size(), memory_format=memory_format)"));

  registry.add(opaque(factory_schema("aten::empty_strided(SymInt[] size, SymInt[] stride"),
                      [](const Sizes& sizes, const Sizes& strides, std::optional<DType> dtype) {
                        const Layout layout = {dtype.value_or(DType::float32), sizes, strides};
                        return zeros_behind(layout, nullptr).view(layout);
                      }));
  registry.add(composite(
      factory_schema("aten::new_empty_strided(Tensor self, SymInt[] size, SymInt[] stride"),
      "return torch.empty_strided(size, stride, dtype=self.dtype if dtype is None else dtype)"));
}

}  // namespace relight
