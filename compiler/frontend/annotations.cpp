#include "compiler/frontend/annotations.h"

#include "compiler/frontend/complex_numbers.h"
#include "compiler/frontend/packed_classes.h"
#include "compiler/frontend/typing.h"

namespace relight::frontend {
namespace {

using Kind = Expression::Kind;

constexpr std::string_view broadcasting_list = "BroadcastingList";

/// The path that a dotted name stands for, or an empty string for any other expression.
std::string path_of(const File& file, const Expression& expression) {
  if (expression.is(Kind::name)) return file.expand(expression.text);
  if (!expression.is(Kind::attribute)) return {};
  return path_of(file, expression[0]).append(".").append(expression.text);
}

std::string_view last_word(std::string_view path) { return path.substr(path.rfind('.') + 1); }

TypePtr simple_type(std::string_view name) {
  if (name.ends_with("Tensor")) return Type::tensor();
  if (name == "int" || name == "dtype" || name == "layout" || name == "memory_format" ||
      name == "qscheme" || name == "QScheme") {
    return Type::integer();
  }
  if (name == "float") return Type::floating();
  if (name == "complex") return complex_type();
  if (name == "bool") return Type::boolean();
  if (name == "str") return Type::string();
  if (name == "NoneType") return Type::none();
  if (name == "number" || name == "Number") return Type::number();
  if (name == "Device" || name == "device") return Type::device();
  if (name == "Size") return Type::list(Type::integer());
  // What is known of an `Any` once `isinstance` has found it to be one.
  if (name == "list") return Type::list(Type::any());
  if (name == "Any" || name == "tuple" || name == "Generator") return Type::any();
  return nullptr;
}

TypePtr generic_type(std::string_view name, std::vector<TypePtr> arguments) {
  if (name == "Tuple" || name == "tuple") return Type::tuple(std::move(arguments));
  if (name == "Union" && !arguments.empty()) return Type::one_of(arguments);
  if (arguments.size() == 2 && (name == "Dict" || name == "dict")) {
    return Type::dict(arguments[0], arguments[1]);
  }
  if (arguments.size() != 1) return nullptr;
  if (name == "List" || name == "list" || name.starts_with(broadcasting_list))
    return Type::list(arguments[0]);
  if (name == "Optional") return Type::optional(arguments[0]);
  // A fork or an awaitable runs at once, so what stands for its result is that value.
  if (name == "Final" || name == "Future" || name == "Await" || name == "_Await")
    return arguments[0];
  return nullptr;
}

TypePtr named_type(Definitions& definitions, const std::string& path) {
  if (TypePtr state = packed_state_type(path)) return state;
  if (path.starts_with("__torch__.torch.classes.")) return Type::object(path, {}, {});
  if (!path.starts_with(script_prefix)) return simple_type(last_word(path));
  if (Class* definition = definitions.find_class(path)) return definitions.type_of(*definition);
  Constant* alias = definitions.find_constant(path);
  if (alias == nullptr) return nullptr;
  if (!alias->type) alias->type = resolve_type(definitions, *alias->file, *alias->expression);
  return alias->type;
}

}  // namespace

int64_t broadcast_length(const Expression& annotation) {
  if (!annotation.is(Kind::subscript) || !annotation[0].text.starts_with(broadcasting_list))
    return 0;
  const char digit = annotation[0].text.back();
  return digit >= '1' && digit <= '9' ? digit - '0' : 0;
}

TypePtr resolve_type(Definitions& definitions, const File& file, const Expression& annotation) {
  const Nesting nesting = definitions.nest(file, annotation.offset);
  const auto resolve = [&](const Expression& part) {
    return resolve_type(definitions, file, part);
  };
  if (annotation.is_none()) return Type::none();
  if (annotation.is(Kind::binary) && annotation.text == "|") {
    return Type::one_of({resolve(annotation[0]), resolve(annotation[1])});
  }
  const bool is_generic = annotation.is(Kind::subscript);
  const std::string path = path_of(file, is_generic ? annotation[0] : annotation);
  TypePtr type;
  if (is_generic) {
    const Expression& index = annotation[1];
    std::vector<TypePtr> arguments;
    for (const Expression& part :
         index.is(Kind::tuple) ? std::span(index.operands) : std::span(&index, 1)) {
      arguments.push_back(resolve(part));
    }
    type = generic_type(last_word(path), std::move(arguments));
  } else {
    type = named_type(definitions, path);
  }
  const Location location{file.source, annotation.offset};
  if (path.empty()) fail_at(location, "expected a type");
  if (!type) fail_at(location, fmt::format("unknown type '{}{}'", path, is_generic ? "[...]" : ""));
  if (!is_modest(*type)) fail_at(location, "this type is too large");
  return type;
}

}  // namespace relight::frontend
