// Copies whose elements move by a rule: padding, flipping, rolling and repeating.

#include <algorithm>

#include "runtime/operator/define.h"
#include "runtime/ops/indexing/lookup.h"
#include "runtime/ops/shapes/families.h"
#include "runtime/ops/shapes/frame.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

/// What is added at the two ends of a dimension. A negative amount is cut off.
template <class Size>
struct Margins {
  Size before = 0;
  Size after = 0;
};

/// A list of pads begins with the two ends of the last dimension.
template <class Size>
Margins<Size> margins_of(const SizesOf<Size>& pads, int64_t dim, int64_t rank) {
  const int64_t first = 2 * (rank - 1 - dim);
  return first < std::ssize(pads) ? Margins<Size>{pads[first], pads[first + 1]} : Margins<Size>{};
}

constexpr auto padded_layout = []<class Size>(const LayoutOf<Size>& self,
                                              const SizesOf<Size>& pads) {
  check(pads.size() % 2 == 0 && std::ssize(pads) <= 2 * self.rank(),
        "{} pads do not suit a tensor of rank {}", pads.size(), self.rank());
  SizesOf<Size> sizes = self.sizes;
  for (int64_t dim = 0; dim < self.rank(); ++dim) {
    const auto [before, after] = margins_of(pads, dim, self.rank());
    check(before >= -sizes[dim] && after >= -sizes[dim],
          "a negative pad cuts off more than there is");
    sizes[dim] = checked_add(checked_add(sizes[dim], before), after);
  }
  return contiguous_layout(self.dtype, sizes);
};

constexpr auto pad_with_constant = [](const Tensor& result, const Tensor& self, const Sizes& pads,
                                      const Value& value) {
  fill_with_number(result, value);
  Layout to = result.layout();
  Layout from = self.layout();
  for (int64_t dim = 0; dim < self.rank(); ++dim) {
    const int64_t before = margins_of(pads, dim, self.rank()).before;
    const int64_t to_start = std::max<int64_t>(before, 0);
    const int64_t from_start = to_start - before;
    const int64_t kept = std::min(to.sizes[dim] - to_start, from.sizes[dim] - from_start);
    if (kept <= 0) return;
    to = narrowed(to, dim, to_start, kept);
    from = narrowed(from, dim, from_start, kept);
  }
  copy_elements(result.view(to), self.view(from));
};

/// A padding has places only where nothing is cut off.
PlacementOf<SymInt> place_padded(std::span<const Fact> facts) {
  const auto self = binding::read(facts[0], binding::As<SymLayout>());
  const auto pads = binding::read(facts[1], binding::As<SymSizes>());
  if (!std::ranges::all_of(pads, [](const SymInt& pad) { return provably_at_most(0, pad); }))
    throw NotInferable();
  SymSizes starts;
  for (int64_t dim = 0; dim < self.rank(); ++dim)
    starts.push_back(margins_of(pads, dim, self.rank()).before);
  return frame(padded_layout(self, pads), starts, self.sizes);
}

/// Fills the dense `result` so that, along each dimension that `moves`, position `index` comes from
/// position `origin(dim, index)` of `self`.
template <class Moves, class Origin>
void rearrange(const Tensor& result, const Tensor& self, const Moves& moves, const Origin& origin) {
  if (result.numel() == 0) return;
  Lookup lookup;
  const DimOrder order = dense_order(result.layout()).value();
  for (const int64_t dim : order) {
    if (!moves(dim)) {
      lookup.add_dims(self.layout(), dim, dim + 1);
      continue;
    }
    std::vector<int64_t> offsets(result.sizes()[dim]);
    for (int64_t index = 0; index < std::ssize(offsets); ++index) {
      offsets[index] = origin(dim, index) * self.strides()[dim];
    }
    lookup.add_table(std::move(offsets));
  }
  lookup.gather(result, self);
}

enum class Border : uint8_t { reflect, replicate, circular };

/// The position inside a dimension that stands in for any `position`.
int64_t position_inside(Border border, int64_t position, int64_t size) {
  if (border == Border::replicate) return std::clamp<int64_t>(position, 0, size - 1);
  if (border == Border::circular) return floor_mod(position, size);
  return position < size ? std::abs(position) : 2 * (size - 1) - position;
}

