// Elements picked by tensors of indices or by masks.

#include <algorithm>

#include "runtime/operator/define.h"
#include "runtime/ops/indexing/families.h"
#include "runtime/ops/indexing/indices.h"
#include "runtime/ops/indexing/lookup.h"
#include "runtime/ops/indexing/masks.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"
#include "runtime/tensor_walk.h"

namespace relight {
namespace {

bool is_mask(DType dtype) { return dtype == DType::boolean || dtype == DType::uint8; }

/// Adds to `offsets`, one for each element of `sizes`, how far `index` moves along a dimension.
void add_offsets(std::vector<int64_t>& offsets, const Sizes& sizes, const Tensor& index,
                 const Layout& source, int64_t dim, bool may_count_from_end) {
  const Tensor wide = converted(index, DType::int64);
  const Layout spread = broadcast_layout(wide.layout(), sizes);
  const int64_t* indices = wide.data<int64_t>();
  const int64_t size = source.sizes[dim];
  const int64_t stride = source.strides[dim];
  int64_t* offset = offsets.data();
  for_each_element<1>(sizes, {&spread.strides}, [&](const Offsets<1>& at) {
    const int64_t position = indices[at[0]];
    check_index(position, may_count_from_end ? -size : 0, size);
    *offset =
        wrapping_add(*offset, wrapping_mul(position < 0 ? position + size : position, stride));
    ++offset;
  });
}

void select_by_index(const Tensor& result, const Tensor& self, int64_t dim, const Tensor& index) {
  const Layout source = at_least_vector(self.layout());
  dim = wrap_dim(dim, source.rank());
  std::vector<int64_t> offsets(index.numel());
  add_offsets(offsets, index.sizes(), index, source, dim, false);
  Lookup lookup;
  lookup.add_dims(source, 0, dim);
  lookup.add_table(std::move(offsets));
  lookup.add_dims(source, dim + 1, source.rank());
  lookup.gather(result, self);
}

constexpr auto index_select_layout = []<class Size>(const LayoutOf<Size>& self, int64_t dim,
                                                    const LayoutOf<Size>& index) {
  check(index.rank() <= 1, "index_select(): Index is supposed to be a vector");
  check_index_dtype(index.dtype);
  dim = wrap_dim(dim, self.rank());
  SizesOf<Size> sizes = self.sizes;
  if (self.rank() == 0) {
    check(element_count(index.sizes) == 1, "index_select(): Index to scalar can have only 1 value");
  } else {
    sizes[dim] = element_count(index.sizes);
  }
  return contiguous_layout(self.dtype, sizes);
};

constexpr auto embedding_layout = []<class Size>(const LayoutOf<Size>& weight,
                                                 const LayoutOf<Size>& indices) {
  check(weight.rank() == 2, "embedding(): 'weight' must be 2-D");
  check_index_dtype(indices.dtype);
  SizesOf<Size> sizes = indices.sizes;
  sizes.push_back(weight.sizes[1]);
  return contiguous_layout(weight.dtype, sizes);
};

constexpr auto gather_layout = []<class Size>(const LayoutOf<Size>& self, int64_t dim,
                                              const LayoutOf<Size>& index) {
  dim = wrap_dim(dim, self.rank());
  const SizesOf<Size> available = at_least_vector(self).sizes;
  const SizesOf<Size> wanted = at_least_vector(index).sizes;
  if (element_count(wanted) != 0) {
    check_index_dtype(index.dtype);
    check(wanted.size() == available.size(),
          "gather(): the index must have as many dimensions as the input");
    for (int64_t other = 0; other < std::ssize(wanted); ++other) {
      check(other == dim || wanted[other] <= available[other],
            "gather(): the index is larger than the input at dimension {}", other);
    }
  }
  return contiguous_layout(self.dtype, index.sizes);
};

constexpr auto gather = [](const Tensor& result, const Tensor& self, int64_t dim,
                           const Tensor& index) {
  const Tensor wide = converted(index, DType::int64);
  const Layout indices = at_least_vector(wide.layout());
  Layout source = at_least_vector(self.layout());
  dim = wrap_dim(dim, source.rank());
  const int64_t stride = std::exchange(source.strides[dim], 0);
  visit_item_size(self.dtype(), [&]<class T>() {
    T* to = result.data<T>();
    const T* from = self.data<T>();
    const int64_t* positions = wide.data<int64_t>();
    for_each_element<2>(indices.sizes, {&indices.strides, &source.strides},
                        [&](const Offsets<2>& at) {
                          check_index(positions[at[0]], 0, source.sizes[dim]);
                          *to++ = from[at[1] + positions[at[0]] * stride];
                        });
  });
};

/// How NumPy's advanced indexing arranges its result: the dimensions that no tensor indexes keep
/// their order, and the indices' common sizes go among them.
template <class Size>
struct Arrangement {
  /// `indices` has the layout of the index, if any, for each of the first dimensions of `self`.
  Arrangement(const LayoutOf<Size>& self, const std::vector<std::optional<LayoutOf<Size>>>& indices)
      : rest(self) {
    check(std::ssize(indices) <= self.rank(), "too many indices for tensor of dimension {}",
          self.rank());
    std::optional<int64_t> later;
    bool are_adjacent = true;
    for (int64_t dim = std::ssize(indices) - 1; dim >= 0; --dim) {
      if (!indices[dim]) continue;
      check_index_dtype(indices[dim]->dtype);
      index_sizes = broadcast_sizes(index_sizes, indices[dim]->sizes);
      rest = without_dim(std::move(rest), dim);
      are_adjacent = are_adjacent && later.value_or(dim + 1) == dim + 1;
      later = dim;
    }
    position = are_adjacent ? later.value_or(0) : 0;
  }

