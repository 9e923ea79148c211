// Python's built-in functions, and the forms that look like calls but take types or syntax.

#include <algorithm>
#include <array>
#include <numeric>

#include "compiler/frontend/conversion.h"
#include "compiler/frontend/lowering.h"
#include "compiler/frontend/typing.h"

namespace relight::frontend {
namespace {

using Kind = Expression::Kind;

struct Builtin {
  std::string_view name;
  std::string_view op;
  /// What it calls on an object.
  std::string_view method;
  /// The kind of value that it leaves as it is.
  std::optional<Type::Kind> keeps;
};

constexpr auto builtins = std::to_array<Builtin>({
    {"len", "aten::len", "__len__"},
    {"int", "aten::Int", "__int__", Type::Kind::integer},
    {"float", "aten::Float", "__float__", Type::Kind::floating},
    {"str", "aten::str", "__str__", Type::Kind::string},
    {"abs", "prim::abs", "__abs__"},
    {"min", "prim::min"},
    {"max", "prim::max"},
    {"print", "prim::Print"},
    {"round", "aten::round"},
    {"pow", "aten::pow"},
    {"divmod", "aten::divmod"},
    {"sum", "aten::sum"},
    {"any", "aten::any"},
    {"all", "aten::all"},
    {"sorted", "aten::sorted"},
    {"ord", "aten::ord"},
    {"chr", "aten::chr"},
    {"hex", "aten::hex"},
    {"oct", "aten::oct"},
    {"bin", "aten::bin"},
    {"hash", "aten::hash"},
    {"dict", "aten::dict"},
    {"id", "prim::id"},
    {"complex", "aten::Complex"},
});

/// What goes between a result and what stands for it, which are the same here.
constexpr auto waits = std::to_array<std::string_view>(
    {"wait", "_wait", "torch.wait", "_awaitable_wait", "_awaitable_nowait",
     "ops.prim.awaitable_wait", "ops.prim.awaitable_nowait"});

/// The `list`, `tuple` and `dict` among the types that `isinstance` is given.
void collect_bare_containers(const Expression& tested, std::vector<std::string_view>& words) {
  const std::string_view word = tested.is(Kind::name) ? tested.text : "";
  if (word == "list" || word == "tuple" || word == "dict") words.push_back(word);
  if (!tested.is(Kind::tuple)) return;
  for (const Expression& part : tested.operands) collect_bare_containers(part, words);
}

Var* dict_of_keywords(Emitter& emit, const CallArguments& arguments) {
  std::vector<Var*> entries;
  std::vector<TypePtr> types;
  for (const auto& [name, value] : arguments.keywords) {
    entries.insert(entries.end(), {emit.constant(std::string(name)), value});
    types.push_back(value->type);
  }
  return emit.dict(entries, Type::string(), unify(types));
}

}  // namespace

void Lowering::expect_count(Expressions arguments, size_t least, size_t most) {
  if (arguments.size() < least) emit_.fail("this call has too few arguments");
  if (arguments.size() > most) emit_.fail("this call has too many arguments");
}

Var* Lowering::special_form(std::string_view path, Expressions arguments, const TypePtr& hint) {
  if (path.starts_with("torch.jit.")) path.remove_prefix(path.rfind('.') + 1);
  if (path == "annotate" || path == "unchecked_cast") {
    expect_count(arguments, 2, 2);
    const TypePtr wanted = type(arguments[0]);
    Var* given = value(arguments[1], wanted);
    const bool fits = given->constant() != nullptr && given->constant()->has_type(*wanted);
    if (path == "annotate" && !fits) given = convert(emit_, given, wanted, "the value");
    return emit_.cast(given, wanted);
  }
  if (path == "uninitialized") {
    expect_count(arguments, 1, 1);
    return emit_.builder.value(NodeKind::uninitialized, {}, type(arguments[0]));
  }
  if (path == "ops.prim.unchecked_unwrap_optional" || path == "torch._unwrap_optional") {
    expect_count(arguments, 1, 1);
    Var* given = value(arguments[0]);
    const TypePtr present = partition(given->type, Type::none()).rejected;
    return present ? emit_.cast(given, present) : given;
  }
  if (path == "isinstance") return isinstance(arguments).value;
  if (path == "getattr" || path == "hasattr") return named_attribute(arguments, path == "hasattr");
  if (path == "is_scripting" || path == "torch.is_scripting") return emit_.truth(true);
  if (path == "is_tracing") return emit_.truth(false);
  if (path == "fork" || path == "_fork" || path == "awaitable" || path == "_awaitable")
    return fork(arguments);
  if (path.starts_with("ops.profiler.")) return profiler_call(path.substr(path.rfind('.') + 1));
  if (std::ranges::find(waits, path) != waits.end()) {
    expect_count(arguments, 1, 1);
    return value(arguments[0]);
  }
  if (path == "torch.Size") return builtin_function("list", arguments);
  if (path == "torch._assert") {
    expect_count(arguments, 2, 2);
    assertion(arguments);
    return emit_.constant({});
  }
  if ((path == "list" || path == "dict") && arguments.empty()) {
    return container({.kind = path == "list" ? Kind::list : Kind::dict}, hint);
  }
  return nullptr;
}

Var* Lowering::builtin_function(std::string_view name, Expressions arguments) {
  if (name == "bool") {
    expect_count(arguments, 1, 1);
    return truth_of(value(arguments[0]));
  }
  if (name == "list") {
    expect_count(arguments, 1, 1);
    return list_of(iterable(arguments[0]));
  }
  if (name == "range" || name == "zip" || name == "enumerate") {
    emit_.fail("{} can only be looped over, or given to list()", name);
  }
  const auto* builtin = std::ranges::find(builtins, name, &Builtin::name);
  if (builtin == builtins.end()) return nullptr;
  const CallArguments given = call_arguments(arguments);
  if (given.positional.size() == 1 && given.keywords.empty()) {
    Var* only = given.positional[0];
    const Type& type = *only->type;
    if (type.kind() == builtin->keeps) return only;
    if (type.is(Type::Kind::object) && !builtin->method.empty())
      return call_method(builtin->method, {only});
    if (const Class* definition = class_of(only);
        name == "str" && definition != nullptr && definition->is_enum()) {
      Var* form = emit_.constant(fmt::format("Enum<{}.{{}}>", definition->syntax->name));
      return emit_.call("aten::format", {form, attribute(only, "name")});
    }
    if (name == "len" && type.is(Type::Kind::tuple))
      return emit_.constant(std::ssize(type.elements()));
    if (name == "abs" && type.is(Type::Kind::tensor)) return emit_.call("aten::abs", {only});
  }
  if ((name == "min" || name == "max") && given.positional.size() > 2 && given.keywords.empty()) {
    return std::accumulate(
        given.positional.begin() + 1, given.positional.end(), given.positional[0],
        [&](Var* best, Var* next) { return emit_.call(builtin->op, {best, next}); });
  }
  if (name == "dict" && given.positional.empty()) return dict_of_keywords(emit_, given);
  return apply_operator(builtin->op, given);
}

Var* Lowering::list_of(Iterable source) {
  if (source.length == nullptr)
    return emit_.list(source.unrolled, unify(types_of(source.unrolled)));
  Var* list = emit_.list({}, Type::tensor());
  for_each(std::move(source), [&](Var* item) {
    list->type = Type::list(item->type);
    emit_.call("aten::append", {list, item});
  });
  return list;
}

Test Lowering::isinstance(Expressions arguments) {
  expect_count(arguments, 2, 2);
  Var* subject = value(arguments[0]);
  const TypePtr tested = tested_type(arguments[1], subject->type);
  Test test =
      tested ? instance_test(arguments[0], subject, tested) : Test{emit_.truth(false), false};
  if (!subject->type->is(Type::Kind::any)) return test;

  // No type stands for all tuples, so of an `Any` these are asked one by one.
  std::vector<std::string_view> words;
  collect_bare_containers(arguments[1], words);
  for (const std::string_view word : words) {
    Var* is_one = emit_.call(fmt::format("relight::is_{}", word), {subject});
    test = {emit_.call("aten::__or__", {test.value, is_one})};
  }
  if (arguments[1].text == "list" && arguments[0].is(Kind::name) &&
      find(arguments[0].text) != nullptr) {
    test.if_true[arguments[0].text] = type(arguments[1]);
  }
  return test;
}

/// A bare `list`, `tuple` or `dict` means those of its kind that the subject may be. Gives null if
/// there is none.
TypePtr Lowering::tested_type(const Expression& expression, const TypePtr& subject) {
  std::vector<TypePtr> tested;
  const std::string_view word = expression.is(Kind::name) ? expression.text : "";
  if (expression.is(Kind::tuple)) {
    for (const Expression& part : expression.operands) {
      if (TypePtr one = tested_type(part, subject)) tested.push_back(std::move(one));
    }
  } else if (word == "list" || word == "tuple" || word == "dict") {
    const auto kind = word == "list"   ? Type::Kind::list
                      : word == "dict" ? Type::Kind::dict
                                       : Type::Kind::tuple;
    std::ranges::copy_if(alternatives(subject), std::back_inserter(tested),
                         [&](const TypePtr& held) { return held->is(kind); });
  } else {
    return type(expression);
  }
  return tested.empty() ? nullptr : Type::one_of(tested);
}

Var* Lowering::named_attribute(Expressions arguments, bool only_asks) {
  expect_count(arguments, 2, only_asks ? 2 : 3);
  if (!arguments[1].is_string()) emit_.fail("the attribute's name must be a string literal");
  Var* object = value(arguments[0]);
  const std::string& name = arguments[1].value.as_string();
  const Class* definition = class_of(object);
  const bool exists =
      field_type(object, name) || (definition != nullptr && (definition->constants.contains(name) ||
                                                             definition->methods.contains(name)));
  if (only_asks) return emit_.truth(exists);
  return !exists && arguments.size() == 3 ? value(arguments[2]) : attribute(object, name);
}

/// Runs the callee at once, which is one of the orders that a fork allows.
Var* Lowering::fork(Expressions arguments) {
  expect_count(arguments, 1, SIZE_MAX);
  const Meaning callee = meaning(arguments[0]);
  if (const auto* path = std::get_if<std::string>(&callee))
    return call_path(*path, arguments.subspan(1), nullptr);
  const auto* closure = std::get_if<const Statement*>(&callee);
  if (closure == nullptr)
    return call_on(as_value(callee), "__call__", arguments.subspan(1), nullptr);
  Var* result = function_body((*closure)->body, nullptr);
  if (result == nullptr) throw Unreachable();
  return result;
}

/// `record_function` names a stretch of the program for PyTorch's profiler, and does nothing here.
Var* Lowering::profiler_call(std::string_view name) {
  if (name == "_record_function_enter") return emit_.call("aten::tensor", {emit_.constant(0)});
  if (name == "_record_function_enter_new") {
    return emit_.builder.value(
        NodeKind::make_object, {},
        Type::object("__torch__.torch.classes.profiler._RecordFunction", {}, {}));
  }
  return emit_.constant({});
}

Var* Lowering::to_list(Var* tensor, const TypePtr& hint) {
  if (!hint) emit_.fail("tolist() needs an annotation that gives its type, such as List[float]");
  int64_t rank = 0;
  const Type* element = hint.get();
  for (; element->is(Type::Kind::list); element = element->elements()[0].get()) ++rank;
  // In the order of PyTorch's codes for them.
  constexpr std::array kinds = {Type::Kind::integer, Type::Kind::floating, Type::Kind::boolean};
  const auto* kind = std::ranges::find(kinds, element->kind());
  if (kind == kinds.end()) emit_.fail("tolist() cannot give {}", hint->str());
  Var* code = emit_.constant(kind - kinds.begin());
  return emit_.cast(emit_.call("prim::tolist", {tensor, emit_.constant(rank), code}), hint);
}

}  // namespace relight::frontend
