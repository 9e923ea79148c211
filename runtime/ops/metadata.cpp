// Questions about a tensor that its layout answers.

#include "runtime/cuda/scope.h"
#include "runtime/operator/define.h"
#include "runtime/ops/dims.h"
#include "runtime/ops/families.h"

namespace relight {
namespace {

void define_sizes(Registry& registry) {
  constexpr auto sizes = []<class Size>(const LayoutOf<Size>& self) { return self.sizes; };
  registry.add(query("aten::size.int(Tensor self, int dim) -> int",
                     []<class Size>(const LayoutOf<Size>& self, int64_t dim) {
                       return self.sizes[existing_dim(dim, self.rank())];
                     }));
  registry.add(query("aten::size(Tensor self) -> int[]", sizes, never_fails));
  registry.add(query("prim::shape(Tensor self) -> int[]", sizes, never_fails));
  registry.add(query(
      "aten::dim(Tensor self) -> int",
      []<class Size>(const LayoutOf<Size>& self) { return self.rank(); }, never_fails));
  registry.add(query(
      "aten::numel(Tensor self) -> int",
      []<class Size>(const LayoutOf<Size>& self) { return element_count(self.sizes); },
      never_fails));
  registry.add(
      query("aten::len.Tensor(Tensor t) -> int", []<class Size>(const LayoutOf<Size>& self) {
        check(self.rank() > 0, "len() of a 0-d tensor");
        return self.sizes.front();
      }));
}

void define_strides(Registry& registry) {
  // These have no shape functions: facts leave out the strides of dimensions of size 1.
  registry.add(
      opaque("aten::stride.int(Tensor self, int dim) -> int", [](const Layout& self, int64_t dim) {
        return self.strides[existing_dim(dim, self.rank())];
      }));
  registry.add(opaque(
      "aten::stride(Tensor self) -> int[]", [](const Layout& self) { return self.strides; },
      never_fails));

  registry.add(query(
      "aten::is_contiguous(Tensor self) -> bool",
      []<class Size>(const LayoutOf<Size>& self) { return is_contiguous(self); }, never_fails));
  registry.add(composite(
      "aten::is_contiguous.memory_format(Tensor self, MemoryFormat memory_format) -> bool", R"(
      if memory_format < 2:
          return self.is_contiguous()
      else:
          return self.dim() == memory_format + 2 and self.movedim(1, -1).is_contiguous()
  )"));
}

void define_dtypes(Registry& registry) {
  registry.add(query(
      "prim::dtype(Tensor a) -> int",
      []<class Size>(const LayoutOf<Size>& self) { return self.dtype; }, never_fails));
  registry.add(query(
      "aten::is_floating_point(Tensor self) -> bool",
      []<class Size>(const LayoutOf<Size>& self) { return is_floating(self.dtype); }, never_fails));
  registry.add(query(
      "aten::element_size(Tensor self) -> int",
      []<class Size>(const LayoutOf<Size>& self) { return item_size(self.dtype); }, never_fails));
}

/// All the tensors of a program are on one device.
void define_devices(Registry& registry) {
  registry.add(query(
      "prim::device(Tensor a) -> Device", []<class Size>() { return DeviceScope::current(); },
      never_fails));
  for (const auto& [name, device] : {std::pair{"cpu", Device::cpu}, {"cuda", Device::cuda}}) {
    registry.add(query(
        fmt::format("prim::is_{}(Tensor a) -> bool", name),
        [device]<class Size>() { return DeviceScope::current() == device; }, never_fails));
  }
}

/// Every tensor is real, strided and outside autograd.
void define_invariants(Registry& registry) {
  const auto always = [&](std::string_view schema, auto answer) {
    registry.add(query(schema, [answer]<class Size>() { return answer; }, never_fails));
  };
  always("prim::layout(Tensor a) -> Layout", int64_t{0});
  always("aten::is_complex(Tensor self) -> bool", false);
  for (const std::string name : {"is_sparse", "is_sparse_csr", "is_quantized", "is_meta",
                                 "is_mkldnn", "is_nested", "requires_grad"}) {
    always("prim::" + name + "(Tensor a) -> bool", false);
  }
}

}  // namespace

void define_metadata(Registry& registry) {
  define_sizes(registry);
  define_strides(registry);
  define_dtypes(registry);
  define_devices(registry);
  define_invariants(registry);
}

}  // namespace relight
