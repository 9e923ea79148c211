// The diagonals and triangles of matrices.

#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/ops/creation/factories.h"
#include "runtime/ops/shapes/families.h"

namespace relight {
namespace {

/// `outside` compares an element's diagonal with the last one that the triangle holds.
void define_triangle(Registry& registry, std::string_view name, std::string_view outside) {
  registry.add(composite(fmt::format("aten::{}(Tensor self, SymInt diagonal=0) -> Tensor", name),
                         fmt::format(R"(
      if self.dim() < 2:
          raise RuntimeError("{}: input tensor must have at least 2 dimensions")
      return self.masked_fill(ops.relight.diagonal_numbers(self) {} diagonal, 0)
  )",
                                     name, outside)));
  registry.add(composite(
      factory_schema(fmt::format("aten::{}_indices(int row, int col, int offset=0", name)),
      fmt::format(R"(
      positions = torch.ones([row, col], dtype=torch.bool).{}(offset).nonzero()
      return ops.relight.compact(positions.t()).to(torch.int64 if dtype is None else dtype)
  )",
                  name)));
}

}  // namespace

void define_diagonals(Registry& registry) {
  // How far each element of the last two dimensions lies to the right of the main diagonal.
  registry.add(
      composite("relight::diagonal_numbers(Tensor self) -> Tensor",
                "return torch.arange(self.size(-1)) - torch.arange(self.size(-2)).unsqueeze(1)"));
  define_triangle(registry, "tril", ">");
  define_triangle(registry, "triu", "<");

  registry.add(composite(
      "aten::diag_embed(Tensor self, int offset=0, int dim1=-2, int dim2=-1) -> Tensor", R"(
      side = self.size(-1) + abs(offset)
      squares = self.new_zeros(self.size()[:-1] + [side, side])
      result = squares.movedim([-2, -1], [dim1, dim2]).contiguous()
      result.diagonal(offset, dim1, dim2).copy_(self)
      return result
  )"));
  registry.add(composite("aten::diag(Tensor self, int diagonal=0) -> Tensor", R"(
      if self.dim() == 1:
          return self.diag_embed(diagonal)
      elif self.dim() == 2:
          return ops.relight.compact(self.diagonal(diagonal))
      else:
          raise RuntimeError("diag(): Supports 1D or 2D tensors")
  )"));
  registry.add(composite("aten::diagflat(Tensor self, int offset=0) -> Tensor",
                         "return self.flatten().diag_embed(offset)"));
  registry.add(composite("aten::trace(Tensor self) -> Tensor", R"(
      if self.dim() != 2:
          raise RuntimeError("trace: expected a matrix")
      return self.diagonal().sum()
  )"));
  registry.add(composite("aten::block_diag(Tensor[] tensors) -> Tensor", R"(
      blocks = torch.atleast_2d(tensors)
      width = sum([block.size(1) for block in blocks])
      bands: List[Tensor] = []
      start = 0
      for block in blocks:
          if block.dim() != 2:
              raise RuntimeError("block_diag: Input tensors must have 2 or fewer dimensions")
          bands.append(torch.constant_pad_nd(block, [start, width - start - block.size(1)]))
          start += block.size(1)
      return torch.cat(bands) if len(bands) > 0 else torch.zeros([1, 0])
  )"));
}

}  // namespace relight
