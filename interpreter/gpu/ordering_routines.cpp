// Sorts and scans on a GPU. Each works on the *lines* of a tensor along one dimension, as the rows
// of a matrix, in a number of steps that grows with the logarithm of their length.

#include <bit>

#include "interpreter/gpu/routines.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

/// An element finds its place among so many by comparing itself with them all.
constexpr int64_t shortest_run = 128;
/// A scan of few long lines goes in pieces of this length.
constexpr int64_t piece_length = 1024;

Layout with_dim_last(Layout layout, int64_t dim) {
  layout = at_least_vector(layout);
  dim = wrap_dim(dim, layout.rank());
  for (Sizes* numbers : {&layout.sizes, &layout.strides})
    std::rotate(numbers->begin() + dim, numbers->begin() + dim + 1, numbers->end());
  return layout;
}

Tensor lines_of(const Tensor& tensor, int64_t dim) {
  const Tensor moved = contiguous(tensor.view(with_dim_last(tensor.layout(), dim)));
  const int64_t length = moved.sizes().back();
  return moved.view(
      {moved.dtype(), {moved.numel() / length, length}, {length, 1}, moved.layout().offset});
}

/// The tensor with a fresh layout whose lines along `dim` are the rows.
Tensor from_lines(const Tensor& rows, const Layout& layout, int64_t dim) {
  const Layout moved = with_dim_last(layout, dim);
  if (is_contiguous(moved) && is_contiguous(rows.layout()) && rows.dtype() == layout.dtype &&
      rows.layout().offset == 0)
    return rows.view(layout);
  Tensor result = Tensor::empty(layout, rows.stream());
  copy_elements(result.view(moved),
                contiguous(rows).relative_view(contiguous_layout(rows.dtype(), moved.sizes)));
  return result;
}

/// `work` takes the lines of the first argument along the second, and gives those of the result.
template <class Work>
std::optional<Value> by_lines(const Operator& op, Arguments arguments, const Work& work) {
  const std::optional<Layout> layout = result_layout(op, arguments);
  if (!layout) return std::nullopt;
  const Tensor& self = arguments[0].as_tensor();
  if (element_count(layout->sizes) == 0) return Tensor::empty(*layout, self.stream());
  return from_lines(work(lines_of(self, arguments[1].as_int())), *layout, arguments[1].as_int());
}

/// The expression for whether one element goes strictly before another. NaN is the largest.
std::string precedes(std::string_view first, std::string_view second, bool descending) {
  if (descending) std::swap(first, second);
  return fmt::format("(({0} < {1}) | (({1} != {1}) & ({0} == {0})))", first, second);
}

/// Sorts each run by counting, for each element, those that go before it.
Tensor sort_runs(GpuCall& gpu, const Tensor& lines, bool descending) {
  const int64_t run = std::min<int64_t>(std::bit_ceil<uint64_t>(lines.sizes()[1]), shortest_run);
  return run_script(gpu, "Tensor x",
                    fmt::format(R"(
      own = ops.relight.positions(x.size(1))
      start = own // {0} * {0}
      at = start.unsqueeze(1) + ops.relight.positions({0})
      mine, other = x.unsqueeze(2), ops.relight.pick(x.unsqueeze(1).unsqueeze(1), at)
      is_before = torch.where(at < own.unsqueeze(1), ~{1}, {2} & (at < x.size(1)))
      places = start + is_before.sum(2)
      order = torch.zeros_like(places)
      order.scatter_(1, places, own.expand_as(places))
      return order)",
                                run, precedes("mine", "other", descending),
                                precedes("other", "mine", descending)),
                    {lines});
}

/// Merges each pair of sorted runs. An element finds by bisection how many of the other run go
/// before it. Of equals, those of the first run do.
Tensor merge_runs(GpuCall& gpu, const Tensor& lines, const Tensor& order, int64_t run,
                  bool descending) {
  std::string statements = fmt::format(R"(
      mine = ops.relight.pick(x.unsqueeze(1), order)
      own = ops.relight.positions(x.size(1))
      pair = own // {0} * {0}
      is_first = own - pair < {1}
      start = torch.where(is_first, pair + {1}, pair)
      end = (start + {1}).clamp_max(x.size(1))
      passed = start.expand_as(order))",
                                       2 * run, run);
  for (int64_t step = run; step > 0; step /= 2) {
    statements += fmt::format(R"(
      other = ops.relight.pick(mine.unsqueeze(1), passed + {0} - 1)
      is_before = torch.where(is_first, {1}, ~{2}) & (passed + {0} <= end)
      passed = torch.where(is_before, passed + {0}, passed))",
                              step, precedes("other", "mine", descending),
                              precedes("mine", "other", descending));
  }
  return run_script(gpu, "Tensor x, Tensor order",
                    statements + fmt::format(R"(
      merged = torch.zeros_like(order)
      merged.scatter_(1, torch.where(is_first, own, own - {}) + passed - start, order)
      return merged)",
                                             run),
                    {lines, order});
}

/// The positions of each line's elements in their stable order.
Tensor order_of(GpuCall& gpu, const Tensor& lines, bool descending) {
  Tensor order = sort_runs(gpu, lines, descending);
  for (int64_t run = shortest_run; run < lines.sizes()[1]; run *= 2)
    order = merge_runs(gpu, lines, order, run, descending);
  return order;
}

Tensor columns_of(const Tensor& rows, int64_t first, int64_t count) {
  return rows.view(narrowed(rows.layout(), 1, first, count));
}

std::optional<Value> sort(GpuCall& gpu, const Operator& op, Arguments arguments) {
  return by_lines(op, arguments, [&](const Tensor& lines) {
    return order_of(gpu, lines, arguments[2].as_bool());
  });
}

