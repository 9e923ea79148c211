// Calls of functions, methods and operators.

#include <algorithm>
#include <array>

#include "compiler/frontend/lowering.h"
#include "compiler/frontend/overloads.h"
#include "runtime/operator/registry.h"

namespace relight::frontend {
namespace {

using Kind = Expression::Kind;

/// The operator that a path such as `torch.linalg.norm` or `ops.prim.min` names, or an empty string
/// for any other path.
std::string operator_name(std::string_view path) {
  if (path.starts_with("torch.ops.")) path.remove_prefix(std::string_view("torch.").size());
  // It rounds the quotient to the nearest, where `aten::remainder` rounds it down.
  if (path == "math.remainder") return "aten::mathremainder";
  const size_t dot = path.rfind('.');
  if (dot == std::string_view::npos) return {};
  const std::string_view module = path.substr(0, dot);
  const std::string_view name = path.substr(dot + 1);
  const std::string_view inner = module.substr(module.find('.') + 1);
  if (module.starts_with("ops.")) return fmt::format("{}::{}", inner, name);
  if (module == "torch.linalg" || module == "torch.fft" || module == "torch.special") {
    return fmt::format("aten::{}_{}", inner, name);
  }
  const bool is_library = module == "torch" || module.starts_with("torch.") || module == "math";
  return is_library || path == "warnings.warn" ? fmt::format("aten::{}", name) : std::string();
}

/// The dtype that a method such as `float` converts to.
std::optional<DType> conversion_method(std::string_view name) {
  static constexpr auto methods =
      std::to_array<std::pair<std::string_view, DType>>({{"bool", DType::boolean},
                                                         {"byte", DType::uint8},
                                                         {"char", DType::int8},
                                                         {"short", DType::int16},
                                                         {"int", DType::int32},
                                                         {"long", DType::int64},
                                                         {"half", DType::float16},
                                                         {"bfloat16", DType::bfloat16},
                                                         {"float", DType::float32},
                                                         {"double", DType::float64}});
  for (const auto& [method, dtype] : methods) {
    if (name == method) return dtype;
  }
  return std::nullopt;
}

/// A method's receiver is the argument `self`, which in `where` and a few others is not the first.
bool takes_self_second(std::string_view name) {
  return std::ranges::any_of(Registry::builtin().overloads(name), [](const Operator* op) {
    return op->schema.find_argument("self") == 1U;
  });
}

}  // namespace

std::string Lowering::called_path(const Expression& expression) const {
  if (!expression.is(Kind::call)) return {};
  std::string suffix;
  const Expression* part = &expression[0];
  for (; part->is(Kind::attribute); part = &(*part)[0])
    suffix = fmt::format(".{}{}", part->text, suffix);
  if (!part->is(Kind::name) || find(part->text) != nullptr) return {};
  return file_->expand(part->text) + suffix;
}

Var* Lowering::call(const Expression& expression, const TypePtr& hint) {
  const Expression& callee = expression[0];
  const Expressions arguments = std::span(expression.operands).subspan(1);
  const bool is_member = callee.is(Kind::attribute);
  const Meaning base = meaning(is_member ? callee[0] : callee);
  const auto* path = std::get_if<std::string>(&base);
  Var* object = path == nullptr ? as_value(base) : path_value(*path);
  if (object != nullptr)
    return call_on(object, is_member ? callee.text : "__call__", arguments, hint);
  return call_path(is_member ? fmt::format("{}.{}", *path, callee.text) : *path, arguments, hint);
}

Compiled Lowering::bare_call(const Expression& call, bool may_be_method) {
  const std::string path = called_path(call);
  try {
    if (!operator_name(path).empty() || !call[0].is(Kind::attribute)) {
      if (!path.starts_with(script_prefix)) call_path(path, {}, nullptr);
    } else if (may_be_method) {
      call_on(compiled_.graph->body()->add_parameter(Type::tensor()), call[0].text, {}, nullptr);
    }
  } catch (const Unreachable&) {
    return std::move(compiled_);
  } catch (const Error&) {
    return {};
  }
  return std::move(compiled_);
}

Var* Lowering::call_path(std::string_view path, Expressions arguments, const TypePtr& hint) {
  if (path.starts_with(script_prefix)) {
    if (Function* function = definitions_.find_function(path))
      return call_function(*function, arguments);
    if (Class* definition = definitions_.find_class(path)) return construct(*definition, arguments);
    if (path.starts_with("__torch__.torch.classes.")) {
      emit_.unsupported(fmt::format("relight has no class {}", path));
    }
    if (path.ends_with(".__new__")) {
      expect_count(arguments, 1, 1);
      const TypePtr made = type(arguments[0]);
      if (made->is(Type::Kind::object)) return emit_.builder.value(NodeKind::make_object, {}, made);
    }
  }
  if (Var* result = special_form(path, arguments, hint)) return result;
  if (const std::string name = operator_name(path); !name.empty()) {
    return apply_operator(name, call_arguments(arguments));
  }
  if (Var* result = builtin_function(path, arguments)) return result;
  emit_.fail("there is no function '{}'", path);
}

Var* Lowering::call_on(Var* object, std::string_view name, Expressions arguments,
                       const TypePtr& hint) {
  const Type& type = *object->type;
  if (Class* interface = interface_of(object)) {
    const bool is_forward = name == "__call__" && interface->find_method(name) == nullptr;
    return call_through(*interface, object, is_forward ? "forward" : name, arguments);
  }
  if (Function* method = find_method(object, name)) {
    return call_function(*method, arguments,
                         method->has_decorator("staticmethod") ? nullptr : object);
  }
  // A future is its value.
  if (name == "wait" && arguments.empty() && !field_type(object, name)) return object;
  if (type.is(Type::Kind::object) && class_of(object) == nullptr) {
    emit_.unsupported(fmt::format("relight has no method {}.{}", type.name(), name));
  }
  if (type.is(Type::Kind::object) && name == "__call__") {
    return call_on(object, "forward", arguments, hint);
  }
  if (field_type(object, name))
    return call_on(attribute(object, name), "__call__", arguments, hint);
  if (name == "__call__") emit_.fail("a value of type {} cannot be called", type.str());
  if (type.is(Type::Kind::object) || type.is(Type::Kind::one_of) || type.is(Type::Kind::none)) {
    emit_.fail("a value of type {} has no method '{}'", type.str(), name);
  }
  if (type.is(Type::Kind::tensor) && arguments.empty()) {
    if (name == "tolist") return to_list(object, hint);
    if (const std::optional<DType> dtype = conversion_method(name)) {
      return emit_.call("aten::to", {object, emit_.constant(*dtype)});
    }
  }
  const std::string op_name = fmt::format("aten::{}", name);
  CallArguments all = call_arguments(arguments, object);
  if (all.positional.size() > 1 && takes_self_second(op_name)) {
    std::swap(all.positional[0], all.positional[1]);
  }
  return apply_operator(op_name, all);
}

CallArguments Lowering::call_arguments(Expressions arguments, Var* self, const Schema* signature) {
  CallArguments result;
  if (self != nullptr) result.positional.push_back(self);
  const auto hint = [&](std::optional<size_t> index) {
    const bool is_known = signature != nullptr && index && *index < signature->arguments.size();
    return is_known ? signature->arguments[*index].type : nullptr;
  };
  for (const Expression& argument : arguments) {
    if (argument.is(Kind::keyword)) {
      const auto index =
          signature == nullptr ? std::nullopt : signature->find_argument(argument.text);
      result.keywords.emplace_back(argument.text, value(argument[0], hint(index)));
    } else if (argument.is(Kind::starred)) {
      std::ranges::copy(values({&argument, 1}), std::back_inserter(result.positional));
    } else {
      result.positional.push_back(value(argument, hint(result.positional.size())));
    }
  }
  return result;
}

std::vector<Var*> Lowering::bind_arguments(const Schema& signature,
                                           const CallArguments& arguments) {
  std::string reason;
  const std::optional<Match> match = Match::find(signature, arguments, &reason);
  if (!match) emit_.fail("in this call of '{}', {}", signature.name, reason);
  return match->emit_arguments(emit_);
}

Var* Lowering::call_function(Function& function, Expressions arguments, Var* self) {
  const Compiled& callee =
      definitions_.compile(function, emit_.builder.location.get(), emit_.is_in_autocast);
  return call_function(function, call_arguments(arguments, self, &callee.signature));
}

Var* Lowering::call_function(Function& function, const CallArguments& arguments) {
  const Compiled& callee =
      definitions_.compile(function, emit_.builder.location.get(), emit_.is_in_autocast);
  const std::vector<Var*> inputs = bind_arguments(callee.signature, arguments);
  Var* result = emit_.inline_call(callee, inputs, Cloner::Locations::inlined);
  definitions_.note_inlined(function, emit_.is_in_autocast);
  return emit_.cast(result, callee.signature.results[0].type);
}

}  // namespace relight::frontend
