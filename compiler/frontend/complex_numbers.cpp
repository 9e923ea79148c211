#include "compiler/frontend/complex_numbers.h"

#include <algorithm>

#include "compiler/frontend/conversion.h"

namespace relight::frontend {
namespace {

bool is_tensor(const Var* value) { return value->type->is(Type::Kind::tensor); }

Var* make_complex(Emitter& emit, Vars parts) {
  if (parts.empty() || parts.size() > 2) emit.fail("complex() takes a real and an imaginary part");
  const auto part = [&](size_t index) {
    if (index == parts.size()) return emit.constant(0.0);
    return convert(emit, parts[index], Type::floating(), "a complex number's part");
  };
  return emit.tuple({part(0), part(1)}, complex_type());
}

/// `aten::add` is `relight::complex_add`, whose operands are all complex.
Var* try_with_numbers(Emitter& emit, std::string_view name, CallArguments arguments) {
  for (Var*& operand : arguments.positional) {
    if (operand->type->is_subtype_of(*Type::number())) operand = make_complex(emit, {operand});
  }
  name.remove_prefix(name.rfind(':') + 1);
  Var* result = emit.try_call(fmt::format("relight::complex_{}", name), arguments);
  const bool gives_complex = result != nullptr && result->type->is(Type::Kind::tuple);
  return gives_complex ? emit.cast(result, complex_type()) : result;
}

Var* try_with_tensors(Emitter& emit, std::string_view name, CallArguments arguments) {
  std::vector<Var*> tensors;
  std::ranges::copy_if(arguments.positional, std::back_inserter(tensors), is_tensor);
  for (Var*& operand : arguments.positional) {
    if (!is_complex_number(operand)) continue;
    operand =
        emit.call("relight::as_complex_operand", {operand, emit.list(tensors, Type::tensor())});
  }
  return emit.try_call(name, arguments);
}

}  // namespace

const TypePtr& complex_type() {
  static const TypePtr type =
      Type::named_tuple("complex", {"real", "imag"}, {Type::floating(), Type::floating()});
  return type;
}

bool is_complex_number(const Var* value) { return value->type == complex_type(); }

Var* try_complex_call(Emitter& emit, std::string_view name, const CallArguments& arguments) {
  if (name == "aten::Complex") return make_complex(emit, arguments.positional);
  if (std::ranges::none_of(arguments.positional, is_complex_number)) return nullptr;
  return std::ranges::any_of(arguments.positional, is_tensor)
             ? try_with_tensors(emit, name, arguments)
             : try_with_numbers(emit, name, arguments);
}

}  // namespace relight::frontend
