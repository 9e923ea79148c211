// Tensors laid side by side.

#include <algorithm>
#include <numeric>

#include "runtime/operator/define.h"
#include "runtime/ops/shapes/families.h"
#include "runtime/shape/dims.h"

namespace relight {
namespace {

template <class Size>
using Parts = std::vector<LayoutOf<Size>>;

template <class Size>
DType common_dtype(const Parts<Size>& parts) {
  check(!parts.empty(), "expected a non-empty list of Tensors");
  DType dtype = parts.front().dtype;
  for (const auto& part : parts) dtype = promote_types(dtype, part.dtype);
  return dtype;
}

template <class Size>
bool is_only_channels_last(const LayoutOf<Size>& part) {
  if (part.rank() != 4 && part.rank() != 5) return false;
  const LayoutOf<Size> dense = dense_layout(part.dtype, part.sizes, channels_last(part.rank()));
  for (int64_t dim = 0; dim < part.rank(); ++dim) {
    if (part.sizes[dim] != 1 && part.strides[dim] != dense.strides[dim]) return false;
  }
  return !is_contiguous(part);
}

/// The sizes of the result, where `model` is a part of the highest rank.
template <class Size>
SizesOf<Size> joined_sizes(const Parts<Size>& parts, const LayoutOf<Size>& model, int64_t dim) {
  SizesOf<Size> sizes = model.sizes;
  sizes[dim] = 0;
  for (const auto& part : parts) {
    if (part.rank() != model.rank()) {
      // An empty vector goes with any shape.
      check(part.rank() == 1 && part.sizes[0] == 0,
            "Tensors must have same number of dimensions: got {} and {}", model.rank(),
            part.rank());
      continue;
    }
    for (int64_t other = 0; other < model.rank(); ++other) {
      check(other == dim || part.sizes[other] == sizes[other],
            "Sizes of tensors must match except in dimension {}. Expected size {} but got size {}",
            dim, hint(sizes[other]), hint(part.sizes[other]));
    }
    sizes[dim] = checked_add(sizes[dim], part.sizes[dim]);
  }
  return sizes;
}

constexpr auto cat = []<class Size>(const Parts<Size>& parts, int64_t dim) {
  const DType dtype = common_dtype(parts);
  const LayoutOf<Size>& model = *std::ranges::max_element(parts, {}, &LayoutOf<Size>::rank);
  check(model.rank() > 0, "zero-dimensional tensors cannot be concatenated");
  const auto is_empty = [](const auto& part) { return part.rank() == 1 && part.sizes[0] == 0; };
  const bool ignores_dim =
      model.rank() == 1 && dim != 0 && dim != -1 && std::ranges::all_of(parts, is_empty);
  dim = ignores_dim ? 0 : wrap_dim(dim, model.rank());

  const SizesOf<Size> sizes = joined_sizes(parts, model, dim);
  PlacementOf<Size> placement;
  placement.whole = std::ranges::all_of(parts, is_only_channels_last<Size>)
                        ? dense_layout(dtype, sizes, channels_last(model.rank()))
                        : contiguous_layout(dtype, sizes);
  placement.parts.reserve(parts.size());
  Size start = 0;
  for (const auto& part : parts) {
    if (part.rank() == model.rank()) {
      placement.parts.push_back(narrowed(placement.whole, dim, start, part.sizes[dim]));
      start += part.sizes[dim];
    } else {
      placement.parts.push_back(contiguous_layout(dtype, part.sizes));
    }
  }
  return placement;
};

constexpr auto stack = []<class Size>(const Parts<Size>& parts, int64_t dim) {
  const DType dtype = common_dtype(parts);
  SizesOf<Size> sizes = parts.front().sizes;
  for (const auto& part : parts) {
    if (part.sizes == sizes) continue;
    fail("stack expects each tensor to be equal size, but got {} and {}", sizes_text(sizes),
         sizes_text(part.sizes));
  }
  dim = wrap_dim(dim, std::ssize(sizes) + 1);
  sizes.insert(sizes.begin() + dim, Size(std::ssize(parts)));

  PlacementOf<Size> placement{.whole = contiguous_layout(dtype, sizes)};
  placement.parts.assign(parts.size(), without_dim(placement.whole, dim));
  for (int64_t index = 0; index < std::ssize(parts); ++index)
    placement.parts[index].offset = placement.whole.strides[dim] * index;
  return placement;
};

}  // namespace

void define_joining(Registry& registry) {
  registry.add(concatenation("aten::cat(Tensor[] tensors, int dim=0) -> Tensor", cat));
  registry.add(concatenation("aten::concat(Tensor[] tensors, int dim=0) -> Tensor", cat));
  registry.add(concatenation("aten::stack(Tensor[] tensors, int dim=0) -> Tensor", stack));
  registry.add(composite("aten::vstack(Tensor[] tensors) -> Tensor",
                         "return torch.cat([part.reshape([1, part.numel()]) if part.dim() < 2 else "
                         "part for part in tensors])"));
  registry.add(composite("aten::hstack(Tensor[] tensors) -> Tensor", R"(
      parts = [part.unsqueeze(0) if part.dim() == 0 else part for part in tensors]
      return torch.cat(parts, 0 if parts[0].dim() == 1 else 1)
  )"));
}

}  // namespace relight
