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
      positions = ops.relight.triangle_indices(row, col, offset, {})
      return positions.to(torch.int64 if dtype is None else dtype)
  )",
                  name == "triu" ? "True" : "False")));
}

/// The rows of a triangle that have elements, and the columns of each.
struct Triangle {
  int64_t rows;
  int64_t columns;
  int64_t offset;
  bool is_upper;

  Triangle(int64_t row_count, int64_t column_count, int64_t diagonal, bool upper)
      : rows(row_count), columns(column_count), is_upper(upper) {
    // This refuses negative sizes, and those whose product overflows.
    contiguous_layout<int64_t>(DType::int64, {rows, columns});
    offset = std::clamp(diagonal, -rows, columns);
  }

  int64_t begin(int64_t row) const {
    return is_upper ? std::clamp<int64_t>(row + offset, 0, columns) : 0;
  }
  int64_t end(int64_t row) const {
    return is_upper ? columns : std::clamp<int64_t>(row + offset + 1, 0, columns);
  }

  int64_t count() const {
    // The elements on and below a diagonal are a difference of two triangular numbers.
    const auto triangular = [](__int128 side) { return side > 0 ? side * (side + 1) / 2 : 0; };
    const __int128 last = is_upper ? offset - 1 : offset;
    const __int128 lower = triangular(rows + last) - triangular(last) -
                           triangular(rows + last - columns) + triangular(last - columns);
    return static_cast<int64_t>(is_upper ? __int128{rows} * columns - lower : lower);
  }
};

/// Its size follows from its arguments alone, so the optimizer can fold it.
Operator triangle_indices() {
  return opaque_into(
      "relight::triangle_indices(int rows, int columns, int offset, bool upper) -> Tensor",
      []<class Size>(int64_t rows, int64_t columns, int64_t offset, bool upper) {
        return contiguous_layout<Size>(DType::int64,
                                       {2, Triangle(rows, columns, offset, upper).count()});
      },
      [](const Tensor& result, int64_t rows, int64_t columns, int64_t offset, bool upper) {
        const Triangle triangle(rows, columns, offset, upper);
        const int64_t count = result.sizes()[1];
        auto* indices = result.data<int64_t>();
        for (int64_t row = upper ? 0 : std::max<int64_t>(-triangle.offset, 0), at = 0; at < count;
             ++row) {
          for (int64_t column = triangle.begin(row); column < triangle.end(row); ++column, ++at) {
            indices[at] = row;
            indices[count + at] = column;
          }
        }
      });
}

}  // namespace

void define_diagonals(Registry& registry) {
  // How far each element of the last two dimensions lies to the right of the main diagonal.
  registry.add(
      composite("relight::diagonal_numbers(Tensor self) -> Tensor",
                "return torch.arange(self.size(-1)) - torch.arange(self.size(-2)).unsqueeze(1)"));
  registry.add(triangle_indices());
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
