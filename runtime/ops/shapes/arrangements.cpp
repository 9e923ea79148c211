// Tensors broadcast, stacked, cut, repeated and shuffled, in terms of the basic views and copies.

#include <algorithm>
#include <numeric>

#include "runtime/operator/define.h"
#include "runtime/operator/shared_schemas.h"
#include "runtime/ops/shapes/families.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr auto common_sizes = []<class Size>(const std::vector<LayoutOf<Size>>& tensors) {
  SizesOf<Size> sizes;
  for (const auto& tensor : tensors) sizes = broadcast_sizes(sizes, tensor.sizes);
  return sizes;
};

void define_broadcasts(Registry& registry) {
  registry.add(query("relight::common_sizes(Tensor[] tensors) -> int[]", common_sizes));
  for (const std::string_view name : {"broadcast_shapes", "_infer_size"}) {
    registry.add(query(fmt::format("aten::{}(int[] a, int[] b) -> int[]", name),
                       []<class Size>(const SizesOf<Size>& a, const SizesOf<Size>& b) {
                         return broadcast_sizes(a, b);
                       }));
  }
  registry.add(composite("aten::broadcast_tensors(Tensor(a)[] tensors) -> Tensor(a)[]", R"(
      sizes = ops.relight.common_sizes(tensors)
      return [tensor.expand(sizes) for tensor in tensors]
  )"));
  registry.add(composite("aten::sum_to_size(Tensor(a) self, SymInt[] size) -> Tensor(a)", R"(
      if torch.broadcast_shapes(size, self.size()) != self.size():
          raise RuntimeError("sum_to_size: the size is not expandable to the tensor's")
      total = self
      for _ in range(self.dim() - len(size)):
          total = total.sum([0])
      for dim in range(len(size)):
          if total.size(dim) != size[dim]:
              total = total.sum([dim], True)
      return total
  )"));
}

void define_grids(Registry& registry) {
  registry.add(composite("aten::meshgrid(Tensor(a)[] tensors) -> Tensor(a)[]",
                         R"(return torch.meshgrid(tensors, indexing="ij"))"));
  registry.add(
      composite("aten::meshgrid.indexing(Tensor(a)[] tensors, *, str indexing) -> Tensor(a)[]", R"(
      if len(tensors) == 0 or (indexing != "ij" and indexing != "xy"):
          raise RuntimeError("meshgrid expects some tensors, and an indexing of 'ij' or 'xy'")
      sizes = [axis.numel() for axis in tensors]
      grids: List[Tensor] = []
      for i in range(len(tensors)):
          if tensors[i].dim() > 1 or tensors[i].dtype != tensors[0].dtype:
              raise RuntimeError("meshgrid expects scalars or vectors, all of one dtype")
          grid = ops.relight.place_dims(tensors[i].flatten(), [i], len(tensors)).expand(sizes)
          grids.append(grid.transpose(0, 1) if indexing == "xy" and len(tensors) > 1 else grid)
      return grids
  )"));
  registry.add(composite("aten::cartesian_prod(Tensor(a)[] tensors) -> Tensor(a)", R"(
      if len(tensors) == 1:
          return tensors[0]
      else:
          return torch.stack(torch.meshgrid(tensors), -1).flatten(0, -2)
  )"));
  registry.add(composite(
      "aten::combinations(Tensor self, int r=2, bool with_replacement=False) -> Tensor", R"(
      if self.dim() != 1 or r < 0:
          raise RuntimeError("combinations expects a vector, and a length that is not negative")
      if r == 0:
          return self.new_zeros([0])
      positions = torch.arange(self.size(0))
      picks = positions.unsqueeze(1)
      for _ in range(r - 1):
          sequels = (picks[:, -1:] < positions + int(with_replacement)).nonzero()
          picks = torch.cat([picks[sequels[:, 0]], sequels[:, 1:]], 1)
      return self[picks]
  )"));
}

void define_stacks(Registry& registry) {
  const std::string_view raisings[] = {
      "self.unsqueeze(0) if self.dim() == 0 else self",
      "torch.atleast_1d(self).unsqueeze(0) if self.dim() < 2 else self",
      "torch.atleast_2d(self).unsqueeze(2) if self.dim() < 3 else self"};
  for (int rank = 1; const std::string_view raised : raisings) {
    const std::string name = fmt::format("atleast_{}d", rank++);
    registry.add(composite(fmt::format("aten::{}(Tensor(a) self) -> Tensor(a)", name),
                           fmt::format("return {}", raised)));
    registry.add(
        composite(fmt::format("aten::{}.Sequence(Tensor(a)[] tensors) -> Tensor(a)[]", name),
                  fmt::format("return [torch.{}(tensor) for tensor in tensors]", name)));
  }
  const std::string_view parts = "(Tensor[] tensors)";
  add_composites(registry, {{"concatenate"}, {"(Tensor[] tensors, int dim=0)"}},
                 "return torch.cat(tensors, dim)");
  add_composites(registry, {{"row_stack"}, {parts}}, "return torch.vstack(tensors)");
  add_composites(registry, {{"dstack"}, {parts}}, "return torch.cat(torch.atleast_3d(tensors), 2)");
  add_composites(registry, {{"column_stack"}, {parts}}, R"(
      return torch.cat([part.reshape([-1, 1]) if part.dim() < 2 else part for part in tensors], 1)
  )");
}

void define_axis_split(Registry& registry, std::string_view name, int least_rank,
                       std::string_view dim) {
  const std::string prologue = fmt::format(R"(
      if self.dim() < {1}:
          raise RuntimeError("{0} requires a tensor with at least {1} dimensions")
      dim = {2})",
                                           name, least_rank, dim);
  registry.add(composite(
      fmt::format("aten::{}.int(Tensor(a) self, int sections) -> Tensor(a)[]", name), prologue + R"(
      if sections <= 0 or self.size(dim) % sections != 0:
          raise RuntimeError("the dimension's size is not divisible by the number of sections")
      return self.tensor_split(sections, dim)
  )"));
  registry.add(
      composite(fmt::format("aten::{}.array(Tensor(a) self, int[] indices) -> Tensor(a)[]", name),
                prologue + R"(
      return self.tensor_split(indices, dim)
  )"));
}

void define_cuts(Registry& registry) {
  define_axis_split(registry, "hsplit", 1, "0 if self.dim() == 1 else 1");
  define_axis_split(registry, "vsplit", 2, "0");
  define_axis_split(registry, "dsplit", 3, "2");
  registry.add(
      composite("aten::tensor_split.tensor_indices_or_sections(Tensor(a) self, Tensor "
                "tensor_indices_or_sections, int dim=0) -> Tensor(a)[]",
                R"(
      cuts = tensor_indices_or_sections
      if cuts.dim() > 1 or cuts.dtype != torch.int64:
          raise RuntimeError("tensor_split expects a scalar or a vector of int64")
      if cuts.dim() == 0:
          return self.tensor_split(int(cuts), dim)
      else:
          indices: List[int] = cuts.tolist()
          return self.tensor_split(indices, dim)
  )"));
  registry.add(composite(
      "aten::unsafe_split.Tensor(Tensor(a) self, SymInt split_size, int dim=0) -> Tensor(a)[]",
      "return self.split(split_size, dim)"));
  registry.add(composite("aten::unsafe_chunk(Tensor(a) self, int chunks, int dim=0) -> Tensor(a)[]",
                         "return self.chunk(chunks, dim)"));
  registry.add(composite(
      "aten::narrow.Tensor(Tensor(a) self, int dim, Tensor start, SymInt length) -> Tensor(a)",
      "return self.narrow(dim, torch.IntImplicit(start), length)"));
  registry.add(
      composite("aten::narrow_copy(Tensor self, int dim, SymInt start, SymInt length) -> Tensor",
                "return ops.relight.compact(self.narrow(dim, start, length))"));
}

/// Each position of `repeats`, as often as it says there.
constexpr auto repeated_positions = [](const Tensor& repeats, std::optional<int64_t> output_size) {
  check(repeats.rank() == 1 && (repeats.dtype() == DType::int64 || repeats.dtype() == DType::int32),
        "repeat_interleave expects the repeats as a vector of int32 or int64");
  const Tensor counts = contiguous(converted(repeats, DType::int64));
  const std::span each(counts.data<const int64_t>(), counts.numel());
  check(std::ranges::none_of(each, [](int64_t count) { return count < 0; }),
        "repeats can not be negative");
  const int64_t total = std::accumulate(each.begin(), each.end(), int64_t{0}, checked_add<int64_t>);
  check(output_size.value_or(total) == total, "output_size is not the sum of the repeats");

  const Tensor positions = Tensor::empty(DType::int64, {total});
  auto* next = positions.data<int64_t>();
  for (int64_t position = 0; const int64_t count : each)
    next = std::fill_n(next, count, position++);
  return converted(positions, repeats.dtype());
};

void define_repeats(Registry& registry) {
  registry.add(composite("aten::tile(Tensor self, SymInt[] dims) -> Tensor",
                         "return self.repeat([1] * (self.dim() - len(dims)) + dims)"));
  registry.add(opaque(
      "aten::repeat_interleave.Tensor(Tensor repeats, *, SymInt? output_size=None) -> Tensor",
      repeated_positions));
  registry.add(
      composite("aten::repeat_interleave.self_Tensor(Tensor self, Tensor repeats, int? dim=None, "
                "*, SymInt? output_size=None) -> Tensor",
                R"(
      source = self.flatten() if dim is None else self
      along = 0 if dim is None else dim
      counts = repeats.expand([source.size(along)])
      return source.index_select(along, torch.repeat_interleave(counts, output_size=output_size))
  )"));
  registry.add(
      composite("aten::repeat_interleave.self_int(Tensor self, SymInt repeats, int? dim=None, *, "
                "SymInt? output_size=None) -> Tensor",
                R"(
      source = self.flatten() if dim is None else self
      along = 0 if dim is None else dim
      if repeats < 0:
          raise RuntimeError("repeats can not be negative")
      length = source.size(along) * repeats
      if output_size is not None and output_size != length:
          raise RuntimeError("output_size is not the sum of the repeats")
      along = along % source.dim()
      sizes = source.size()[:along + 1] + [repeats] + source.size()[along + 1:]
      repeated = source.unsqueeze(along + 1).expand(sizes)
      return ops.relight.compact(repeated).flatten(along, along + 1)
  )"));
}

void define_turns(Registry& registry) {
  add_composites(registry, SharedSchemas::unary({"fliplr"}), "return self.flip([1])");
  add_composites(registry, SharedSchemas::unary({"flipud"}), R"(
      if self.dim() == 0:
          raise RuntimeError("Input must be >= 1-d.")
      return self.flip([0])
  )");
  registry.add(composite("aten::rot90(Tensor self, int k=1, int[] dims=[0, 1]) -> Tensor", R"(
      if len(dims) != 2 or self.dim() < 2 or (dims[0] - dims[1]) % self.dim() == 0:
          raise RuntimeError("rot90 expects two different dimensions of the tensor")
      turns = k % 4
      swapped = self.transpose(dims[0], dims[1])
      if turns == 0:
          return ops.relight.compact(self)
      elif turns == 2:
          return self.flip(dims)
      else:
          return swapped.flip([dims[turns // 2]])
  )"));
}

void define_shuffles(Registry& registry) {
  registry.add(composite("aten::pixel_shuffle(Tensor self, int upscale_factor) -> Tensor", R"(
      side = upscale_factor
      if side <= 0 or self.size(-3) % (side * side) != 0:
          raise RuntimeError("pixel_shuffle expects channels divisible by the factor's square")
      blocks = self.unflatten(-3, [self.size(-3) // (side * side), side, side])
      spread = ops.relight.compact(blocks.movedim([-4, -3], [-3, -1]))
      return ops.relight.in_format_of(spread.flatten(-2).flatten(-3, -2), self)
  )"));
  registry.add(composite("aten::pixel_unshuffle(Tensor self, int downscale_factor) -> Tensor", R"(
      side = downscale_factor
      if side <= 0 or self.size(-2) % side != 0 or self.size(-1) % side != 0:
          raise RuntimeError("pixel_unshuffle expects a height and a width divisible by the factor")
      rows = self.unflatten(-2, [self.size(-2) // side, side])
      blocks = rows.unflatten(-1, [self.size(-1) // side, side])
      stacked = ops.relight.compact(blocks.movedim([-3, -1], [-4, -3]))
      return ops.relight.in_format_of(stacked.flatten(-5, -3), self)
  )"));
  add_composites(registry,
                 {{"channel_shuffle", "native_channel_shuffle"}, {"(Tensor self, SymInt groups)"}},
                 R"(
      if self.dim() < 3 or groups <= 0 or self.size(1) % groups != 0:
          raise RuntimeError("channel_shuffle expects 3 dimensions, and groups of equal size")
      grouped = self.unflatten(1, [groups, self.size(1) // groups])
      shuffled = ops.relight.compact(grouped.transpose(1, 2))
      return ops.relight.in_format_of(shuffled.flatten(1, 2), self)
  )");
}

void define_synonyms(Registry& registry) {
  for (const std::string_view overload :
       {"intlist(Tensor(a) self, int[] source, int[] destination)",
        "int(Tensor(a) self, int source, int destination)"}) {
    registry.add(composite(fmt::format("aten::moveaxis.{} -> Tensor(a)", overload),
                           "return self.movedim(source, destination)"));
  }
  registry.add(composite("aten::swapdims(Tensor(a) self, int dim0, int dim1) -> Tensor(a)",
                         "return self.transpose(dim0, dim1)"));
  registry.add(composite("aten::swapdims_(Tensor(a!) self, int dim0, int dim1) -> Tensor(a!)",
                         "return self.transpose_(dim0, dim1)"));
  registry.add(composite("aten::swapaxes_(Tensor(a!) self, int axis0, int axis1) -> Tensor(a!)",
                         "return self.transpose_(axis0, axis1)"));
  registry.add(
      composite("aten::ravel(Tensor(a) self) -> Tensor(a)", "return self.contiguous().view([-1])"));
}

}  // namespace

void define_arrangements(Registry& registry) {
  define_broadcasts(registry);
  define_grids(registry);
  define_stacks(registry);
  define_cuts(registry);
  define_repeats(registry);
  define_turns(registry);
  define_shuffles(registry);
  define_synonyms(registry);
}

}  // namespace relight
