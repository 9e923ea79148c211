#include "tools/cli/operators_command.h"

#include <algorithm>

#include <fmt/core.h>

#include "runtime/operator/registry.h"
#include "tools/cli/json.h"

namespace relight {
namespace {

const char* form_name(Form form) {
  switch (form) {
    case Form::pointwise:
      return "pointwise";
    case Form::reduction:
      return "reduction";
    case Form::view:
      return "view";
    case Form::positions:
      return "positions";
    case Form::margins:
    case Form::gather:
      return "gather";
    case Form::scatter:
      return "scatter";
    case Form::scan:
      return "scan";
    case Form::concatenation:
      return "concatenation";
    case Form::padding:
      return "padding";
    case Form::contraction:
      return "contraction";
    case Form::block_map:
      return "block map";
    case Form::query:
      return "query";
    case Form::composite:
      return "composite";
    case Form::opaque:
      break;
  }
  return "opaque";
}

std::vector<const Operator*> public_operators() {
  std::vector<const Operator*> found;
  for (const Operator& op : Registry::builtin().operators()) {
    if (!op.schema.name.starts_with("relight::")) found.push_back(&op);
  }
  std::ranges::stable_sort(found, {}, [](const Operator* op) { return op->schema.name; });
  return found;
}

}  // namespace

ExitStatus operators_command(const OperatorsOptions& options) {
  const std::vector<const Operator*> operators = public_operators();
  if (!options.json) {
    for (const Operator* op : operators) fmt::print("{}\n", op->schema.str());
    return ExitStatus::success;
  }
  std::vector<Value> records(operators.size());
  std::ranges::transform(operators, records.begin(), [](const Operator* op) {
    return record({{"name", op->schema.name},
                   {"overload", op->schema.overload},
                   {"schema", op->schema.str()},
                   {"form", form_name(op->form)}});
  });
  fmt::print("{}\n", to_json(Value::list(std::move(records))));
  return ExitStatus::success;
}

}  // namespace relight