std::optional<Value> find_top(GpuCall& gpu, const Operator& op, Arguments arguments) {
  return by_lines(op, arguments, [&](const Tensor& lines) {
    return columns_of(order_of(gpu, lines, arguments[3].as_bool()), 0, arguments[2].as_int());
  });
}

std::optional<Value> find_kth(GpuCall& gpu, const Operator& op, Arguments arguments) {
  return by_lines(op, arguments, [&](const Tensor& lines) {
    return columns_of(order_of(gpu, lines, false), arguments[2].as_int() - 1, 1);
  });
}

/// A NaN that is not ignored wins.
std::optional<Value> find_median(GpuCall& gpu, const Operator& op, Arguments arguments) {
  return by_lines(op, arguments, [&](const Tensor& lines) {
    return run_script(gpu, "Tensor x, Tensor order, bool ignores_nan", R"(
        numbers = (x == x).sum(1, True)
        middle = (numbers - 1) // 2
        return ops.relight.pick(order.unsqueeze(1), middle if ignores_nan else torch.where(numbers < x.size(1), numbers, middle)))",
                      {lines, order_of(gpu, lines, false), arguments[2]});
  });
}

/// Sums up each piece of a line by itself, and then adds the total of those before it.
Tensor sum_in_pieces(GpuCall& gpu, const Tensor& lines) {
  const Tensor pieces = run_script(gpu, "Tensor x, int count",
                                   fmt::format(R"(
      at = ops.relight.positions(count).unsqueeze(1) * {0} + ops.relight.positions({0})
      return torch.where(at < x.size(1), ops.relight.pick(x.unsqueeze(1).unsqueeze(1), at), 0).cumsum(2))",
                                               piece_length),
                                   {lines, ceil_div(lines.sizes()[1], piece_length)});
  const Tensor ends =
      pieces.view(without_dim(narrowed(pieces.layout(), 2, piece_length - 1, int64_t{1}), 2));
  const Tensor totals =
      pieces.sizes()[1] > 1 ? GpuScope::call("aten::cumsum", {ends, 1, Value()}).as_tensor() : ends;
  const Tensor whole = run_script(gpu, "Tensor pieces, Tensor totals", R"(
      piece = ops.relight.positions(totals.size(1))
      earlier = torch.where(piece > 0, ops.relight.pick(totals.unsqueeze(1), piece - 1), 0)
      return ops.relight.compact(pieces + earlier.unsqueeze(2)).flatten(1))",
                                  {pieces, totals});
  return columns_of(whole, 0, lines.sizes()[1]);
}

/// Each step doubles the length of the run that an element stands for.
template <class Step>
Tensor by_doubling(Tensor totals, const Step& step) {
  for (int64_t distance = 1; distance < totals.sizes()[1]; distance *= 2)
    totals = step(totals, distance);
  return totals;
}

std::optional<Value> sum_logarithms(GpuCall& gpu, const Operator& op, Arguments arguments) {
  return by_lines(op, arguments, [&](const Tensor& lines) {
    return by_doubling(clone(converted(lines, DType::float64)),
                       [&](const Tensor& totals, int64_t distance) {
                         return run_script(gpu, "Tensor x, int distance", R"(
          earlier = ops.relight.positions(x.size(1)) - distance
          return torch.where(earlier < 0, x, torch.logaddexp(ops.relight.pick(x.unsqueeze(1), earlier), x)))",
                                           {totals, distance});
                       });
  });
}

/// NaN beats every number, and of equals the later wins.
std::optional<Value> find_leaders(GpuCall& gpu, const Operator& op, Arguments arguments) {
  return by_lines(op, arguments, [&](const Tensor& lines) {
    const Tensor own = run_script(
        gpu, "Tensor x",
        "return ops.relight.compact(ops.relight.positions(x.size(1)).expand_as(x))", {lines});
    return by_doubling(own, [&](const Tensor& leaders, int64_t distance) {
      return run_script(gpu, "Tensor x, Tensor leaders, int distance, bool greatest", R"(
          earlier = ops.relight.positions(x.size(1)) - distance
          rivals = ops.relight.pick(leaders.unsqueeze(1), earlier)
          mine, other = ops.relight.pick(x.unsqueeze(1), leaders), ops.relight.pick(x.unsqueeze(1), rivals)
          leads = (mine >= other if greatest else mine <= other) | (mine != mine) | (earlier < 0)
          return torch.where(leads, leaders, rivals))",
                        {lines, leaders, distance, arguments[2]});
    });
  });
}

}  // namespace

/// Totals are kept in 64 bits, as on the CPU.
std::optional<Value> scan_on_gpu(GpuCall& gpu, const Operator& op, Arguments arguments) {
  if (std::optional<Value> result = gpu.run_as_kernels(op, arguments, GenericCall::Integers::fixed))
    return result;
  return by_lines(op, arguments, [&](const Tensor& lines) {
    const DType dtype = result_layout(op, arguments).value().dtype;
    const Tensor wide =
        converted(converted(lines, dtype), is_floating(dtype) ? DType::float64 : DType::int64);
    if (op.accumulation.identity == 0) return sum_in_pieces(gpu, wide);
    return run_script(gpu, "Tensor x", "return x.cumprod(1)", {wide});
  });
}

void add_ordering_routines(Routines& routines) {
  routines.insert({{"aten::argsort", sort},
                   {"relight::argtopk", find_top},
                   {"relight::argkthvalue", find_kth},
                   {"relight::argmedian", find_median},
                   {"aten::logcumsumexp", sum_logarithms},
                   {"relight::leaders", find_leaders}});
}

}  // namespace relight
