#include "runtime/operator/shared_schemas.h"

#include <string>
#include <utility>

#include <fmt/core.h>

#include "runtime/operator/define.h"

namespace relight {
namespace {

std::vector<std::string> spell_out(const SharedSchemas& schemas) {
  std::vector<std::string> texts;
  for (const std::string_view name : schemas.names) {
    for (const std::string_view signature : schemas.signatures) {
      texts.push_back(fmt::format("aten::{}{} -> Tensor", name, signature));
    }
  }
  return texts;
}

}  // namespace

SharedSchemas SharedSchemas::unary(Texts names) { return {std::move(names), {"(Tensor self)"}}; }

SharedSchemas SharedSchemas::binary(Texts names) {
  return {std::move(names), {"(Tensor self, Tensor other)"}};
}

SharedSchemas SharedSchemas::tensor_or_scalar(Texts names) {
  return {std::move(names),
          {".Tensor(Tensor self, Tensor other)", ".Scalar(Tensor self, Scalar other)"}};
}

void add_pointwise(Registry& registry, const SharedSchemas& schemas,
                   const PointwiseOptions& options, PointwiseBody body) {
  for (const std::string& schema : spell_out(schemas)) {
    registry.add(pointwise(schema, options, body));
  }
}

void add_pointwise_of_fitting_numbers(Registry& registry, const SharedSchemas& schemas,
                                      const PointwiseOptions& options, PointwiseBody body) {
  constexpr size_t prefix = std::string_view("aten::").size();
  for (const std::string& schema : spell_out(schemas)) {
    Operator formula = pointwise("relight::" + schema.substr(prefix), options, body);
    std::string operands;
    std::string checks;
    for (const Parameter& argument : formula.schema.arguments) {
      operands += (operands.empty() ? "" : ", ") + argument.name;
      if (!argument.type->is(Type::Kind::tensor))
        checks += fmt::format("ops.relight.check_fit({}, result.dtype)\n", argument.name);
    }
    registry.add(composite(
        schema,
        fmt::format("result = ops.relight.{}({})\n{}return result",
                    schema.substr(prefix, schema.find_first_of(".(") - prefix), operands, checks)));
    registry.add(std::move(formula));
  }
}

void add_reductions(Registry& registry, const SharedSchemas& schemas, const ReductionSteps& steps) {
  for (const std::string& schema : spell_out(schemas)) registry.add(reduction(schema, steps));
}

void add_composites(Registry& registry, const SharedSchemas& schemas, std::string_view body) {
  for (const std::string& schema : spell_out(schemas)) registry.add(composite(schema, body));
}

}  // namespace relight