Operator border_padding(std::string_view schema, Border border) {
  const auto shape = [border]<class Size>(const LayoutOf<Size>& self, const SizesOf<Size>& pads) {
    LayoutOf<Size> result = padded_layout(self, pads);
    for (int64_t dim = self.rank() - std::ssize(pads) / 2; dim < self.rank(); ++dim) {
      const Size& size = self.sizes[dim];
      check(size > 0, "an empty dimension can be padded only with a constant");
      if (border == Border::replicate) continue;
      const auto [before, after] = margins_of(pads, dim, self.rank());
      const Size widest = border == Border::reflect ? size - 1 : size;
      check(before <= widest && after <= widest,
            "padding ({}, {}) is too wide for a dimension of size {}", hint(before), hint(after),
            hint(size));
    }
    return result;
  };
  const auto fill = [border](const Tensor& result, const Tensor& self, const Sizes& pads) {
    const auto is_padded = [&](int64_t dim) { return dim >= self.rank() - std::ssize(pads) / 2; };
    rearrange(result, self, is_padded, [&](int64_t dim, int64_t index) {
      return position_inside(border, index - margins_of(pads, dim, self.rank()).before,
                             self.sizes()[dim]);
    });
  };
  return opaque_into(schema, shape, fill);
}

/// What a GPU makes of a constant padding. The margins are not negative, and go in the order of
/// pads.
Operator with_margins() {
  Operator result = opaque_into(
      "relight::with_margins(Tensor self, Scalar value, int left, int right, int top, int bottom, "
      "int front, int back) -> Tensor",
      []<class Size>(const LayoutOf<Size>& self, Ignored, int64_t left, int64_t right, int64_t top,
                     int64_t bottom, int64_t front, int64_t back) {
        SizesOf<Size> pads = {left, right, top, bottom, front, back};
        pads.resize(std::min<size_t>(pads.size(), 2 * self.rank()));
        return padded_layout(self, pads);
      },
      [](const Tensor& padded, const Tensor& self, const Value& value, int64_t left, int64_t right,
         int64_t top, int64_t bottom, int64_t front, int64_t back) {
        pad_with_constant(padded, self, {left, right, top, bottom, front, back}, value);
      },
      portable);
  result.form = Form::margins;
  return result;
}

