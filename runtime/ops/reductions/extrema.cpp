// The greatest and the least elements, and where they are.

#include <limits>

#include <fmt/core.h>

#include "runtime/element.h"
#include "runtime/operator/define.h"
#include "runtime/operator/shared_schemas.h"
#include "runtime/ops/reductions/families.h"

namespace relight {
namespace {

/// `extremum` is `minimum` or `maximum`.
template <Primitive extremum>
struct Extremum {
  static constexpr bool is_greatest = extremum == Primitive::maximum;

  /// The value that every other beats or equals.
  static ReductionState worst(Expr like) {
    const Value value = visit_dtype(like.dtype(), []<class T>() -> Value {
      if constexpr (std::is_integral_v<T>) {
        return int64_t{is_greatest ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max()};
      } else {
        return (is_greatest ? -1 : 1) * std::numeric_limits<double>::infinity();
      }
    });
    return {cast(like.builder().constant(value), like.dtype())};
  }

  static ReductionState worst_and_last(Expr like) {
    return {worst(like)[0], like.builder().constant(std::numeric_limits<int64_t>::max())};
  }

  static ReductionState value_and_position(const ReducedElement& element) {
    return {element.value, element.position};
  }

  /// NaN beats every number, and of equals the earlier wins.
  static ReductionState winner(const ReductionState& a, const ReductionState& b) {
    const auto beats = [](Expr x, Expr y) {
      return (is_greatest ? x > y : x < y) | (is_nan(x) & ~is_nan(y));
    };
    const Expr a_wins = where(a[1] < b[1], ~beats(b[0], a[0]), beats(a[0], b[0]));
    return {where(a_wins, a[0], b[0]), where(a_wins, a[1], b[1])};
  }

  static void define(Registry& registry, std::string_view name) {
    const ReductionSteps value = {
        .needs_elements = true, .initial = worst, .combine = combined_by<extremum>};
    add_reductions(registry, {{name}, {"(Tensor self)"}}, value);
    add_reductions(
        registry,
        {{fmt::format("a{}", name)}, {"(Tensor self, int[1] dim=[], bool keepdim=False)"}}, value);

    ReductionSteps located = {.needs_elements = true,
                              .initial = worst_and_last,
                              .start = value_and_position,
                              .combine = winner};
    located.finish = [](const ReducedWhole& whole) {
      return std::vector{cast(whole.state[0], whole.dtype), whole.state[1]};
    };
    registry.add(reduction(fmt::format("aten::{}.dim(Tensor self, int dim, bool keepdim=False) -> "
                                       "(Tensor values, Tensor indices)",
                                       name),
                           located));

    located.domain = Domain::numeric;
    located.finish = [](const ReducedWhole& whole) { return std::vector{whole.state[1]}; };
    add_reductions(
        registry,
        {{fmt::format("arg{}", name)}, {"(Tensor self, int? dim=None, bool keepdim=False)"}},
        located);
  }
};

/// The greatest element, unrounded, to be subtracted before taking exponentials.
void define_peaks(Registry& registry) {
  ReductionSteps peak = {.domain = Domain::floating,
                         .initial = Extremum<Primitive::maximum>::worst,
                         .combine = combined_by<Primitive::maximum>,
                         .finish = [](const ReducedWhole& whole) { return whole.state; }};
  registry.add(reduction("relight::peak(Tensor self, int dim, bool keepdim=True) -> Tensor", peak));

  peak.domain = Domain::to_floating;
  peak.finish = [](const ReducedWhole& whole) {
    return std::vector{where(is_infinite(whole.state[0]), 0, whole.state[0])};
  };
  registry.add(reduction(
      "relight::finite_peak(Tensor self, int[1] dim, bool keepdim=True) -> Tensor", peak));
}

}  // namespace

void define_reduced_extrema(Registry& registry) {
  Extremum<Primitive::maximum>::define(registry, "max");
  Extremum<Primitive::minimum>::define(registry, "min");
  registry.add(
      composite("aten::aminmax(Tensor self, *, int? dim=None, bool keepdim=False) -> (Tensor min, "
                "Tensor max)",
                R"(
    if dim is None:
        return torch.amin(self, keepdim=keepdim), torch.amax(self, keepdim=keepdim)
    else:
        return torch.amin(self, [dim], keepdim), torch.amax(self, [dim], keepdim)
  )"));
  define_peaks(registry);
}

}  // namespace relight
