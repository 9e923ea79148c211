#include "runtime/operator/dtype_gate.h"

#include <algorithm>

#include "runtime/containers.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

std::optional<DType> uncomputable_dtype_named(const Value& code) {
  for (const DType dtype : std::span(storable_dtypes).subspan(all_dtypes.size())) {
    if (code.is_same(dtype)) return dtype;
  }
  return std::nullopt;
}

Value call_with(DType dtype, const Operator& op, Arguments arguments) {
  if (!is_complex(dtype)) {
    if (op.run_unsigned == nullptr) refuse_to_compute(dtype);
    return op.run_unsigned(arguments);
  }
  const std::string_view name = op.schema.name;
  check(op.run_complex != nullptr, "relight has no {} for complex tensors",
        name.starts_with("relight::") ? "such operator" : name);
  return op.run_complex(arguments);
}

/// Whether the operator touches elements only through `copy_elements`, if at all.
bool suits_any_dtype(const Operator& op) {
  return op.form == Form::view || op.form == Form::query || op.traits.overwrites ||
         op.traits.never_fails || op.traits.portability == Portability::all;
}

}  // namespace

std::optional<DType> uncomputable_dtype(const Value& value) {
  if (value.is_tensor() && !is_computable(value.as_tensor().dtype()))
    return value.as_tensor().dtype();
  if (!value.is(Value::Tag::list)) return std::nullopt;
  for (const Value& item : value.as_list().items) {
    if (const std::optional<DType> found = uncomputable_dtype(item)) return found;
  }
  return std::nullopt;
}

bool holds_complex(const Value& value) {
  if (value.is_tensor()) return is_complex(value.as_tensor().dtype());
  return value.is(Value::Tag::list) && std::ranges::any_of(value.as_list().items, holds_complex);
}

void gate_uncomputable_calls(Operator& op) {
  if (!op.run || suits_any_dtype(op)) return;
  SmallVector<size_t> tensors;
  for (size_t index = 0; index < op.schema.arguments.size(); ++index) {
    if (op.schema.arguments[index].type->mentions(Type::Kind::tensor)) tensors.push_back(index);
  }
  const std::optional<size_t> dtype = op.schema.find_argument("dtype");
  if (tensors.empty() && !dtype) return;

  op.run = [&op, tensors, dtype, run = std::move(op.run)](Arguments arguments) {
    for (const size_t at : tensors) {
      if (const auto found = uncomputable_dtype(arguments[at]))
        return call_with(*found, op, arguments);
    }
    if (const auto named = dtype ? uncomputable_dtype_named(arguments[*dtype]) : std::nullopt)
      return call_with(*named, op, arguments);
    return run(arguments);
  };
}

Operator taking_complex(Operator op) {
  op.run_complex = op.run;
  return op;
}

}  // namespace relight
