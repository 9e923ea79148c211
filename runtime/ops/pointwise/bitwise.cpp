#include <fmt/core.h>

#include "runtime/operator/shared_schemas.h"
#include "runtime/ops/pointwise/families.h"

namespace relight {
namespace {

using Schemas = SharedSchemas;

Expr truth(Expr x) { return cast(x, DType::boolean); }

void define_logical(Registry& registry) {
  const PointwiseOptions predicate = {.is_predicate = true};
  add_pointwise(registry, Schemas::unary({"logical_not"}), predicate,
                [](Expr x) { return ~truth(x); });
  add_pointwise(registry, Schemas::binary({"logical_and"}), predicate,
                [](Expr a, Expr b) { return truth(a) & truth(b); });
  add_pointwise(registry, Schemas::binary({"logical_or"}), predicate,
                [](Expr a, Expr b) { return truth(a) | truth(b); });
  add_pointwise(registry, Schemas::binary({"logical_xor"}), predicate,
                [](Expr a, Expr b) { return truth(a) ^ truth(b); });
}

struct BitwiseOperator {
  std::string_view name;
  /// The `and` of `__and__`.
  std::string_view python_name;
  std::string_view scalar_overload;
  Domain domain;
  Expr (*body)(Expr, Expr);
};

void define_spellings(Registry& registry, const BitwiseOperator& definition) {
  const auto& [name, python_name, scalar_overload, domain, body] = definition;
  const std::string with_scalar = fmt::format(".{}(Tensor self, Scalar other)", scalar_overload);
  add_pointwise(registry,
                {{name},
                 {".Tensor(Tensor self, Tensor other)", with_scalar,
                  ".Scalar_Tensor(Scalar self, Tensor other)"}},
                {.domain = domain}, body);
  add_pointwise(registry, Schemas::tensor_or_scalar({fmt::format("__{}__", python_name)}),
                {.domain = domain}, body);
}

constexpr BitwiseOperator bitwise_operators[] = {
    {"bitwise_and", "and", "Scalar", Domain::integral, [](Expr a, Expr b) { return a & b; }},
    {"bitwise_or", "or", "Scalar", Domain::integral, [](Expr a, Expr b) { return a | b; }},
    {"bitwise_xor", "xor", "Scalar", Domain::integral, [](Expr a, Expr b) { return a ^ b; }},
    {"bitwise_left_shift", "lshift", "Tensor_Scalar", Domain::integer,
     [](Expr a, Expr b) { return a << b; }},
    {"bitwise_right_shift", "rshift", "Tensor_Scalar", Domain::integer,
     [](Expr a, Expr b) { return a >> b; }},
};

}  // namespace

void define_bitwise(Registry& registry) {
  define_logical(registry);
  add_pointwise(registry, Schemas::unary({"bitwise_not"}), {.domain = Domain::integral},
                [](Expr x) { return ~x; });
  for (const BitwiseOperator& definition : bitwise_operators)
    define_spellings(registry, definition);
}

}  // namespace relight
