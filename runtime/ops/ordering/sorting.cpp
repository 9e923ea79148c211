// Elements chosen by their rank along one dimension. Kernels find the positions, and `gather`
// fetches the values. Equal elements keep their order.

#include <algorithm>

#include "runtime/operator/define.h"
#include "runtime/ops/ordering/families.h"
#include "runtime/ops/ordering/lines.h"
#include "runtime/ops/ordering/sort_key.h"
#include "runtime/shape/dims.h"

namespace relight {
namespace {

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
  find_first_positions(result, self, dim, descending);
};

constexpr auto argtopk_layout = []<class Size>(const LayoutOf<Size>& self, int64_t dim,
                                               const Size& k) {
  check(k >= 0 && k <= line_length(self, dim), "selected index k out of range");
  return positions_layout(self, dim, k);
};

constexpr auto argtopk = [](const Tensor& result, const Tensor& self, int64_t dim, Ignored /*k*/,
                            bool largest) { find_first_positions(result, self, dim, largest); };

void choose_rank(Entries line, int64_t rank) {
  std::nth_element(line.begin(), line.begin() + rank, line.end());
  line[0] = line[rank];
}

constexpr auto argkthvalue_layout = []<class Size>(const LayoutOf<Size>& self, int64_t dim,
                                                   const Size& k) {
  check(k >= 1 && k <= line_length(self, dim), "kthvalue(): selected number k out of range");
  return positions_layout(self, dim, Size(1));
};

constexpr auto argkthvalue = [](const Tensor& result, const Tensor& self, int64_t dim, int64_t k) {
  choose_positions(result, self, dim, [k](Entries line) { choose_rank(line, k - 1); });
};

constexpr auto one_position_layout = []<class Size>(const LayoutOf<Size>& self, int64_t dim) {
  check(line_length(self, dim) > 0, "expected reduction dim {} to have non-zero size", dim);
  return positions_layout(self, dim, Size(1));
};

/// Picks the lower of two middles. A NaN that is not ignored wins.
constexpr auto argmedian = [](const Tensor& result, const Tensor& self, int64_t dim,
                              bool ignores_nan) {
  const bool has_floats = is_floating(self.dtype());
  choose_positions(result, self, dim, [=](Entries line) {
    const int64_t nans = has_floats ? std::ranges::count(line, nan_key, &Entry::key) : 0;
    const int64_t numbers = std::ssize(line) - nans;
    choose_rank(line, nans > 0 && !ignores_nan ? numbers : (numbers - 1) / 2);
  });
};

/// The last occurrence of the least of the most frequent values.
constexpr auto argmode = [](const Tensor& result, const Tensor& self, int64_t dim) {
  choose_positions(result, self, dim, [](Entries line) {
    sort_entries(line);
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
      chosen = ops.relight.take_along(self, dim, positions)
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
