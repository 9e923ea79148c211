// Questions about a tensor that its layout answers.

#include "runtime/device.h"
#include "runtime/operator/define.h"
#include "runtime/operator/dtype_gate.h"
#include "runtime/ops/shapes/families.h"
#include "runtime/shape/dims.h"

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
  registry.add(taking_complex(opaque("aten::stride.int(Tensor(*) self, int dim) -> int",
                                     [](const Layout& self, int64_t dim) {
                                       return self.strides[existing_dim(dim, self.rank())];
                                     })));
  registry.add(opaque(
      "aten::stride(Tensor(*) self) -> int[]", [](const Layout& self) { return self.strides; },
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
      "aten::is_complex(Tensor self) -> bool",
      []<class Size>(const LayoutOf<Size>& self) { return is_complex(self.dtype); }, never_fails));
  registry.add(query(
      "aten::element_size(Tensor self) -> int",
      []<class Size>(const LayoutOf<Size>& self) { return item_size(self.dtype); }, never_fails));
}

void define_promotions(Registry& registry) {
  registry.add(query("aten::promote_types(ScalarType type1, ScalarType type2) -> ScalarType",
                     []<class Size>(DType a, DType b) { return promote_types(a, b); }));
  registry.add(query("aten::can_cast(ScalarType from_, ScalarType to) -> bool",
                     []<class Size>(DType from, DType to) { return can_cast(from, to); }));
  registry.add(query(
      "aten::result_type.Tensor(Tensor tensor, Tensor other) -> ScalarType",
      []<class Size>(const LayoutOf<Size>& a, const LayoutOf<Size>& b) {
        ResultType result;
        for (const auto* each : {&a, &b}) {
          result.add(each->dtype, each->rank() == 0 ? Strength::zero_dim : Strength::dimensioned);
        }
        return result.get();
      },
      never_fails));
  // A number counts only if its category is the higher one.
  registry.add(composite("aten::result_type.Scalar(Tensor tensor, Scalar other) -> ScalarType", R"(
      dtype = ops.relight.default_dtype(other)
      return tensor.dtype if torch.can_cast(dtype, tensor.dtype) else dtype
  )"));
  registry.add(
      composite("aten::result_type.Scalar_Tensor(Scalar scalar, Tensor tensor) -> ScalarType",
                "return torch.result_type(tensor, scalar)"));
  registry.add(
      composite("aten::result_type.Scalar_Scalar(Scalar scalar1, Scalar scalar2) -> ScalarType", R"(
      return torch.promote_types(ops.relight.default_dtype(scalar1),
                                 ops.relight.default_dtype(scalar2))
  )"));
}

void define_derived_facts(Registry& registry) {
  registry.add(composite("prim::itemsize(Tensor a) -> int", "return a.element_size()"));
  registry.add(composite("prim::nbytes(Tensor a) -> int", "return a.numel() * a.element_size()"));
  registry.add(query(
      "aten::is_signed(Tensor self) -> bool",
      []<class Size>(const LayoutOf<Size>& self) {
        return self.dtype != DType::uint8 && self.dtype != DType::boolean &&
               !is_wide_unsigned(self.dtype);
      },
      never_fails));
  registry.add(composite("aten::is_same_size(Tensor self, Tensor other) -> bool",
                         "return self.size() == other.size()"));
  registry.add(composite("aten::is_nonzero(Tensor self) -> bool", "return bool(self)"));
}

/// Every tensor is strided.
void define_invariants(Registry& registry) {
  const auto always = [&](std::string_view schema, auto answer) {
    registry.add(query(schema, [answer]<class Size>() { return answer; }, never_fails));
  };
  always("prim::layout(Tensor a) -> Layout", int64_t{0});
  for (const std::string name :
       {"is_sparse", "is_sparse_csr", "is_meta", "is_mkldnn", "is_nested", "is_mps", "is_xpu",
        "is_xla", "is_ipu", "is_mtia", "is_maia", "is_vulkan"}) {
    always("prim::" + name + "(Tensor a) -> bool", false);
  }
  registry.add(composite("prim::name(Tensor a) -> str?", "return None"));
}

}  // namespace

void define_metadata(Registry& registry) {
  define_sizes(registry);
  define_strides(registry);
  define_dtypes(registry);
  define_promotions(registry);
  define_derived_facts(registry);
  define_invariants(registry);
}

}  // namespace relight
