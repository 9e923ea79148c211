// Running totals and extrema along a dimension, and the differences that undo them.

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <vector>

#include "runtime/formula/expr.h"
#include "runtime/operator/define.h"
#include "runtime/operator/shared_schemas.h"
#include "runtime/ops/reductions/families.h"
#include "runtime/ops/working_dtype.h"
#include "runtime/shape/dims.h"
#include "runtime/support/thread_pool.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

/// A copy in 64-bit numbers, which hold every other dtype's exactly.
Tensor wide_copy(const Tensor& tensor) {
  Tensor wide =
      Tensor::empty(is_floating(tensor.dtype()) ? DType::float64 : DType::int64, tensor.sizes());
  copy_elements(wide, tensor);
  return wide;
}

/// Calls `visit(previous, current, position)` with the offsets of each two neighbors along `dim` in
/// a contiguous tensor, in the order of memory. `position` is the second one's along `dim`.
template <class Visit>
void for_each_step(const Tensor& tensor, int64_t dim, const Visit& visit) {
  if (tensor.numel() <= 1) return;
  dim = wrap_dim(dim, tensor.rank());
  const int64_t length = tensor.sizes()[dim];
  const int64_t stride = tensor.strides()[dim];
  if (length == 1) return;
  for (int64_t block = 0, end = tensor.numel(); block < end; block += length * stride) {
    for (int64_t position = 1; position < length; ++position) {
      const int64_t row = block + position * stride;
      for (int64_t at = row; at < row + stride; ++at) visit(at - stride, at, position);
    }
  }
}

/// Fills the contiguous `totals` from `terms`, which are alike. Each running total is a `Total`.
template <class T, class Total, class Combine>
void accumulate_along(const Tensor& totals, const Tensor& terms, int64_t dim, Total identity,
                      const Combine& combine) {
  constexpr int64_t elements_per_task = 16384;
  if (totals.numel() == 0) return;
  const Layout layout = at_least_vector(totals.layout());
  dim = wrap_dim(dim, layout.rank());
  const int64_t length = layout.sizes[dim];
  const int64_t width = element_count(Sizes(layout.sizes.begin() + dim + 1, layout.sizes.end()));
  const int64_t block = length * width;
  parallel_for(totals.numel() / block, ceil_div(elements_per_task, block),
               [&](int64_t begin, int64_t end) {
                 const T* from = terms.data<T>() + begin * block;
                 T* to = totals.data<T>() + begin * block;
                 std::vector<Total> row(width);
                 for (int64_t number = begin; number < end; ++number) {
                   if (width == 1) {
                     // A single total stays in a register.
                     Total total = identity;
                     for (int64_t step = 0; step < length; ++step)
                       *to++ = static_cast<T>(total = combine(total, static_cast<Total>(*from++)));
                     continue;
                   }
                   std::ranges::fill(row, identity);
                   for (int64_t step = 0; step < length; ++step) {
                     for (Total& total : row)
                       *to++ = static_cast<T>(total = combine(total, static_cast<Total>(*from++)));
                   }
                 }
               });
}

/// Totals have 64 bits. Integers are unsigned there, so that they wrap.
template <class Combine>
void scan(const Tensor& result, const Tensor& self, int64_t dim, double identity, Combine combine) {
  const DType dtype = working_dtype(result.dtype());
  const Tensor terms = contiguous(converted(converted(self, result.dtype()), dtype));
  const Tensor totals = dtype == result.dtype() ? result : Tensor::empty(dtype, result.sizes());
  visit_working_dtype(dtype, [&]<class T>() {
    using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
    if constexpr (std::is_same_v<std::invoke_result_t<Combine, Total, Total>, Total>)
      accumulate_along<T>(totals, terms, dim, static_cast<Total>(identity), combine);
  });
  if (!totals.is(result)) copy_elements(result, totals);
}

template <class Size>
LayoutOf<Size> scan_layout(const LayoutOf<Size>& self, int64_t dim, DType dtype) {
  wrap_dim(dim, self.rank());
  return contiguous_layout(dtype, self.sizes);
}

