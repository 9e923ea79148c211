// Other spellings of `gather`, of subscripts and of `nonzero`.

#include "runtime/operator/define.h"
#include "runtime/ops/indexing/families.h"
#include "runtime/shape/dims.h"

namespace relight {
namespace {

/// `self`, broadcast against `other` in every dimension but `dim`.
constexpr auto broadcast_beside = []<class Size>(const LayoutOf<Size>& self,
                                                 const LayoutOf<Size>& other, int64_t dim) {
  check(self.rank() == other.rank(),
        "the input and the indices should have the same number of dimensions");
  dim = existing_dim(dim, self.rank());
  SizesOf<Size> sizes = other.sizes;
  sizes[dim] = self.sizes[dim];
  sizes = broadcast_sizes(self.sizes, sizes);
  contiguous_layout(self.dtype, sizes);  // Refuses sizes that no tensor can have.
  return broadcast_layout(self, sizes);
};

void define_nonzero_forms(Registry& registry) {
  registry.add(composite("aten::argwhere(Tensor self) -> Tensor", "return self.nonzero()"));
  registry.add(
      composite("aten::nonzero_numpy(Tensor self) -> Tensor[]",
                "return (self if self.dim() > 0 else self.view([1])).nonzero().unbind(1)"));
  registry.add(composite("aten::where(Tensor condition) -> Tensor[]",
                         "return torch.nonzero_numpy(condition)"));
  registry.add(composite(
      "aten::nonzero_static(Tensor self, *, SymInt size, int fill_value=-1) -> Tensor", R"(
      found = self.nonzero()[:size]
      filler = found.new_full([size - found.size(0), self.dim()], fill_value)
      return torch.cat([found, filler])
  )"));
}

}  // namespace

void define_takes(Registry& registry) {
  registry.add(composite("aten::take(Tensor self, Tensor index) -> Tensor", R"(
      if index.dtype != torch.int64:
          raise RuntimeError("take(): the index must be int64")
      return torch.index(self.flatten(), [index])
  )"));
  registry.add(view("relight::broadcast_beside(Tensor(a) self, Tensor other, int dim) -> Tensor(a)",
                    broadcast_beside));
  registry.add(
      composite("aten::take_along_dim(Tensor self, Tensor indices, int? dim=None) -> Tensor", R"(
      if indices.dtype != torch.int64:
          raise RuntimeError("take_along_dim(): the indices must be int64")
      if dim is None:
          return self.flatten().gather(0, indices.flatten())
      else:
          source = ops.relight.broadcast_beside(self, indices, dim)
          wrapped = torch.where(indices < 0, indices + self.size(dim), indices)
          return source.gather(dim, ops.relight.broadcast_beside(wrapped, self, dim))
  )"));
  define_nonzero_forms(registry);
}

}  // namespace relight
