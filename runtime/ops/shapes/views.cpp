// Views that pick, reorder, add or stretch dimensions.

#include <algorithm>
#include <limits>

#include "runtime/operator/define.h"
#include "runtime/ops/shapes/families.h"
#include "runtime/shape/dims.h"

namespace relight {
namespace {

constexpr auto same = []<class Size>(const LayoutOf<Size>& self) { return self; };

constexpr auto select = []<class Size>(const LayoutOf<Size>& self, int64_t dim, const Size& index) {
  dim = existing_dim(dim, self.rank());
  const Size position = index < 0 ? index + self.sizes[dim] : index;
  if (position < 0 || position >= self.sizes[dim]) {
    fail("select(): index {} out of range for tensor of size {} at dimension {}", hint(index),
         sizes_text(self.sizes), dim);
  }
  return without_dim(narrowed(self, dim, position, Size(1)), dim);
};

/// Where a bound of a slice falls, between `least` and `size`.
template <class Size>
Size slice_position(const Size& bound, const Size& least, const Size& size) {
  // Older files spell an open end as the largest integer.
  if (identical(bound, Size(std::numeric_limits<int64_t>::max()))) return size;
  const Size position = bound < 0 ? bound + size : bound;
  if (position < least) return least;
  return position <= size ? position : size;
}

constexpr auto slice = []<class Size>(const LayoutOf<Size>& self, int64_t dim,
                                      const std::optional<Size>& start,
                                      const std::optional<Size>& end, const Size& step) {
  dim = existing_dim(dim, self.rank());
  check(step > 0, "slice step must be positive");
  const Size& size = self.sizes[dim];
  const Size first = start ? slice_position(*start, Size(0), size) : 0;
  const Size last = end ? slice_position(*end, first, size) : size;
  LayoutOf<Size> result = narrowed(self, dim, first, ceil_div<Size>(last - first, step));
  // A step may be so large that the stride would overflow, but then the stride is never used.
  if (!provably_at_most(result.sizes[dim], Size(1))) {
    result.strides[dim] = wrapping_mul(result.strides[dim], step);
  }
  return result;
};

constexpr auto narrow = []<class Size>(const LayoutOf<Size>& self, int64_t dim, const Size& start,
                                       const Size& length) {
  dim = existing_dim(dim, self.rank());
  const Size& size = self.sizes[dim];
  const Size first = start < 0 ? start + size : start;
  check(first >= 0 && length >= 0 && length <= size - first,
        "narrow(): start {} and length {} do not fit a dimension of size {}", hint(start),
        hint(length), hint(size));
  return narrowed(self, dim, first, length);
};

constexpr auto unsqueeze = []<class Size>(const LayoutOf<Size>& self, int64_t dim) {
  return with_unit_dim(self, wrap_dim(dim, self.rank() + 1));
};

template <class Size>
LayoutOf<Size> squeezed(LayoutOf<Size> layout, const SmallVector<bool>& is_candidate) {
  for (int64_t dim = layout.rank() - 1; dim >= 0; --dim) {
    if (is_candidate[dim] && layout.sizes[dim] == 1) layout = without_dim(std::move(layout), dim);
  }
  return layout;
}

constexpr auto squeeze_all = []<class Size>(const LayoutOf<Size>& self) {
  return squeezed(self, SmallVector<bool>(self.rank(), true));
};
constexpr auto squeeze_dims = []<class Size>(const LayoutOf<Size>& self, const Sizes& dims) {
  return squeezed(self, named_dims(dims, self.rank()));
};
constexpr auto squeeze_dim = []<class Size>(const LayoutOf<Size>& self, int64_t dim) {
  return squeeze_dims(self, {dim});
};

constexpr auto transpose = []<class Size>(LayoutOf<Size> self, int64_t first, int64_t second) {
  first = wrap_dim(first, self.rank());
  second = wrap_dim(second, self.rank());
  if (first != second) {
    std::swap(self.sizes[first], self.sizes[second]);
    std::swap(self.strides[first], self.strides[second]);
  }
  return self;
};

constexpr auto transpose_matrix = []<class Size>(const LayoutOf<Size>& self) {
  check(self.rank() <= 2, "t() expects a tensor with <= 2 dimensions, but self is {}D",
        self.rank());
  return transpose(self, 0, -1);
};

constexpr auto reverse_dims = []<class Size>(LayoutOf<Size> self) {
  std::reverse(self.sizes.begin(), self.sizes.end());
  std::reverse(self.strides.begin(), self.strides.end());
  return self;
};

constexpr auto permute = []<class Size>(const LayoutOf<Size>& self, const Sizes& dims) {
  check(std::ssize(dims) == self.rank(), "permute(): {} dims given for a tensor of rank {}",
        dims.size(), self.rank());
  named_dims(dims, self.rank());
  LayoutOf<Size> result = self;
  for (int64_t dim = 0; dim < self.rank(); ++dim) {
    const int64_t source = wrap_dim(dims[dim], self.rank());
    result.sizes[dim] = self.sizes[source];
    result.strides[dim] = self.strides[source];
  }
  return result;
};

constexpr auto move_dims = []<class Size>(const LayoutOf<Size>& self, const Sizes& sources,
                                          const Sizes& destinations) {
  check(sources.size() == destinations.size(), "movedim(): {} sources for {} destinations",
        sources.size(), destinations.size());
  const auto is_source = named_dims(sources, self.rank());
  const auto is_destination = named_dims(destinations, self.rank());
  if (self.rank() == 0) return self;
  Sizes dims(self.rank());
  for (size_t index = 0; index < sources.size(); ++index) {
    dims[wrap_dim(destinations[index], self.rank())] = sources[index];
  }
  for (int64_t dim = 0, unmoved = 0; dim < self.rank(); ++dim) {
    if (is_destination[dim]) continue;
    while (is_source[unmoved]) ++unmoved;
    dims[dim] = unmoved++;
  }
  return permute(self, dims);
};

constexpr auto expand = []<class Size>(const LayoutOf<Size>& self, SizesOf<Size> sizes) {
  const int64_t added = std::ssize(sizes) - self.rank();
  check(added >= 0, "expand(): {} sizes given for a tensor of rank {}", sizes.size(), self.rank());
  for (int64_t dim = 0; dim < self.rank(); ++dim) {
    if (sizes[added + dim] == -1) sizes[added + dim] = self.sizes[dim];
  }
  contiguous_layout(self.dtype, sizes);  // Refuses sizes that no tensor can have.
  return broadcast_layout(self, sizes);
};

constexpr auto unfold = []<class Size>(const LayoutOf<Size>& self, int64_t dim, const Size& size,
                                       const Size& step) {
  dim = wrap_dim(dim, self.rank());
  LayoutOf<Size> result = at_least_vector(self);
  const Size length = result.sizes[dim];
  const Size stride = result.strides[dim];
  check(size >= 0 && size <= length, "unfold(): a window of {} does not fit a dimension of size {}",
        hint(size), hint(length));
  check(step > 0, "unfold(): step is {} but must be > 0", hint(step));
  result.sizes[dim] = floor_div(length - size, step) + 1;
  if (!identical(result.sizes[dim], Size(1))) result.strides[dim] = wrapping_mul(stride, step);
  result.sizes.push_back(size);
  result.strides.push_back(stride);
  contiguous_layout(self.dtype, result.sizes);  // Refuses sizes that no tensor can have.
  return self.rank() == 0 ? without_dim(result, 0) : result;
};

constexpr auto diagonal = []<class Size>(const LayoutOf<Size>& self, const Size& offset,
                                         int64_t row_dim, int64_t column_dim) {
  row_dim = existing_dim(row_dim, self.rank());
  column_dim = existing_dim(column_dim, self.rank());
  check(row_dim != column_dim, "diagonal dimensions cannot be identical");
  const bool is_above = offset >= 0;
  const int64_t shifted = is_above ? column_dim : row_dim;
  const Size shift = is_above ? offset : wrapping_sub(Size(0), offset);
  LayoutOf<Size> result = self;
  if (shift >= 0 && shift < self.sizes[shifted]) {
    result = narrowed<Size>(self, shifted, shift, self.sizes[shifted] - shift);
  } else {
    result.sizes[shifted] = 0;
  }
  result.sizes.push_back(Size(std::min(result.sizes[row_dim], result.sizes[column_dim])));
  result.strides.push_back(wrapping_add(self.strides[row_dim], self.strides[column_dim]));
  return without_dim(without_dim(result, std::max(row_dim, column_dim)),
                     std::min(row_dim, column_dim));
};

/// Turns a view into the operator that makes its argument that view.
Operator in_place(Operator definition) {
  definition.form = Form::opaque;
  definition.traits.reshapes = true;
  definition.traits.portability = Portability::all;
  definition.infer = nullptr;
  definition.run = [make_view = std::move(definition.run)](Arguments arguments) {
    arguments[0].as_tensor().set_layout(make_view(arguments).as_tensor().layout());
    return arguments[0];
  };
  return definition;
}

void define_selections(Registry& registry) {
  registry.add(view("aten::alias(Tensor(a) self) -> Tensor(a)", same, never_fails));
  registry.add(view("aten::detach(Tensor(a) self) -> Tensor(a)", same, never_fails));
  registry.add(view("prim::data(Tensor(a) a) -> Tensor(a)", same, never_fails));
  registry.add(
      view("aten::select.int(Tensor(a) self, int dim, SymInt index) -> Tensor(a)", select));
  registry.add(
      view("aten::slice.Tensor(Tensor(a) self, int dim=0, SymInt? start=None, SymInt? end=None, "
           "SymInt step=1) -> Tensor(a)",
           slice));
  registry.add(view(
      "aten::narrow(Tensor(a) self, int dim, SymInt start, SymInt length) -> Tensor(a)", narrow));
  registry.add(
      view("aten::unfold(Tensor(a) self, int dimension, int size, int step) -> Tensor(a)", unfold));
  registry.add(
      view("aten::diagonal(Tensor(a) self, int offset=0, int dim1=0, int dim2=1) -> Tensor(a)",
           diagonal));
}

void define_unit_dims(Registry& registry) {
  registry.add(view("aten::unsqueeze(Tensor(a) self, int dim) -> Tensor(a)", unsqueeze));
  registry.add(view("aten::squeeze(Tensor(a) self) -> Tensor(a)", squeeze_all, never_fails));
  registry.add(view("aten::squeeze.dim(Tensor(a) self, int dim) -> Tensor(a)", squeeze_dim));
  registry.add(view("aten::squeeze.dims(Tensor(a) self, int[] dim) -> Tensor(a)", squeeze_dims));
  registry.add(view(
      "aten::expand(Tensor(a) self, SymInt[] size, *, bool implicit=False) -> Tensor(a)", expand));
  registry.add(view("aten::broadcast_to(Tensor(a) self, SymInt[] size) -> Tensor(a)", expand));
  registry.add(composite("aten::expand_as(Tensor(a) self, Tensor other) -> Tensor(a)",
                         "return self.expand(other.size())"));
}

void define_permutations(Registry& registry) {
  registry.add(view("aten::t(Tensor(a) self) -> Tensor(a)", transpose_matrix));
  registry.add(
      view("aten::transpose.int(Tensor(a) self, int dim0, int dim1) -> Tensor(a)", transpose));
  registry.add(
      view("aten::swapaxes(Tensor(a) self, int axis0, int axis1) -> Tensor(a)", transpose));
  registry.add(view("aten::numpy_T(Tensor(a) self) -> Tensor(a)", reverse_dims, never_fails));
  registry.add(view("aten::permute(Tensor(a) self, int[] dims) -> Tensor(a)", permute));
  registry.add(
      view("aten::movedim.intlist(Tensor(a) self, int[] source, int[] destination) -> Tensor(a)",
           move_dims));
  registry.add(
      composite("aten::movedim.int(Tensor(a) self, int source, int destination) -> Tensor(a)",
                "return self.movedim([source], [destination])"));
  registry.add(composite("aten::mT(Tensor(a) self) -> Tensor(a)", "return self.transpose(-2, -1)"));
}

void define_in_place_views(Registry& registry) {
  const auto add = [&](std::string_view schema, auto map) {
    registry.add(in_place(view(schema, map)));
  };
  add("aten::unsqueeze_(Tensor(a!) self, int dim) -> Tensor(a!)", unsqueeze);
  add("aten::squeeze_(Tensor(a!) self) -> Tensor(a!)", squeeze_all);
  add("aten::squeeze_.dim(Tensor(a!) self, int dim) -> Tensor(a!)", squeeze_dim);
  add("aten::squeeze_.dims(Tensor(a!) self, int[] dim) -> Tensor(a!)", squeeze_dims);
  add("aten::t_(Tensor(a!) self) -> Tensor(a!)", transpose_matrix);
  add("aten::transpose_(Tensor(a!) self, int dim0, int dim1) -> Tensor(a!)", transpose);
}

}  // namespace

void define_views(Registry& registry) {
  define_selections(registry);
  define_unit_dims(registry);
  define_permutations(registry);
  define_in_place_views(registry);
}

}  // namespace relight
