// The same elements in the same order, under other sizes.

#include "runtime/operator/define.h"
#include "runtime/ops/shapes/families.h"
#include "runtime/shape/dims.h"

namespace relight {
namespace {

/// `sizes`, with a -1 among them replaced so that they hold `count` elements.
template <class Size>
SizesOf<Size> resolved_sizes(const SizesOf<Size>& sizes, const Size& count) {
  SizesOf<Size> resolved = sizes;
  Size* open = nullptr;
  Size known = 1;
  for (Size& size : resolved) {
    if (size >= 0) {
      known = checked_mul(known, size);
      continue;
    }
    check(size == -1, "invalid shape dimension {}", hint(size));
    check(open == nullptr, "only one dimension can be inferred");
    open = &size;
  }
  if (open != nullptr) {
    check(known != 0, "the size -1 is ambiguous beside a size of 0");
    *open = floor_div(count, known);
    known *= *open;
  }
  if (known != count) {
    fail("shape '{}' is invalid for input of size {}", sizes_text(sizes), hint(count));
  }
  return resolved;
}

/// The view of `self` that has these sizes, if strides can express it.
template <class Size>
std::optional<LayoutOf<Size>> regrouped(const LayoutOf<Size>& self, const SizesOf<Size>& sizes) {
  const Size count = element_count(self.sizes);
  LayoutOf<Size> result = contiguous_layout(self.dtype, resolved_sizes(sizes, count));
  result.offset = self.offset;
  if (is_contiguous(self) || count == 0) return result;

  // From the innermost outward, each evenly strided run of dimensions must be made up of whole
  // dimensions of the result.
  int64_t target = result.rank();
  for (int64_t dim = self.rank() - 1; dim >= 0;) {
    Size length = 1;
    Size stride = 1;
    for (; dim >= 0; --dim) {
      if (self.sizes[dim] == 1) continue;
      if (length == 1) stride = self.strides[dim];
      if (self.strides[dim] != length * stride) break;
      length *= self.sizes[dim];
    }
    for (Size covered = 1; covered != length; covered *= result.sizes[target]) {
      if (target == 0 || covered > length) return std::nullopt;
      result.strides[--target] = covered * stride;
    }
  }
  return result;
}

constexpr auto view_as_sizes = []<class Size>(const LayoutOf<Size>& self,
                                              const SizesOf<Size>& sizes) {
  std::optional<LayoutOf<Size>> result = regrouped(self, sizes);
  check(result.has_value(),
        "view size is not compatible with the tensor's size and stride; use reshape instead");
  return *std::move(result);
};

constexpr auto is_viewable = []<class Size>(const LayoutOf<Size>& self,
                                            const SizesOf<Size>& sizes) {
  return regrouped(self, sizes).has_value();
};

constexpr auto unflatten = []<class Size>(const LayoutOf<Size>& self, int64_t dim,
                                          const SizesOf<Size>& sizes) {
  dim = existing_dim(dim, self.rank());
  check(!sizes.empty(), "unflatten(): sizes must be non-empty");
  const LayoutOf<Size> inner =
      contiguous_layout(self.dtype, resolved_sizes(sizes, self.sizes[dim]));
  LayoutOf<Size> result = without_dim(self, dim);
  for (int64_t index = 0; index < inner.rank(); ++index) {
    result.sizes.insert(result.sizes.begin() + dim + index, inner.sizes[index]);
    result.strides.insert(result.strides.begin() + dim + index,
                          wrapping_mul(inner.strides[index], self.strides[dim]));
  }
  return result;
};

constexpr auto flattened_sizes = []<class Size>(const LayoutOf<Size>& self, int64_t first,
                                                int64_t last) {
  first = wrap_dim(first, self.rank());
  last = wrap_dim(last, self.rank());
  check(first <= last, "flatten() has invalid args: start_dim cannot come after end_dim");
  SizesOf<Size> sizes = at_least_vector(self).sizes;
  for (int64_t dim = first + 1; dim <= last; ++dim) {
    sizes[first] = checked_mul(sizes[first], sizes[dim]);
  }
  sizes.erase(sizes.begin() + first + 1, sizes.begin() + last + 1);
  return sizes;
};

}  // namespace

void define_reshaping(Registry& registry) {
  registry.add(view("aten::view(Tensor(a) self, SymInt[] size) -> Tensor(a)", view_as_sizes));
  registry.add(
      view("aten::unflatten.int(Tensor(a) self, int dim, SymInt[] sizes) -> Tensor(a)", unflatten));
  registry.add(query("relight::is_viewable(Tensor self, int[] sizes) -> bool", is_viewable));
  registry.add(query("relight::flattened_sizes(Tensor self, int first, int last) -> int[]",
                     flattened_sizes));

  registry.add(composite("aten::reshape(Tensor(a) self, SymInt[] shape) -> Tensor(a)", R"(
      if ops.relight.is_viewable(self, shape):
          return self.view(shape)
      else:
          return ops.relight.compact(self).view(shape)
  )"));
  registry.add(composite("aten::view_as(Tensor(a) self, Tensor other) -> Tensor(a)",
                         "return self.view(other.size())"));
  registry.add(composite("aten::reshape_as(Tensor(a) self, Tensor other) -> Tensor(a)",
                         "return self.reshape(other.size())"));
  registry.add(composite(
      "aten::flatten.using_ints(Tensor(a) self, int start_dim=0, int end_dim=-1) -> Tensor(a)",
      "return self.reshape(ops.relight.flattened_sizes(self, start_dim, end_dim))"));
}

}  // namespace relight