template <class Combine>
Operator running_total(std::string_view name, int identity) {
  Operator result = opaque_into(
      fmt::format("aten::{}(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor", name),
      []<class Size>(const LayoutOf<Size>& self, int64_t dim, std::optional<DType> dtype) {
        return scan_layout(self, dim,
                           dtype.value_or(is_floating(self.dtype) ? self.dtype : DType::int64));
      },
      [identity](const Tensor& totals, const Tensor& self, int64_t dim) {
        scan(totals, self, dim, identity, Combine());
      });
  result.form = Form::scan;
  result.accumulation = {[](Expr total, Expr term) { return Combine()(total, term); }, identity};
  return result;
}

double add_in_logarithms(double a, double b) {
  if (std::isinf(a) && a == b) return a;
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

Operator running_log_sum() {
  return opaque_into(
      "aten::logcumsumexp(Tensor self, int dim) -> Tensor",
      []<class Size>(const LayoutOf<Size>& self, int64_t dim) {
        check(is_floating(self.dtype), "logcumsumexp is not implemented for {}",
              dtype_name(self.dtype));
        return scan_layout(self, dim, self.dtype);
      },
      [](const Tensor& result, const Tensor& self, int64_t dim) {
        scan(result, self, dim, -std::numeric_limits<double>::infinity(), add_in_logarithms);
      });
}

/// NaN beats every number, and of equals the later wins.
template <class T>
void find_leaders(const Tensor& result, const Tensor& wide, int64_t dim, bool greatest) {
  T* best = wide.data<T>();
  auto* leaders = result.data<int64_t>();
  std::fill_n(leaders, result.numel(), 0);
  for_each_step(wide, dim, [&](int64_t previous, int64_t current, int64_t position) {
    const T x = best[current];
    const bool leads = std::isnan(x) || (greatest ? x >= best[previous] : x <= best[previous]);
    leaders[current] = leads ? position : leaders[previous];
    best[current] = leads ? x : best[previous];
  });
}

void define_running_extrema(Registry& registry) {
  registry.add(opaque_into(
      "relight::leaders(Tensor self, int dim, bool greatest) -> Tensor",
      []<class Size>(const LayoutOf<Size>& self, int64_t dim) {
        return scan_layout(self, dim, DType::int64);
      },
      [](const Tensor& result, const Tensor& self, int64_t dim, bool greatest) {
        const auto find = is_floating(self.dtype()) ? find_leaders<double> : find_leaders<int64_t>;
        find(result, wide_copy(self), dim, greatest);
      }));
  for (const auto& [name, greatest] : {std::pair{"cummax", "True"}, {"cummin", "False"}}) {
    registry.add(composite(
        fmt::format("aten::{}(Tensor self, int dim) -> (Tensor values, Tensor indices)", name),
        fmt::format(R"(
      indices = ops.relight.leaders(self, dim, {})
      return ops.relight.take_along(self, dim, indices), indices
  )",
                    greatest)));
  }
}