void define_padding(Registry& registry) {
  Operator constant_pad =
      opaque_into("relight::constant_pad(Tensor self, int[] pad, Scalar value=0) -> Tensor",
                  padded_layout, pad_with_constant, portable);
  constant_pad.form = Form::padding;
  constant_pad.place = place_padded;
  registry.add(std::move(constant_pad));
  registry.add(with_margins());
  registry.add(
      composite("aten::constant_pad_nd(Tensor self, SymInt[] pad, Scalar value=0) -> Tensor",
                R"(
      if not ops.relight.fits(value, self.dtype) and max(pad + [0]) > 0:
          ops.relight.check_fit(value, self.dtype)
      return ops.relight.in_format_of(ops.relight.constant_pad(self, pad, value), self)
  )"));
  registry.add(
      border_padding("relight::circular_pad(Tensor self, int[] pad) -> Tensor", Border::circular));
  // What is cut off at one end does not come round at the other.
  registry.add(composite("aten::_pad_circular(Tensor self, SymInt[] pad) -> Tensor", R"(
      kept = self
      for i in range(len(pad) // 2):
          before, after = min(pad[2 * i], 0), min(pad[2 * i + 1], 0)
          kept = kept.narrow(-1 - i, -before, kept.size(-1 - i) + before + after)
      return ops.relight.circular_pad(kept, [max(amount, 0) for amount in pad])
  )"));
  registry.add(
      border_padding("relight::reflection_pad(Tensor self, int[] pad) -> Tensor", Border::reflect));
  registry.add(border_padding("relight::replication_pad(Tensor self, int[] pad) -> Tensor",
                              Border::replicate));
  for (const std::string_view border : {"reflection", "replication"}) {
    for (const int rank : {1, 2, 3}) {
      registry.add(composite(
          fmt::format("aten::{}_pad{}d(Tensor self, SymInt[{}] padding) -> Tensor", border, rank,
                      2 * rank),
          fmt::format("return ops.relight.in_format_of(ops.relight.{}_pad(self, padding), self)",
                      border)));
    }
  }
  registry.add(composite(
      "aten::pad(Tensor self, SymInt[] pad, str mode=\"constant\", float? value=None) -> Tensor",
      R"(
      if mode == "constant":
          return torch.constant_pad_nd(self, pad, 0. if value is None else value)
      elif mode == "reflect":
          return ops.relight.in_format_of(ops.relight.reflection_pad(self, pad), self)
      elif mode == "replicate":
          return ops.relight.in_format_of(ops.relight.replication_pad(self, pad), self)
      elif mode == "circular":
          return torch._pad_circular(self, pad)
      else:
          raise NotImplementedError("Unrecognised padding mode " + mode)
  )"));
}

constexpr auto flipped_layout = []<class Size>(const LayoutOf<Size>& self, const Sizes& dims) {
  named_dims(dims, self.rank());
  return dense_like(self);
};

constexpr auto flip = [](const Tensor& result, const Tensor& self, const Sizes& dims) {
  const auto is_flipped = named_dims(dims, self.rank());
  rearrange(
      result, self, [&](int64_t dim) { return is_flipped[dim]; },
      [&](int64_t dim, int64_t index) { return self.sizes()[dim] - 1 - index; });
};

constexpr auto rolled_layout = []<class Size>(const LayoutOf<Size>& self,
                                              const SizesOf<Size>& shifts, const Sizes& dims) {
  check(shifts.size() == dims.size(), "roll(): {} shifts for {} dims", shifts.size(), dims.size());
  for (const int64_t dim : dims) existing_dim(dim, self.rank());
  return contiguous_layout(self.dtype, self.sizes);
};

constexpr auto roll = [](const Tensor& result, const Tensor& self, const Sizes& shifts,
                         const Sizes& dims) {
  Sizes total(self.rank(), 0);
  for (size_t index = 0; index < dims.size(); ++index) {
    const int64_t dim = wrap_dim(dims[index], self.rank());
    total[dim] = floor_mod(wrapping_add(total[dim], shifts[index]), self.sizes()[dim]);
  }
  rearrange(
      result, self, [&](int64_t dim) { return total[dim] != 0; },
      [&](int64_t dim, int64_t index) { return floor_mod(index - total[dim], self.sizes()[dim]); });
};

/// `self` with each dimension preceded by one that counts its repeats.
constexpr auto interleave_repeats = []<class Size>(const LayoutOf<Size>& self,
                                                   const SizesOf<Size>& repeats) {
  check(std::ssize(repeats) >= self.rank(), "repeat(): {} counts for a tensor of rank {}",
        repeats.size(), self.rank());
  LayoutOf<Size> result = self;
  while (result.rank() < std::ssize(repeats)) result = with_unit_dim(std::move(result), 0);
  for (size_t dim = 0; dim < repeats.size(); ++dim) {
    result.sizes.insert(result.sizes.begin() + 2 * dim, repeats[dim]);
    result.strides.insert(result.strides.begin() + 2 * dim, Size(0));
  }
  contiguous_layout(self.dtype, result.sizes);  // Refuses sizes that no tensor can have.
  return result;
};

constexpr auto paired_sizes = []<class Size>(const LayoutOf<Size>& self) {
  SizesOf<Size> sizes;
  for (int64_t dim = 0; dim + 1 < self.rank(); dim += 2)
    sizes.push_back(checked_mul(self.sizes[dim], self.sizes[dim + 1]));
  return sizes;
};

}  // namespace

void define_padding_and_flips(Registry& registry) {
  define_padding(registry);
  registry.add(opaque_into("aten::flip(Tensor self, int[] dims) -> Tensor", flipped_layout, flip));

  registry.add(opaque_into("relight::roll(Tensor self, int[] shifts, int[] dims) -> Tensor",
                           rolled_layout, roll));
  registry.add(composite("aten::roll(Tensor self, SymInt[1] shifts, int[1] dims=[]) -> Tensor", R"(
      if len(dims) == 0:
          return ops.relight.roll(self.flatten(), shifts, [0]).view(self.size())
      else:
          return ops.relight.roll(self, shifts, dims)
  )"));

  registry.add(view("relight::interleave_repeats(Tensor(a) self, int[] repeats) -> Tensor(a)",
                    interleave_repeats));
  registry.add(query("relight::paired_sizes(Tensor self) -> int[]", paired_sizes));
  registry.add(composite("aten::repeat(Tensor self, SymInt[] repeats) -> Tensor", R"(
      repeated = ops.relight.interleave_repeats(self, repeats)
      return ops.relight.compact(repeated).view(ops.relight.paired_sizes(repeated))
  )"));
}

}  // namespace relight
