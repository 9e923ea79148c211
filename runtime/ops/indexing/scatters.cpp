// Writes to the positions that an index gives along one dimension. `scatter` has a position for
// each element. `index_add` and its kin have one for each slice, and scatter with an expanded
// index.

#include "runtime/formula/expr.h"
#include "runtime/operator/define.h"
#include "runtime/ops/indexing/families.h"
#include "runtime/ops/indexing/indices.h"
#include "runtime/ops/working_dtype.h"
#include "runtime/ops/writable.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"
#include "runtime/tensor_walk.h"

namespace relight {
namespace {

// Each way to combine serves numbers and formulas alike.

template <class T>
  requires std::is_arithmetic_v<T>
T where(int condition, T a, T b) {
  return condition != 0 ? a : b;
}
using relight::where;

constexpr auto replace = []<class T>(T /*old*/, T given) { return given; };
constexpr auto add = []<class T>(T old, T given) {
  if constexpr (std::is_integral_v<T>) {
    return wrapping_add(old, given);
  } else {
    return old + given;
  }
};
constexpr auto multiply = []<class T>(T old, T given) {
  if constexpr (std::is_integral_v<T>) {
    return wrapping_mul(old, given);
  } else {
    return old * given;
  }
};
constexpr auto larger = []<class T>(T old, T given) {
  return where((given > old) | (given != given), given, old);
};
constexpr auto smaller = []<class T>(T old, T given) {
  return where((given < old) | (given != given), given, old);
};

/// Elements that go from a source to their positions. The strides of `run` are the target's, the
/// positions' and the source's, and a position counts `step` elements of the target.
struct Row {
  std::byte* target;
  const int64_t* positions;
  const std::byte* source;
  int64_t step;
  Run<3> run;
};
using RowWriter = void (*)(const Row&);

template <class T, auto combine>
void write_row(const Row& row) {
  T* to = reinterpret_cast<T*>(row.target);
  const T* from = reinterpret_cast<const T*>(row.source);
  const auto [size, strides] = row.run;
  if (strides == Offsets<3>{1, 0, 1}) {
    to += *row.positions * row.step;
    for (int64_t at = 0; at < size; ++at) to[at] = combine(to[at], from[at]);
    return;
  }
  for (int64_t at = 0; at < size; ++at) {
    T& element = to[at * strides[0] + row.positions[at * strides[1]] * row.step];
    element = combine(element, from[at * strides[2]]);
  }
}

/// Writes nothing unless every position is valid.
void scatter_rows(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src,
                  RowWriter write) {
  if (index.numel() == 0) return;
  const auto apart_from_self = [&](const Tensor& operand) {
    return operand.storage()->overlaps(*self.storage()) ? clone(operand) : operand;
  };
  Layout target = at_least_vector(self.layout());
  dim = wrap_dim(dim, target.rank());
  const int64_t step = std::exchange(target.strides[dim], 0);
  const Tensor positions = checked_positions(apart_from_self(index), target.sizes[dim]);
  const Tensor source = apart_from_self(src);
  const Layout walked = at_least_vector(positions.layout());
  const Layout given = at_least_vector(source.layout());
  const int64_t item = item_size(self.dtype());
  for_each_row<3>(walked.sizes, {&target.strides, &walked.strides, &given.strides},
                  [&](const Offsets<3>& at, const Run<3>& run) {
                    write({self.bytes() + at[0] * item, positions.data<int64_t>() + at[1],
                           source.bytes() + at[2] * item, step, run});
                  });
}

constexpr auto scatter_layout = []<class Size>(const LayoutOf<Size>& self, int64_t dim,
                                               const LayoutOf<Size>& index,
                                               const LayoutOf<Size>& src) {
  dim = wrap_dim(dim, self.rank());
  check_same_dtype(self, src);
  check_writable(self);
  const SizesOf<Size> wanted = at_least_vector(index).sizes;
  if (element_count(wanted) == 0) return self;
  check_index_dtype(index.dtype);
  const SizesOf<Size> room = at_least_vector(self).sizes;
  const SizesOf<Size> given = at_least_vector(src).sizes;
  check(wanted.size() == room.size() && wanted.size() == given.size(),
        "scatter(): the index must have as many dimensions as the input and the source");
  for (int64_t other = 0; other < std::ssize(wanted); ++other) {
    check(wanted[other] <= given[other] && (other == dim || wanted[other] <= room[other]),
          "scatter(): the index is larger than the input or the source at dimension {}", other);
  }
  return self;
};

using Scatter = void (*)(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src);

void scatter_over(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src) {
  visit_item_size(self.dtype(),
                  [&]<class T>() { scatter_rows(self, dim, index, src, write_row<T, replace>); });
}

/// Works in a wider dtype, so that 16-bit floats are rounded only once.
template <auto combine>
void scatter_onto(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src) {
  const DType dtype = working_dtype(self.dtype());
  const Tensor totals = converted(self, dtype);
  scatter_rows(
      totals, dim, index, converted(src, dtype),
      visit_working_dtype(dtype, []<class T>() -> RowWriter { return write_row<T, combine>; }));
  if (!totals.is(self)) copy_elements(self, totals);
}

Operator scatter_kernel(std::string_view name, Scatter scatter, Accumulation accumulation = {}) {
  const auto kernel = [scatter](const Tensor& self, int64_t dim, const Tensor& index,
                                const Tensor& src) {
    scatter_layout(self.layout(), dim, index.layout(), src.layout());
    scatter(self, dim, index, src);
    return self;
  };
  Operator result = opaque(
      fmt::format("{}(Tensor(a!) self, int dim, Tensor index, Tensor src) -> Tensor(a!)", name),
      kernel, scatter_layout, checks_elements);
  result.form = Form::scatter;
  result.accumulation = accumulation;
  return result;
}

template <auto combine>
Operator combining_scatter(std::string_view name) {
  return scatter_kernel(name, scatter_onto<combine>, {combine});
}

/// The operator that does to a copy what its in-place form does.
void add_copying_form(Registry& registry, std::string_view name, std::string_view overload,
                      std::string_view parameters, std::string_view arguments) {
  registry.add(composite(
      fmt::format("aten::{}{}(Tensor self, int dim, Tensor index, {}) -> Tensor", name, overload,
                  parameters),
      fmt::format("return ops.relight.compact(self).{}_(dim, index, {})", name, arguments)));
}

void add_both_forms(Registry& registry, std::string_view name, std::string_view overload,
                    std::string_view parameters, std::string_view arguments,
                    std::string_view body) {
  registry.add(
      composite(fmt::format("aten::{}_{}(Tensor(a!) self, int dim, Tensor index, {}) -> Tensor(a!)",
                            name, overload, parameters),
                body));
  add_copying_form(registry, name, overload, parameters, arguments);
}

void define_element_scatters(Registry& registry) {
  registry.add(scatter_kernel("aten::scatter_.src", scatter_over));
  registry.add(combining_scatter<add>("aten::scatter_add_"));
  registry.add(combining_scatter<multiply>("relight::scatter_prod_"));
  registry.add(combining_scatter<larger>("relight::scatter_amax_"));
  registry.add(combining_scatter<smaller>("relight::scatter_amin_"));
  add_copying_form(registry, "scatter", ".src", "Tensor src", "src");
  add_copying_form(registry, "scatter_add", "", "Tensor src", "src");

  add_both_forms(registry, "scatter", ".value", "Scalar value", "value", R"(
      src = ops.relight.element(value, self.dtype).expand_as(index)
      return self.scatter_(dim, index, src)
  )");
  add_both_forms(registry, "scatter", ".reduce", "Tensor src, *, str reduce", "src, reduce=reduce",
                 R"(
      if reduce == "add":
          return self.scatter_add_(dim, index, src)
      elif reduce == "multiply":
          return ops.relight.scatter_prod_(self, dim, index, src)
      else:
          raise RuntimeError("reduce argument must be either add or multiply")
  )");
  add_both_forms(registry, "scatter", ".value_reduce", "Scalar value, *, str reduce",
                 "value, reduce=reduce", R"(
      src = ops.relight.element(value, self.dtype).expand_as(index)
      return self.scatter_(dim, index, src, reduce=reduce)
  )");

  registry.add(composite(
      "aten::scatter_reduce.two(Tensor self, int dim, Tensor index, Tensor src, str reduce, *, "
      "bool include_self=True) -> Tensor",
      R"(
      result = ops.relight.compact(self)
      if reduce == "sum" or reduce == "mean":
          if not include_self:
              result.scatter_(dim, index, 0)
          result.scatter_add_(dim, index, src)
      elif reduce == "prod":
          if not include_self:
              result.scatter_(dim, index, 1)
          ops.relight.scatter_prod_(result, dim, index, src)
      else:
          if not include_self and self.is_floating_point():
              result.scatter_(dim, index, float("inf") if reduce.endswith("min") else float("-inf"))
          elif not include_self:
              result.scatter_(dim, index, src)
          if reduce == "amax" or reduce == "max":
              ops.relight.scatter_amax_(result, dim, index, src)
          elif reduce == "amin" or reduce == "min":
              ops.relight.scatter_amin_(result, dim, index, src)
          else:
              raise RuntimeError("reduce argument must be either sum, prod, mean, amax or amin")
      if reduce != "mean":
          return result
      counts = torch.full(self.size(), int(include_self), dtype=torch.int64)
      counts = counts.scatter_(dim, index, 1, reduce="add").clamp_min(1)
      if self.is_floating_point():
          return result / counts
      else:
          return torch.floor_divide(result, counts).to(self.dtype)
  )"));
}

/// The vector `index` along `dim`, and repeated along the other dimensions of `self`.
constexpr auto slice_index = []<class Size>(const LayoutOf<Size>& index, const LayoutOf<Size>& self,
                                            int64_t dim) {
  check(index.rank() <= 1, "the index is supposed to be a vector");
  dim = wrap_dim(dim, self.rank());
  const LayoutOf<Size> vector = at_least_vector(index);
  LayoutOf<Size> result = vector;
  result.sizes = at_least_vector(self).sizes;
  result.sizes[dim] = vector.sizes[0];
  result.strides.assign(result.sizes.size(), Size(0));
  result.strides[dim] = vector.strides[0];
  contiguous_layout(index.dtype, result.sizes);  // Refuses sizes that no tensor can have.
  return result;
};

/// `source`, if it has exactly the slices that a `slice_index` asks for.
constexpr auto as_slices = []<class Size>(const LayoutOf<Size>& source,
                                          const LayoutOf<Size>& index) {
  LayoutOf<Size> slices = at_least_vector(source);
  if (slices.sizes != index.sizes) {
    fail("the source must have the shape {}, but has {}", sizes_text(index.sizes),
         sizes_text(source.sizes));
  }
  return slices;
};

void define_slice_scatters(Registry& registry) {
  registry.add(view("relight::slice_index(Tensor(a) index, Tensor self, int dim) -> Tensor(a)",
                    slice_index));
  registry.add(view("relight::as_slices(Tensor(a) source, Tensor index) -> Tensor(a)", as_slices));

  add_both_forms(registry, "index_copy", "", "Tensor source", "source", R"(
      spread = ops.relight.slice_index(index, self, dim)
      return self.scatter_(dim, spread, ops.relight.as_slices(source, spread))
  )");
  add_both_forms(registry, "index_add", "", "Tensor source, *, Scalar alpha=1",
                 "source, alpha=alpha", R"(
      spread = ops.relight.slice_index(index, self, dim)
      terms = source if alpha == 1 else source * ops.relight.scalar_tensor(alpha, source.dtype)
      return self.scatter_add_(dim, spread, ops.relight.as_slices(terms, spread))
  )");
  add_both_forms(registry, "index_fill", ".int_Scalar", "Scalar value", "value", R"(
      size = self.size(dim) if self.dim() > 0 else 1
      spread = ops.relight.slice_index(torch.where(index < 0, index + size, index), self, dim)
      return self.scatter_(dim, spread, ops.relight.element(value, self.dtype).expand_as(spread))
  )");
  // With a mask, a slice that is named twice counts once in the gradient of `value`.
  add_both_forms(registry, "index_fill", ".int_Tensor", "Tensor value", "value", R"(
      if value.dim() != 0:
          raise RuntimeError("index_fill_ only supports a 0-dimensional value tensor")
      sizes = [1] * self.dim()
      if self.dim() > 0:
          sizes[dim] = self.size(dim)
      chosen = torch.zeros(sizes, dtype=torch.bool).index_fill_(dim, index, True)
      return self.masked_fill_(chosen, value)
  )");
  registry.add(composite(
      "aten::index_reduce(Tensor self, int dim, Tensor index, Tensor source, str reduce, *, bool "
      "include_self=True) -> Tensor",
      R"(
      spread = ops.relight.slice_index(index, self, dim)
      slices = ops.relight.as_slices(source, spread)
      return self.scatter_reduce(dim, spread, slices, reduce, include_self=include_self)
  )"));
}

}  // namespace

void define_scatters(Registry& registry) {
  define_element_scatters(registry);
  define_slice_scatters(registry);
}

}  // namespace relight
