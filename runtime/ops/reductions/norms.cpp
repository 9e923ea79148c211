#include <limits>

#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/operator/shared_schemas.h"
#include "runtime/ops/reductions/families.h"

namespace relight {
namespace {

template <Expr (*term)(Expr)>
ReductionState started_with(const ReducedElement& element) {
  return {term(element.value)};
}

Expr is_nonzero(Expr x) { return cast(x != 0, x.dtype()); }

void define_orders(Registry& registry) {
  const auto add_order = [&](std::string_view name, ReductionSteps steps) {
    steps.domain = Domain::floating;
    registry.add(reduction(fmt::format("relight::norm_{}(Tensor self, Scalar ord, int[1]? dim, "
                                       "bool keepdim, ScalarType? dtype) -> Tensor",
                                       name),
                           steps));
  };
  const auto sum = combined_by<Primitive::add>;
  add_order("zero", {.initial = initially<0>, .start = started_with<is_nonzero>, .combine = sum});
  add_order("one", {.initial = initially<0>, .start = started_with<abs>, .combine = sum});
  add_order("two", {.initial = initially<0>,
                    .start = started_with<square>,
                    .combine = sum,
                    .finish = [](const ReducedWhole& whole) {
                      return std::vector{cast(sqrt(whole.state[0]), whole.dtype)};
                    }});
  add_order("greatest", {.needs_elements = true,
                         .initial = initially<0>,
                         .start = started_with<abs>,
                         .combine = combined_by<Primitive::maximum>});
  add_order("least",
            {.needs_elements = true,
             .initial =
                 [](Expr like) {
                   return ReductionState{literal(like, std::numeric_limits<double>::infinity())};
                 },
             .start = started_with<abs>,
             .combine = combined_by<Primitive::minimum>});
  add_order("general", {.initial = initially<0>,
                        .start =
                            [](const ReducedElement& element) {
                              return ReductionState{pow(abs(element.value), element.parameter)};
                            },
                        .combine = sum,
                        .finish =
                            [](const ReducedWhole& whole) {
                              const Expr root = pow(whole.state[0], 1 / whole.parameter);
                              return std::vector{cast(root, whole.dtype)};
                            }});
}

}  // namespace

void define_norms(Registry& registry) {
  define_orders(registry);
  registry.add(composite(
      "aten::linalg_vector_norm(Tensor self, Scalar ord=2, int[1]? dim=None, bool keepdim=False, "
      "*, ScalarType? dtype=None) -> Tensor",
      R"(
    order = float(ord)
    if order == 2.0:
        return ops.relight.norm_two(self, ord, dim, keepdim, dtype)
    elif order == 1.0:
        return ops.relight.norm_one(self, ord, dim, keepdim, dtype)
    elif order == 0.0:
        return ops.relight.norm_zero(self, ord, dim, keepdim, dtype)
    elif order == float("inf"):
        return ops.relight.norm_greatest(self, ord, dim, keepdim, dtype)
    elif order == float("-inf"):
        return ops.relight.norm_least(self, ord, dim, keepdim, dtype)
    else:
        return ops.relight.norm_general(self, ord, dim, keepdim, dtype)
  )"));

  const auto add_norm = [&](std::string_view signature, std::string_view arguments) {
    add_composites(registry, {{"norm"}, {signature}},
                   fmt::format(R"(
    if p is None:
        return torch.linalg_vector_norm(self, 2{0})
    else:
        return torch.linalg_vector_norm(self, p{0})
  )",
                               arguments));
  };
  add_norm(".Scalar(Tensor self, Scalar p=2)", "");
  add_norm(".ScalarOpt_dim(Tensor self, Scalar? p, int[1] dim, bool keepdim=False)",
           ", dim, keepdim");
  add_norm(
      ".ScalarOpt_dim_dtype(Tensor self, Scalar? p, int[1] dim, bool keepdim, *, "
      "ScalarType dtype)",
      ", dim, keepdim, dtype=dtype");
  add_norm(".ScalarOpt_dtype(Tensor self, Scalar? p, *, ScalarType dtype)", ", dtype=dtype");

  registry.add(composite(
      "aten::linalg_norm(Tensor self, Scalar? ord=None, int[1]? dim=None, bool keepdim=False, *, "
      "ScalarType? dtype=None) -> Tensor",
      R"(
    if ord is None:
        return ops.relight.norm_two(self, 2, dim, keepdim, dtype)
    else:
        if (self.dim() if dim is None else len(dim)) == 1:
            return torch.linalg_vector_norm(self, ord, dim, keepdim, dtype=dtype)
        dims = ops.relight.dim_range(0, self.dim()) if dim is None else dim
        return torch.linalg_matrix_norm(self, ord, dims, keepdim, dtype=dtype)
  )"));
  registry.add(
      composite("aten::frobenius_norm.dim(Tensor self, int[1] dim, bool keepdim=False) -> Tensor",
                "return ops.relight.norm_two(self, 2, dim, keepdim, None)"));
}

}  // namespace relight
