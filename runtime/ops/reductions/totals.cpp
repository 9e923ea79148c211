// Sums, products, means, counts and quantifiers.

#include "runtime/operator/shared_schemas.h"
#include "runtime/ops/reductions/families.h"

namespace relight {
namespace {

constexpr std::string_view whole_signature = "(Tensor self, *, ScalarType? dtype=None)";
constexpr std::string_view optional_dims_signature =
    "(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None)";

DType total_dtype(DType input) { return is_floating(input) ? input : DType::int64; }

Expr unless_nan(Expr x) { return where(is_nan(x), 0, x); }

/// 1 for a nonzero element, and otherwise 0.
Expr indicator(Expr x, DType dtype) { return cast(cast(x, DType::boolean), dtype); }

void define_sums(Registry& registry) {
  ReductionSteps sum = {
      .dtype = total_dtype, .initial = initially<0>, .combine = combined_by<Primitive::add>};
  add_reductions(registry,
                 {{"sum"},
                  {".dim_IntList(Tensor self, int[1]? dim, bool keepdim=False, *, "
                   "ScalarType? dtype=None)",
                   whole_signature}},
                 sum);
  sum.start = [](const ReducedElement& element) {
    return ReductionState{unless_nan(element.value)};
  };
  add_reductions(registry, {{"nansum"}, {optional_dims_signature}}, sum);

  add_reductions(
      registry,
      {{"prod"},
       {whole_signature,
        ".dim_int(Tensor self, int dim, bool keepdim=False, *, ScalarType? dtype=None)"}},
      {.dtype = total_dtype, .initial = initially<1>, .combine = combined_by<Primitive::multiply>});
}

void define_means(Registry& registry) {
  add_reductions(
      registry,
      {{"mean"},
       {whole_signature,
        ".dim(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None)"}},
      {.domain = Domain::floating,
       .initial = initially<0>,
       .combine = combined_by<Primitive::add>,
       .finish = [](const ReducedWhole& whole) {
         return std::vector{cast(whole.state[0] / whole.count, whole.dtype)};
       }});

  // The state holds the sum of the numbers, and their count.
  add_reductions(
      registry, {{"nanmean"}, {optional_dims_signature}},
      {.domain = Domain::floating,
       .initial =
           [](Expr like) { return ReductionState{literal(like, 0), like.builder().constant(0)}; },
       .start =
           [](const ReducedElement& element) {
             return ReductionState{unless_nan(element.value),
                                   cast(~is_nan(element.value), DType::int64)};
           },
       .combine = [](const ReductionState& a,
                     const ReductionState& b) { return ReductionState{a[0] + b[0], a[1] + b[1]}; },
       .finish =
           [](const ReducedWhole& whole) {
             const Expr sum = whole.state[0];
             return std::vector{cast(sum / cast(whole.state[1], sum.dtype()), whole.dtype)};
           }});
}

void define_counts(Registry& registry) {
  add_reductions(
      registry,
      {{"count_nonzero"}, {"(Tensor self, int? dim=None)", ".dim_IntList(Tensor self, int[] dim)"}},
      {.initial = [](Expr like) { return ReductionState{like.builder().constant(0)}; },
       .start =
           [](const ReducedElement& element) {
             return ReductionState{indicator(element.value, DType::int64)};
           },
       .combine = combined_by<Primitive::add>,
       .finish = [](const ReducedWhole& whole) { return whole.state; }});
}

/// `any` is the greatest of the indicators, and `all` the least.
template <Primitive extremum, bool if_empty>
void define_quantifier(Registry& registry, std::string_view name) {
  add_reductions(
      registry,
      {{name},
       {"(Tensor self)", ".dim(Tensor self, int dim, bool keepdim=False)",
        ".dims(Tensor self, int[]? dim=None, bool keepdim=False)"}},
      {.dtype = [](DType input) { return input == DType::uint8 ? input : DType::boolean; },
       .takes_empty_dims_literally = true,
       .initial =
           [](Expr like) {
             return ReductionState{indicator(literal(like, if_empty), DType::uint8)};
           },
       .start =
           [](const ReducedElement& element) {
             return ReductionState{indicator(element.value, DType::uint8)};
           },
       .combine = combined_by<extremum>});
}

}  // namespace

void define_totals(Registry& registry) {
  define_sums(registry);
  define_means(registry);
  define_counts(registry);
  define_quantifier<Primitive::maximum, false>(registry, "any");
  define_quantifier<Primitive::minimum, true>(registry, "all");
}

}  // namespace relight
