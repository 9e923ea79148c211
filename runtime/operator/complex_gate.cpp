#include "runtime/operator/complex_gate.h"

#include <algorithm>

#include "runtime/containers.h"
#include "runtime/error.h"

namespace relight {
namespace {

bool mentions_tensor(const TypePtr& type) {
  return type->is(Type::Kind::tensor) || std::ranges::any_of(type->elements(), mentions_tensor);
}

bool names_complex_dtype(const Value& value) {
  return value.is_same(DType::complex64) || value.is_same(DType::complex128);
}

/// Such an operator touches elements through `copy_elements`, if at all.
bool suits_any_dtype(const Operator& op) {
  return op.form == Form::view || op.form == Form::query || op.traits.overwrites ||
         op.traits.never_fails || op.traits.portability == Portability::all;
}

}  // namespace

bool holds_complex(const Value& value) {
  if (value.is_tensor()) return is_complex(value.as_tensor().dtype());
  return value.is(Value::Tag::list) && std::ranges::any_of(value.as_list().items, holds_complex);
}

void gate_complex_calls(Operator& op) {
  if (!op.run || suits_any_dtype(op)) return;
  SmallVector<size_t> tensors;
  for (size_t index = 0; index < op.schema.arguments.size(); ++index) {
    if (mentions_tensor(op.schema.arguments[index].type)) tensors.push_back(index);
  }
  const std::optional<size_t> dtype = op.schema.find_argument("dtype");
  if (tensors.empty() && !dtype) return;

  op.run = [&op, tensors, dtype, run = std::move(op.run)](Arguments arguments) {
    const bool is_complex_call =
        std::ranges::any_of(tensors, [&](size_t at) { return holds_complex(arguments[at]); }) ||
        (dtype && names_complex_dtype(arguments[*dtype]));
    if (!is_complex_call) [[likely]] {
      return run(arguments);
    }
    const std::string_view name = op.schema.name;
    check(op.run_complex != nullptr, "relight has no {} for complex tensors",
          name.starts_with("relight::") ? "such operator" : name);
    return op.run_complex(arguments);
  };
}

Operator taking_complex(Operator op) {
  op.run_complex = op.run;
  return op;
}

}  // namespace relight
