// A tensor with a part replaced: one that a view, a mask or flat positions select.

#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/ops/indexing/families.h"

namespace relight {
namespace {

void define_view_replacements(Registry& registry) {
  const auto add = [&](std::string_view view, std::string_view parameters,
                       std::string_view arguments) {
    registry.add(composite(
        fmt::format("aten::{}_scatter(Tensor self, Tensor src, {}) -> Tensor", view, parameters),
        fmt::format(R"(
      result = self.clone()
      ops.relight.assign(torch.{}(result, {}), src.to(self.dtype))
      return result
  )",
                    view, arguments)));
  };
  add("select", "int dim, SymInt index", "dim, index");
  add("slice", "int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1",
      "dim, start, end, step");
  add("diagonal", "int offset=0, int dim1=0, int dim2=1", "offset, dim1, dim2");

  registry.add(composite(
      "aten::fill_diagonal_(Tensor(a!) self, Scalar fill_value, bool wrap=False) -> Tensor(a!)", R"(
      diagonal = self.diagonal()
      for dim in range(2, self.dim()):
          if self.size(dim) != self.size(0) or self.size(dim) != self.size(1):
              raise RuntimeError("all dimensions of input must be of equal length")
          diagonal = diagonal.diagonal()
      diagonal.fill_(fill_value)
      if wrap:
          period = self.size(1) + 1
          for row in range(period, self.size(0), period):
              self[row:].diagonal().fill_(fill_value)
      return self
  )"));
}

}  // namespace

void define_replacements(Registry& registry) {
  define_view_replacements(registry);
  registry.add(composite(
      "aten::masked_scatter_(Tensor(a!) self, Tensor mask, Tensor source) -> Tensor(a!)", R"(
      if mask.dtype != torch.bool:
          raise RuntimeError("masked_scatter_ only supports boolean masks")
      spread = mask.expand_as(self)
      count = int(spread.sum())
      if count > source.numel():
          raise RuntimeError("masked_scatter_: the source has fewer elements than the mask selects")
      return self.index_put_([spread], source.flatten()[:count])
  )"));
  registry.add(
      composite("aten::masked_scatter(Tensor self, Tensor mask, Tensor source) -> Tensor", R"(
      spread = ops.relight.convert_like(mask, self, self.dtype)
      return spread.contiguous().masked_scatter_(mask, source)
  )"));
  registry.add(composite(
      "aten::put(Tensor self, Tensor index, Tensor source, bool accumulate=False) -> Tensor", R"(
      if index.dtype != torch.int64 or index.numel() != source.numel():
          raise RuntimeError("put_(): the index must be int64, and as long as the source")
      result = ops.relight.compact(self)
      result.view([-1]).index_put_([index.flatten()], source.flatten(), accumulate)
      return result
  )"));
}

}  // namespace relight