void define_differences(Registry& registry) {
  registry.add(
      composite("aten::diff(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? "
                "append=None) -> Tensor",
                R"(
      if n < 0 or self.dim() == 0:
          raise RuntimeError("diff expects a non-negative order, and at least one dimension")
      if n == 0:
          return self.clone()
      result = self
      if prepend is not None:
          result = torch.cat([prepend, result], dim)
      if append is not None:
          result = torch.cat([result, append], dim)
      for _ in range(min(n, result.size(dim) + 1)):
          earlier = result.slice(dim, 0, -1)
          later = result.slice(dim, 1)
          result = later != earlier if result.dtype == torch.bool else later - earlier
      return result
  )"));

  registry.add(composite("relight::trapezoids.x(Tensor y, Tensor x, int dim) -> Tensor", R"(
      if x.dim() == 1 and x.size(0) != y.size(dim):
          raise RuntimeError("trapezoid: There must be one `x` value for each sample point")
      points = ops.relight.place_dims(x, [dim], y.dim()) if x.dim() == 1 else x
      along = dim - y.dim() if dim >= 0 else dim
      return (y.slice(dim, 0, -1) + y.slice(dim, 1)) * points.diff(1, along) / 2
  )"));
  registry.add(composite("relight::trapezoids.dx(Tensor y, Scalar dx, int dim) -> Tensor",
                         "return (y.slice(dim, 0, -1) + y.slice(dim, 1)) * dx / 2"));
  for (const auto& [signature, spacing] : {std::pair{".x(Tensor y, Tensor x, *, int dim=-1)", "x"},
                                           {".dx(Tensor y, *, Scalar dx=1, int dim=-1)", "dx"}}) {
    const std::string areas = fmt::format("return ops.relight.trapezoids(y, {}, dim)", spacing);
    add_composites(registry, {{"trapezoid", "trapz"}, {signature}}, areas + ".sum([dim])");
    add_composites(registry, {{"cumulative_trapezoid"}, {signature}}, areas + ".cumsum(dim)");
  }
}

void define_gradients(Registry& registry) {
  // The slope of the parabola through each point and its neighbors, which lie `steps` apart.
  registry.add(
      composite("relight::slopes(Tensor self, Tensor steps, int dim, int edge_order) -> Tensor", R"(
      if edge_order < 1 or edge_order > 2 or self.size(dim) <= edge_order:
          raise RuntimeError("gradient expects an edge_order of 1 or 2, and more points than that")
      if steps.size() != [self.size(dim) - 1]:
          raise RuntimeError("gradient expects a coordinate for each point")
      chords = self.movedim(dim, -1).diff() / steps
      bends = chords.diff() / (steps[:-1] + steps[1:])
      first, last = chords[..., :1], chords[..., -1:]
      if edge_order == 2:
          first, last = first - bends[..., :1] * steps[:1], last + bends[..., -1:] * steps[-1:]
      inner = chords[..., :-1] + bends * steps[:-1]
      return torch.cat([first, inner, last], -1).movedim(-1, dim).contiguous()
  )"));
  registry.add(composite("relight::even_steps(Tensor self, int dim, Scalar spacing) -> Tensor", R"(
      return torch.full([self.size(dim) - 1], spacing, dtype=torch.result_type(self, 1.))
  )"));

  // `steps` is an expression for those along `dims[i]`.
  const auto add = [&](std::string_view one_dim, std::string_view listed_dims,
                       std::string_view spacing, std::string_view count, std::string_view steps) {
    const std::string body = fmt::format(R"(
      if len(dims) != {}:
          raise RuntimeError("gradient expects a spacing for each dimension")
      return [ops.relight.slopes(self, {}, dims[i], edge_order) for i in range(len(dims))]
    )",
                                         count, steps);
    const auto schema = [&](std::string_view overload, std::string_view dim) {
      return fmt::format("aten::gradient.{}(Tensor self, *, {}, {}, int edge_order=1) -> Tensor[]",
                         overload, spacing, dim);
    };
    registry.add(composite(schema(one_dim, "int? dim=None"), R"(
      dims = ops.relight.dim_range(0, self.dim()) if dim is None else [dim])" +
                                                                 body));
    registry.add(composite(schema(listed_dims, "int[] dim"), "      dims = dim" + body));
  };
  add("scalarint", "scalararray", "Scalar? spacing=None", "len(dims)",
      "ops.relight.even_steps(self, dims[i], 1 if spacing is None else spacing)");
  add("scalarrayint", "scalarrayarray", "Scalar[] spacing", "len(spacing)",
      "ops.relight.even_steps(self, dims[i], spacing[i])");
  add("tensorarrayint", "tensorarray", "Tensor[] spacing", "len(spacing)", "spacing[i].diff()");
}

}  // namespace

void define_scans(Registry& registry) {
  registry.add(running_total<std::plus<>>("cumsum", 0));
  registry.add(running_total<std::multiplies<>>("cumprod", 1));
  registry.add(running_log_sum());
  define_running_extrema(registry);
  define_differences(registry);
  define_gradients(registry);
}

}  // namespace relight
