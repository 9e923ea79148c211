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

Value Operator::call(std::span<const Value> arguments) const {
  SmallVector<const Value*, 12> pointers;
  for (const Value& argument : arguments) pointers.push_back(&argument);
  return run({pointers.data(), pointers.size()});
}

}  // namespace relight
