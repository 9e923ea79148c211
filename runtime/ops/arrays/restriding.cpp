// Operators that see a tensor's whole storage. Facts say nothing of a storage's extent, so these
// are opaque and have no shape functions.

#include "runtime/operator/define.h"
#include "runtime/ops/arrays/families.h"
#include "runtime/ops/dims.h"
#include "runtime/ops/factories.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr Traits reshapes = {.reshapes = true, .portability = Portability::all};

constexpr auto as_strided = [](const Tensor& self, const Sizes& sizes, const Sizes& strides,
                               std::optional<int64_t> offset) {
  return self.view({self.dtype(), sizes, strides, offset.value_or(self.layout().offset)});
};

/// A vector that is long enough to be viewed with this layout.
Tensor zeros_behind(const Layout& layout, cuda::Stream* stream) {
  const auto length = static_cast<int64_t>(storage_size(layout)) / item_size(layout.dtype);
  Tensor zeros = Tensor::empty(layout.dtype, {length}, stream);
  fill_with_number(zeros, 0);
  return zeros;
}

/// Keeps the elements that lie in the storage, and adds zeros where that is too short.
constexpr auto resize = [](const Tensor& self, const Sizes& sizes, std::optional<int64_t> format) {
  check(format.value_or(0) == 0, "relight can resize a tensor only to the contiguous format");
  if (sizes == self.sizes() && !format) return self;
  Layout layout = contiguous_layout(self.dtype(), sizes);
  layout.offset = self.layout().offset;
  Tensor base = self;
  if (storage_size(layout) > self.storage()->size()) {
    const auto length = static_cast<int64_t>(self.storage()->size()) / item_size(self.dtype());
    const Layout kept = contiguous_layout<int64_t>(self.dtype(), {length});
    base = zeros_behind(layout, self.stream());
    copy_elements(base.view(kept), self.view(kept));
  }
  self.become(base.view(std::move(layout)));
  return self;
};

}  // namespace

void define_restriding(Registry& registry) {
  registry.add(
      opaque("aten::as_strided(Tensor(a) self, SymInt[] size, SymInt[] stride, SymInt? "
             "storage_offset=None) -> Tensor(a)",
             as_strided, portable));
  registry.add(opaque(
      "aten::as_strided_(Tensor(a!) self, SymInt[] size, SymInt[] stride, SymInt? "
      "storage_offset=None) -> Tensor(a!)",
      [](const Tensor& self, const Sizes& sizes, const Sizes& strides,
         std::optional<int64_t> offset) {
        self.become(as_strided(self, sizes, strides, offset));
        return self;
      },
      reshapes));
  registry.add(opaque(
      "aten::storage_offset(Tensor self) -> int", [](const Layout& self) { return self.offset; },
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