  LayoutOf<Size> result() const {
    SizesOf<Size> sizes = rest.sizes;
    sizes.insert(sizes.begin() + position, index_sizes.begin(), index_sizes.end());
    return contiguous_layout(rest.dtype, sizes);
  }

  LayoutOf<Size> rest;
  SizesOf<Size> index_sizes;
  int64_t position = 0;
};

using Indices = std::vector<std::optional<Tensor>>;

/// Replaces each mask by one vector of positions for each dimension that it covers. A mask of rank
/// 0 covers none, so `source` gains a dimension for it.
Indices without_masks(Layout& source, const Indices& indices) {
  Indices plain;
  for (const std::optional<Tensor>& index : indices) {
    if (!index || !is_mask(index->dtype())) {
      plain.push_back(index);
      continue;
    }
    const int64_t first = std::ssize(plain);
    check(first + index->rank() <= source.rank(), "too many indices for tensor of dimension {}",
          source.rank());
    if (index->rank() == 0) source = with_unit_dim(source, first);
    const Tensor mask = index->view(at_least_vector(index->layout()));
    const Tensor positions = nonzero(mask);
    for (int64_t dim = 0; dim < mask.rank(); ++dim) {
      if (mask.sizes()[dim] != source.sizes[first + dim]) {
        fail("the shape of the mask {} does not match the indexed tensor {}",
             sizes_text(mask.sizes()), sizes_text(source.sizes));
      }
      plain.emplace_back(
          positions.view(without_dim(narrowed<int64_t>(positions.layout(), 1, dim, 1), 1)));
    }
  }
  return plain;
}

/// The layout of `self[indices]`, and where in `self` its elements are.
std::pair<Layout, Lookup> locate(const Tensor& self, const Indices& given) {
  Layout source = self.layout();
  const Indices indices = without_masks(source, given);
  std::vector<std::optional<Layout>> layouts;
  for (const auto& index : indices)
    layouts.push_back(index ? std::optional(index->layout()) : std::nullopt);
  const Arrangement<int64_t> arrangement(source, layouts);
  Layout result = arrangement.result();

  std::vector<int64_t> offsets(element_count(arrangement.index_sizes));
  for (int64_t dim = 0; dim < std::ssize(indices); ++dim) {
    if (indices[dim])
      add_offsets(offsets, arrangement.index_sizes, *indices[dim], source, dim, true);
  }
  Lookup lookup;
  lookup.add_dims(arrangement.rest, 0, arrangement.position);
  lookup.add_table(std::move(offsets));
  lookup.add_dims(arrangement.rest, arrangement.position, arrangement.rest.rank());
  return {std::move(result), std::move(lookup)};
}

constexpr auto index_kernel = [](const Tensor& self, const Indices& indices) {
  auto [layout, lookup] = locate(self, indices);
  Tensor result = Tensor::empty(std::move(layout));
  lookup.gather(result, self);
  return result;
};

constexpr auto index_layout = []<class Size>(const LayoutOf<Size>& self,
                                             const std::vector<LayoutOf<Size>>& indices) {
  if (std::ranges::any_of(indices, is_mask, &LayoutOf<Size>::dtype)) throw NotInferable{};
  return Arrangement<Size>(self, {indices.begin(), indices.end()}).result();
};

template <class T>
T sum_of(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(wrapping_add(a, b));
  } else {
    return T(a + b);
  }
}

constexpr auto index_put = [](const Tensor& self, const Indices& indices, const Tensor& values,
                              bool accumulate) {
  if (values.rank() > 0) check_same_dtype(self.layout(), values.layout());
  const auto [layout, lookup] = locate(self, indices);
  Layout given = values.layout();
  while (given.rank() > layout.rank() && given.sizes[0] == 1) given = without_dim(given, 0);
  // The copy also keeps the values from changing, where they overlap `self`.
  const Tensor spread = Tensor::empty(layout);
  copy_elements(spread, values.view(given));
  visit_dtype(self.dtype(), [&]<class T>() {
    T* to = self.data<T>();
    const T* from = spread.data<T>();
    lookup.for_each_offset([&](int64_t offset) {
      to[offset] = accumulate ? sum_of(to[offset], *from) : *from;
      ++from;
    });
  });
  return self;
};

void define_advanced_indexing(Registry& registry) {
  // Lists are invariant, so a list without `None` needs overloads of its own.
  // The narrower overloads come first, or else no pattern in IR text could name them.
  registry.add(opaque("aten::index.Tensor_hacked_twin(Tensor self, Tensor[] indices) -> Tensor",
                      index_kernel, index_layout, checks_elements));
  registry.add(opaque("aten::index.Tensor(Tensor self, Tensor?[] indices) -> Tensor", index_kernel,
                      index_layout, checks_elements));
  for (const auto& [overload, list] : {std::pair{".hacked_twin", "Tensor[]"}, {"", "Tensor?[]"}}) {
    const std::string rest =
        fmt::format("self, {} indices, Tensor values, bool accumulate=False)", list);
    registry.add(
        opaque(fmt::format("aten::index_put_{}(Tensor(a!) {} -> Tensor(a!)", overload, rest),
               index_put, checks_elements));
    registry.add(composite(fmt::format("aten::index_put{}(Tensor {} -> Tensor", overload, rest),
                           "return self.clone().index_put_(indices, values, accumulate)"));
    registry.add(
        composite(fmt::format("aten::_unsafe_index_put{}(Tensor {} -> Tensor", overload, rest),
                  "return self.index_put(indices, values, accumulate)"));
    registry.add(composite(
        fmt::format("aten::_index_put_impl_{}(Tensor(a!) self, {} indices, Tensor values, bool "
                    "accumulate=False, bool unsafe=False) -> Tensor(a!)",
                    overload, list),
        "return self.index_put_(indices, values, accumulate)"));
    registry.add(
        composite(fmt::format("aten::_unsafe_index.Tensor{}(Tensor self, {} indices) -> Tensor",
                              *overload == 0 ? "" : "_hacked_twin", list),
                  "return torch.index(self, indices)"));
  }
  registry.add(opaque("aten::nonzero(Tensor self) -> Tensor",
                      [](const Tensor& self) { return nonzero(self); }));
  registry.add(composite("aten::masked_select(Tensor self, Tensor mask) -> Tensor", R"(
      if mask.dtype != torch.bool and mask.dtype != torch.uint8:
          raise RuntimeError("masked_select: expected a mask of bools")
      spread = ops.relight.convert_like(self, mask, mask.dtype)
      return torch.index(self.expand_as(spread), [spread])
  )"));
}

}  // namespace

void define_subscripts(Registry& registry) {
  registry.add(opaque_into(
      "aten::index_select(Tensor self, int dim, Tensor index) -> Tensor", index_select_layout,
      [](const Tensor& result, const Tensor& self, int64_t dim, const Tensor& index) {
        select_by_index(result, self, dim, index);
      },
      checks_elements));
  registry.add(opaque_into(
      "aten::embedding(Tensor weight, Tensor indices, SymInt padding_idx=-1, bool "
      "scale_grad_by_freq=False, bool sparse=False) -> Tensor",
      embedding_layout,
      [](const Tensor& result, const Tensor& weight, const Tensor& indices) {
        select_by_index(result, weight, 0, indices);
      },
      checks_elements));
  registry.add(opaque_into(
      "aten::gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor",
      gather_layout, gather, checks_elements));
  define_advanced_indexing(registry);
}

}  // namespace relight
