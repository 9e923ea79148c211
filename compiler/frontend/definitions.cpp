#include "compiler/frontend/definitions.h"

#include <algorithm>
#include <charconv>

#include "compiler/frontend/annotations.h"
#include "compiler/frontend/finishing/autocast.h"
#include "compiler/frontend/finishing/container_types.h"
#include "compiler/frontend/finishing/grids.h"
#include "compiler/frontend/finishing/nested_tensors.h"
#include "compiler/frontend/lowering.h"
#include "compiler/frontend/packed_classes.h"
#include "compiler/frontend/parser.h"
#include "compiler/frontend/typing.h"

namespace relight::frontend {
namespace {

/// Holds a flag up for as long as it lives.
class Raised {
 public:
  explicit Raised(bool& flag) : flag_(flag) { flag_ = true; }
  Raised(const Raised&) = delete;
  Raised& operator=(const Raised&) = delete;
  ~Raised() { flag_ = false; }

 private:
  bool& flag_;
};

template <class T>
T* find_in(NameMap<T>& map, std::string_view name) {
  const auto found = map.find(name);
  return found == map.end() ? nullptr : &found->second;
}

std::string_view prefix_of(std::string_view path) {
  const size_t dot = path.rfind('.');
  return path.substr(0, dot == std::string_view::npos ? 0 : dot);
}

std::string method_key(const Function& method) {
  const std::string_view name = method.syntax->name;
  if (method.has_decorator("property")) return fmt::format("__{}_getter", name);
  if (method.has_decorator("setter")) return fmt::format("__{}_setter", name);
  return std::string(name);
}

/// The constant that `name = value` or `name: type = value` defines.
std::optional<Constant> as_constant(const File& file, const Statement& statement) {
  if (statement.operands.empty() || !statement[0].is(Expression::Kind::name)) return std::nullopt;
  if (statement.kind == Statement::Kind::assign) return Constant{&file, nullptr, &statement[1]};
  if (statement.operands.size() == 3) return Constant{&file, &statement[1], &statement[2]};
  return std::nullopt;
}

/// The name in `name: type` or `__annotations__["name"] = type`, where operand 1 is the type.
std::optional<std::string> declared_field(const Class& definition, const Statement& statement) {
  if (statement.kind == Statement::Kind::declare) {
    if (statement.operands.size() == 3 && !definition.is_named_tuple()) return std::nullopt;
    return std::string(statement[0].text);
  }
  if (statement.kind != Statement::Kind::assign) return std::nullopt;
  const Expression& target = statement[0];
  const bool is_entry =
      target.is(Expression::Kind::subscript) && target[0].text == "__annotations__";
  if (is_entry && target[1].is_string()) return target[1].value.as_string();
  return std::nullopt;
}

bool may_implement(const Class& candidate, const Class& interface) {
  if (candidate.is_named_tuple() || candidate.is_enum()) return false;
  if (interface.is_module() && !candidate.is_module()) return false;
  return std::ranges::all_of(interface.methods, [&](const auto& declared) {
    return candidate.methods.contains(declared.first);
  });
}

}  // namespace

std::string File::expand(std::string_view name) const {
  const auto found = paths.find(name);
  return found == paths.end() ? std::string(name) : found->second;
}

bool Function::has_decorator(std::string_view name) const {
  return std::ranges::find(syntax->decorators, name) != syntax->decorators.end();
}

Function* Class::find_method(std::string_view method_name) { return find_in(methods, method_name); }

const File& Definitions::add_script(Source source) {
  const std::string prefix(script_prefix);
  File& file = add_file(std::move(source), prefix);
  const auto define = [&](std::string_view name) {
    file.paths[std::string(name)] = fmt::format("{}.{}", prefix, name);
  };
  for (const Import& import : file.syntax.imports)
    file.paths[std::string(import.name)] = import.path;
  for (const ClassSyntax& syntax : file.syntax.classes) define(syntax.name);
  for (const FunctionSyntax& syntax : file.syntax.functions) define(syntax.name);
  for (const Statement& global : file.syntax.globals) define(global[0].text);
  return file;
}

File& Definitions::add_file(Source source, const std::string& prefix) {
  const auto shared = std::make_shared<const Source>(std::move(source));
  File& file = files_.emplace_back(shared, parse_file(shared));
  const auto qualify = [&](std::string_view name) { return fmt::format("{}.{}", prefix, name); };
  for (const ClassSyntax& syntax : file.syntax.classes)
    add_class(file, syntax, qualify(syntax.name));
  for (const FunctionSyntax& syntax : file.syntax.functions) {
    functions_[qualify(syntax.name)] = {&file, &syntax};
  }
  for (const Statement& global : file.syntax.globals) {
    constants_[qualify(global[0].text)] = *as_constant(file, global);
  }
  return file;
}

void Definitions::add_class(const File& file, const ClassSyntax& syntax, std::string name) {
  Class& added = classes_[name];
  added = {std::move(name), &file, &syntax};
  for (const FunctionSyntax& method_syntax : syntax.methods) {
    Function method{&file, &method_syntax, &added};
    const std::string key = method_key(method);
    added.methods[key] = std::move(method);
  }
  for (const Statement& statement : syntax.statements) {
    if (const std::optional<Constant> constant = as_constant(file, statement)) {
      added.constants[std::string(statement[0].text)] = *constant;
    }
  }
}

void Definitions::load_file(std::string_view prefix) {
  const auto found = unparsed_.files.find(prefix);
  if (found == unparsed_.files.end()) return;
  if (prefix.starts_with(script_prefix))
    saved_files_[found->first] = &add_file(found->second, found->first);
  unparsed_.files.erase(found);
}

SavedCode Definitions::saved_code() const {
  SavedCode code = unparsed_;
  for (const auto& [prefix, file] : saved_files_) code.files[prefix] = *file->source;
  return code;
}

void Definitions::load_all_files() {
  while (!unparsed_.files.empty()) load_file(unparsed_.files.begin()->first);
}

std::vector<Function*> Definitions::all_functions() {
  load_all_files();
  std::vector<Function*> all;
  for (auto& [name, owner] : classes_) {
    if (owner.is_interface()) continue;
    for (auto& [key, method] : owner.methods) all.push_back(&method);
  }
  for (auto& [name, function] : functions_) all.push_back(&function);
  return all;
}

Class* Definitions::find_class(std::string_view path) {
  load_file(prefix_of(path));
  return find_in(classes_, path);
}

Function* Definitions::find_function(std::string_view path) {
  load_file(prefix_of(path));
  if (Function* function = find_in(functions_, path)) return function;
  Class* owner = find_class(prefix_of(path));
  return owner == nullptr ? nullptr : owner->find_method(path.substr(owner->name.size() + 1));
}

Constant* Definitions::find_constant(std::string_view path) { return find_in(constants_, path); }

const Value* Definitions::find_saved_constant(std::string_view path) const {
  constexpr std::string_view table = "CONSTANTS.c";
  if (!path.starts_with(table)) return nullptr;
  const char* end = path.data() + path.size();
  size_t index = 0;
  const auto parsed = std::from_chars(path.data() + table.size(), end, index);
  const bool is_number = parsed.ec == std::errc() && parsed.ptr == end;
  return is_number && index < saved_constants_.size() ? &saved_constants_[index] : nullptr;
}

const TypePtr& Definitions::type_of(Class& definition) {
  if (definition.type) return definition.type;
  if (definition.is_resolving) {
    fail_at({definition.file->source, definition.syntax->offset}, "this class contains itself");
  }
  const Raised resolving(definition.is_resolving);
  definition.type = declared_type(definition);
  if (definition.type->fields().empty() && definition.methods.contains("__init__")) {
    infer_fields(definition);
  }
  return definition.type;
}

/// The union of the interface's own name and of each class that has methods of the same names.
/// They are only named, since one may well have an attribute of this type.
TypePtr Definitions::interface_type(const Class& interface) {
  load_all_files();
  std::vector<TypePtr> members = {Type::object(interface.name, {}, {})};
  for (const auto& [name, candidate] : classes_) {
    if (may_implement(candidate, interface)) members.push_back(Type::object(name, {}, {}));
  }
  return Type::one_of(members);
}

TypePtr Definitions::declared_type(Class& definition) {
  if (definition.is_interface()) return interface_type(definition);
  if (definition.is_enum()) {
    std::vector<TypePtr> values;
    for (const auto& [name, member] : definition.constants)
      values.push_back(member.expression->value.type());
    return Type::named_tuple(definition.name, {"name", "value"}, {Type::string(), unify(values)});
  }
  std::vector<std::string> fields;
  std::vector<TypePtr> types;
  for (const Statement& statement : definition.syntax->statements) {
    if (std::optional<std::string> field = declared_field(definition, statement)) {
      fields.push_back(std::move(*field));
      types.push_back(resolve_type(*this, *definition.file, statement[1]));
      if (fields.back() == "_packed_params" && types.back()->is(Type::Kind::tensor)) {
        if (TypePtr packed = type_packed_in(definition.file->source->text))
          types.back() = std::move(packed);
      }
    }
  }
  const auto make = definition.is_named_tuple() ? Type::named_tuple : Type::object;
  return make(definition.name, std::move(fields), std::move(types));
}

void Definitions::infer_fields(Class& definition) {
  const Raised inferring(definition.is_inferring);
  try {
    compile(*definition.find_method("__init__"));
  } catch (const Error&) {
    definition.type = nullptr;
    throw;
  }
  // These saw the type while it was incomplete.
  for (auto& [name, method] : definition.methods)
    method.compilations[{interface_depth_, false}].result.reset();
}

Schema Definitions::signature_of(const Function& function) {
  const File& file = *function.file;
  Schema signature{.name = std::string(function.syntax->name)};
  for (const ParameterSyntax& syntax : function.syntax->parameters) {
    Parameter parameter{.name = std::string(syntax.name),
                        .is_keyword_only = syntax.is_keyword_only};
    const bool is_self = function.owner != nullptr && signature.arguments.empty() &&
                         !function.has_decorator("staticmethod");
    if (is_self) {
      parameter.type = type_of(*function.owner);
    } else if (syntax.annotation) {
      parameter.type = resolve_type(*this, file, *syntax.annotation);
      parameter.repeat = broadcast_length(*syntax.annotation);
    }
    if (syntax.default_value) {
      parameter.default_value =
          Lowering(*this, file, syntax.offset).default_value(*syntax.default_value, parameter.type);
    }
    if (!parameter.type) {
      parameter.type = parameter.default_value ? parameter.default_value->type() : Type::tensor();
      if (parameter.type->is(Type::Kind::none)) parameter.type = Type::optional(Type::tensor());
    }
    signature.arguments.push_back(std::move(parameter));
  }
  return signature;
}

Schema Definitions::declaration_of(const Function& function) {
  Schema signature = signature_of(function);
  const FunctionSyntax& syntax = *function.syntax;
  if (!syntax.result || signature.arguments.empty()) {
    fail_at({function.file->source, syntax.offset}, "this method needs self and a result type");
  }
  signature.results = {{.type = resolve_type(*this, *function.file, *syntax.result)}};
  return signature;
}

const Compiled& Definitions::compile(Function& function, const Location* use, bool is_in_autocast) {
  const File& file = *function.file;
  const FunctionSyntax& syntax = *function.syntax;
  if (function.owner != nullptr) type_of(*function.owner);
  auto& [compiled, is_under_way, was_inlined] =
      function.compilations[{interface_depth_, is_in_autocast}];
  if (compiled && compiled->graph) return *compiled;
  if (is_under_way) {
    fail_at(use != nullptr ? *use : Location{file.source, syntax.offset},
            fmt::format("'{}' calls itself, and TorchScript has no recursion", syntax.name));
  }
  const Raised compiling(is_under_way);
  const Nesting nesting = nest(file, syntax.offset);
  const TypePtr result = syntax.result ? resolve_type(*this, file, *syntax.result) : nullptr;
  Compiled fresh = Lowering(*this, file, syntax.offset, is_in_autocast)
                       .function(signature_of(function), result, syntax.body);
  // A bound on one graph is none on the time and the memory for all of them.
  constexpr size_t most_callee_nodes = 2'000'000;
  if (use != nullptr) callee_nodes_ += fresh.graph->node_count();
  if (use != nullptr && callee_nodes_ > most_callee_nodes)
    fail_at(*use, "the program's functions are too large once they are inlined and unrolled");
  if (!compiled) return compiled.emplace(std::move(fresh));
  compiled->graph = std::move(fresh.graph);
  return *compiled;
}

void Definitions::note_inlined(Function& function, bool is_in_autocast) {
  Function::Compilation& compilation = function.compilations[{interface_depth_, is_in_autocast}];
  if (!std::exchange(compilation.was_inlined, true) && compilation.result)
    compilation.result->graph = nullptr;
}

Method Definitions::instantiate(Function& function) {
  compile(function);
  // An entry point is seldom wanted twice, so its graph is given away rather than copied.
  return as_method(*std::exchange(function.compilations[{0, false}].result, std::nullopt),
                   function.owner != nullptr);
}

Method as_method(Compiled compiled, bool takes_self) {
  apply_autocast(*compiled.graph);
  remember_container_types(*compiled.graph);
  connect_padding_masks(*compiled.graph);
  connect_grids(*compiled.graph);
  Method method{std::move(compiled.signature), std::move(compiled.graph)};
  std::vector<Parameter>& arguments = method.signature.arguments;
  if (takes_self) {
    check(!arguments.empty(), "the method '{}' does not take self", method.signature.name);
    arguments.erase(arguments.begin());
  }
  return method;
}

}  // namespace relight::frontend
