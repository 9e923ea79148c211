// Elements chosen by their rank along one dimension. Kernels find the positions, and `gather`
// fetches the values. Equal elements keep their order.

#include <algorithm>
#include <span>
#include <vector>

#include "runtime/operator/define.h"
#include "runtime/ops/ordering/families.h"
#include "runtime/ops/ordering/sort_key.h"
#include "runtime/ops/working_dtype.h"
#include "runtime/shape/dims.h"
#include "runtime/support/thread_pool.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr int64_t elements_per_task = 4096;

struct Entry {
  int64_t key;
  int64_t position;

  bool operator<(const Entry& other) const {
    return key != other.key ? key < other.key : position < other.position;
  }
};
using Line = std::span<Entry>;

/// `choose(line)` moves the entries that it wants to the front of each line of `self` along `dim`,
/// and `result` gets their positions.
template <class Choose>
void choose_positions(const Tensor& result, const Tensor& self, int64_t dim, bool descending,
                      const Choose& choose) {
  if (result.numel() == 0) return;
  const Tensor elements = contiguous(converted(self, working_dtype(self.dtype())));
  const Layout chosen = at_least_vector(result.layout());
  dim = wrap_dim(dim, chosen.rank());
  const int64_t length = at_least_vector(self.layout()).sizes[dim];
  const int64_t count = chosen.sizes[dim];
  const int64_t stride = element_count(Sizes(chosen.sizes.begin() + dim + 1, chosen.sizes.end()));
  const auto choose_in_lines = [&](int64_t begin, int64_t end) {
    std::vector<Entry> entries(length);
    for (int64_t line = begin; line < end; ++line) {
      const auto start = [&](int64_t size) {
        return line / stride * size * stride + line % stride;
      };
      visit_working_dtype(elements.dtype(), [&]<class T>() {
        const T* from = elements.data<T>() + start(length);
        for (int64_t at = 0; at < length; ++at) {
          const int64_t key = sort_key(from[at * stride]);
          entries[at] = {descending ? ~key : key, at};
        }
      });
      choose(Line(entries));
      int64_t* to = result.data<int64_t>() + start(count);
      for (int64_t at = 0; at < count; ++at) to[at * stride] = entries[at].position;
    }
  };
  parallel_for(result.numel() / count, ceil_div(elements_per_task, length), choose_in_lines);
}

template <class Size>
Size line_length(const LayoutOf<Size>& self, int64_t dim) {
  return at_least_vector(self).sizes[wrap_dim(dim, self.rank())];
}

/// The layout of `count` positions for each line along `dim`.
template <class Size>
LayoutOf<Size> positions_layout(const LayoutOf<Size>& self, int64_t dim, const Size& count) {
  SizesOf<Size> sizes = self.sizes;
  if (self.rank() > 0) sizes[wrap_dim(dim, self.rank())] = count;
  return contiguous_layout(DType::int64, sizes);
}

constexpr auto argsort_layout = []<class Size>(const LayoutOf<Size>& self, int64_t dim) {
  return positions_layout(self, dim, line_length(self, dim));
};

constexpr auto argsort = [](const Tensor& result, const Tensor& self, int64_t dim,
                            bool descending) {
  choose_positions(result, self, dim, descending,
                   [](Line line) { std::sort(line.begin(), line.end()); });
};

constexpr auto argtopk_layout = []<class Size>(const LayoutOf<Size>& self, int64_t dim,
                                               const Size& k) {
  check(k >= 0 && k <= line_length(self, dim), "selected index k out of range");
  return positions_layout(self, dim, k);
};

constexpr auto argtopk = [](const Tensor& result, const Tensor& self, int64_t dim, int64_t k,
                            bool largest) {
  // A heap of the best so far is quickest while few entries ever enter it.
  constexpr int64_t heap_ratio = 16;
  choose_positions(result, self, dim, largest, [k](Line line) {
    const auto last = line.begin() + k;
    if (k <= std::ssize(line) / heap_ratio)
      return std::partial_sort(line.begin(), last, line.end());
    std::nth_element(line.begin(), last, line.end());
    std::sort(line.begin(), last);
  });
};

void choose_rank(Line line, int64_t rank) {
  std::nth_element(line.begin(), line.begin() + rank, line.end());
  line[0] = line[rank];
}

constexpr auto argkthvalue_layout = []<class Size>(const LayoutOf<Size>& self, int64_t dim,
                                                   const Size& k) {
  check(k >= 1 && k <= line_length(self, dim), "kthvalue(): selected number k out of range");
  return positions_layout(self, dim, Size(1));
};

constexpr auto argkthvalue = [](const Tensor& result, const Tensor& self, int64_t dim, int64_t k) {
  choose_positions(result, self, dim, false, [k](Line line) { choose_rank(line, k - 1); });
};

constexpr auto one_position_layout = []<class Size>(const LayoutOf<Size>& self, int64_t dim) {
  check(line_length(self, dim) > 0, "expected reduction dim {} to have non-zero size", dim);
  return positions_layout(self, dim, Size(1));
};

