#include "runtime/operator/operator.h"

#include <algorithm>

namespace relight {

bool Operator::writes() const {
  return std::ranges::any_of(schema.arguments, &Parameter::is_written);
}

bool Operator::computes_tensor() const {
  return form != Form::view && std::ranges::any_of(schema.results, [](const Parameter& result) {
           return result.type->is(Type::Kind::tensor);
         });
}

bool Operator::runs_on_host(bool is_first_on_host, bool are_all_on_host) const {
  if (traits.whereabouts != Whereabouts::with_operands)
    return traits.whereabouts == Whereabouts::host;
  const bool gives_its_first = !schema.arguments.empty() &&
                               schema.arguments.front().type->is(Type::Kind::tensor) &&
                               (form == Form::view || schema.arguments.front().is_written);
  return gives_its_first ? is_first_on_host : are_all_on_host;
}

Value Operator::call(std::span<const Value> arguments) const { return run(ArgumentRow(arguments)); }

}  // namespace relight