/// Picks the lower of two middles. A NaN that is not ignored wins.
constexpr auto argmedian = [](const Tensor& result, const Tensor& self, int64_t dim,
                              bool ignores_nan) {
  const bool has_floats = is_floating(self.dtype());
  choose_positions(result, self, dim, false, [=](Line line) {
    const int64_t nans = has_floats ? std::ranges::count(line, nan_key, &Entry::key) : 0;
    const int64_t numbers = std::ssize(line) - nans;
    choose_rank(line, nans > 0 && !ignores_nan ? numbers : (numbers - 1) / 2);
  });
};

/// The last occurrence of the least of the most frequent values.
constexpr auto argmode = [](const Tensor& result, const Tensor& self, int64_t dim) {
  choose_positions(result, self, dim, false, [](Line line) {
    std::sort(line.begin(), line.end());
    Entry best = line[0];
    for (int64_t at = 1, run = 1, longest = 1; at < std::ssize(line); ++at) {
      run = line[at].key == line[at - 1].key ? run + 1 : 1;
      if (run <= longest) continue;
      longest = run;
      best = line[at];
    }
    line[0] = best;
  });
};

void define_positions(Registry& registry) {
  registry.add(
      opaque_into("aten::argsort(Tensor self, int dim=-1, bool descending=False) -> Tensor",
                  argsort_layout, argsort));
  registry.add(
      composite("aten::argsort.stable(Tensor self, *, bool stable, int dim=-1, bool "
                "descending=False) -> Tensor",
                "return self.argsort(dim, descending)"));
  registry.add(
      opaque_into("relight::argtopk(Tensor self, int dim, SymInt k, bool largest) -> Tensor",
                  argtopk_layout, argtopk));
  registry.add(opaque_into("relight::argkthvalue(Tensor self, int dim, SymInt k) -> Tensor",
                           argkthvalue_layout, argkthvalue));
  registry.add(opaque_into("relight::argmedian(Tensor self, int dim, bool ignores_nan) -> Tensor",
                           one_position_layout, argmedian));
  registry.add(opaque_into("relight::argmode(Tensor self, int dim) -> Tensor", one_position_layout,
                           argmode));
}

/// An operator that gives values and their indices, and its `out=` form.
struct Selection {
  std::string_view name;
  std::string_view out_name;
  std::string_view parameters;
  /// An expression for the indices, with `dim` kept.
  std::string_view positions;
  std::string_view keeps_dim = "keepdim";
};

void add_selection(Registry& registry, const Selection& selection) {
  const std::string choice = fmt::format(R"(
      positions = {}
      chosen = self.gather(dim, positions)
      if not {}:
          chosen, positions = chosen.squeeze(dim), positions.squeeze(dim)
  )",
                                         selection.positions, selection.keeps_dim);
  registry.add(composite(fmt::format("aten::{}(Tensor self, {}) -> (Tensor values, Tensor indices)",
                                     selection.name, selection.parameters),
                         choice + "    return chosen, positions"));
  const bool has_keywords = selection.parameters.find('*') != std::string_view::npos;
  registry.add(
      composite(fmt::format("aten::{}(Tensor self, {}, {}Tensor(a!) values, Tensor(b!) indices) -> "
                            "(Tensor(a!) values, Tensor(b!) indices)",
                            selection.out_name, selection.parameters, has_keywords ? "" : "*, "),
                choice + "    return (ops.relight.assign_resized(values, chosen), "
                         "ops.relight.assign_resized(indices, positions))"));
}

}  // namespace

void define_sorting(Registry& registry) {
  define_positions(registry);
  constexpr Selection selections[] = {
      {"sort", "sort.values", "int dim=-1, bool descending=False", "self.argsort(dim, descending)",
       "True"},
      {"sort.stable", "sort.values_stable", "*, bool? stable, int dim=-1, bool descending=False",
       "self.argsort(dim, descending)", "True"},
      {"topk", "topk.values", "SymInt k, int dim=-1, bool largest=True, bool sorted=True",
       "ops.relight.argtopk(self, dim, k, largest)", "True"},
      {"kthvalue", "kthvalue.values", "SymInt k, int dim=-1, bool keepdim=False",
       "ops.relight.argkthvalue(self, dim, k)"},
      {"median.dim", "median.dim_values", "int dim, bool keepdim=False",
       "ops.relight.argmedian(self, dim, False)"},
      {"nanmedian.dim", "nanmedian.dim_values", "int dim, bool keepdim=False",
       "ops.relight.argmedian(self, dim, True)"},
      {"mode", "mode.values", "int dim=-1, bool keepdim=False", "ops.relight.argmode(self, dim)"},
  };
  for (const Selection& selection : selections) add_selection(registry, selection);

  registry.add(composite("aten::msort(Tensor self) -> Tensor", "return self.sort(0)[0]"));
  for (const std::string_view name : {"median", "nanmedian"}) {
    registry.add(
        composite(fmt::format("aten::{}(Tensor self) -> Tensor", name), fmt::format(R"(
      if self.numel() == 0:
          return torch.full([], float("nan")).to(self.dtype)
      else:
          return self.flatten().{}(0)[0]
  )",
                                                                                    name)));
  }
}

}  // namespace relight
