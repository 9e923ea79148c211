#include "runtime/operator/schema.h"

#include <algorithm>

#include "runtime/scanner.h"
#include "runtime/value_text.h"

namespace relight {
namespace {

/// `(a)`, `(a!)`, `(*)` or `(a -> *)`. The arrow adds nothing to what `Schema` says of containers.
void parse_alias_mark(Scanner& scanner, Parameter& parameter) {
  parameter.alias_set = scanner.word("*").front();
  parameter.is_written = scanner.accept("!") || parameter.is_written;
  if (scanner.accept("->")) scanner.word("*|");
  scanner.expect(")");
}

/// Alias marks and repeat counts may stand between a type and any of its suffixes.
Parameter parse_type(Scanner& scanner) {
  Parameter parameter{.type = scanner.type()};
  while (true) {
    if (scanner.accept("(")) {
      parse_alias_mark(scanner, parameter);
    } else if (scanner.accept("[")) {
      parameter.repeat = scanner.integer();
      scanner.expect("]");
      parameter.type = Type::list(parameter.type);
    } else {
      return parameter;
    }
    parameter.type = scanner.type_suffixes(parameter.type);
  }
}

Value parse_default(Scanner& scanner, const Parameter& parameter) {
  if (scanner.accept("contiguous_format")) return 0;
  if (scanner.accept("long")) return DType::int64;
  Value value = scanner.literal();
  if (!value.is(Value::Tag::integer)) return value;
  if (parameter.repeat > 0) return Value::list(std::vector(parameter.repeat, value));
  return value.has_type(*parameter.type) ? value : value.to_double();
}

std::string parameter_text(const Parameter& parameter) {
  std::string text = parameter.type->str();
  if (parameter.alias_set != 0) {
    text += std::string{'(', parameter.alias_set} + (parameter.is_written ? "!)" : ")");
  }
  if (!parameter.name.empty()) text += " " + parameter.name;
  if (parameter.default_value) text += "=" + to_literal(*parameter.default_value);
  return text;
}

std::string parameters_text(const std::vector<Parameter>& parameters) {
  std::string text;
  bool after_star = false;
  for (const Parameter& parameter : parameters) {
    if (!text.empty()) text += ", ";
    if (parameter.is_keyword_only && !std::exchange(after_star, true)) text += "*, ";
    text += parameter_text(parameter);
  }
  return text;
}

}  // namespace

Schema Schema::parse(std::string_view text) {
  Scanner scanner(text, "schema");
  Schema schema{.name = std::string(scanner.word(":"))};
  if (scanner.accept(".")) schema.overload = scanner.word();

  scanner.expect("(");
  schema.arguments.reserve(std::ranges::count(text, ',') + 1);
  bool after_star = false;
  scanner.items_until(")", [&] {
    if (scanner.accept("*")) {
      after_star = true;
    } else if (scanner.accept("...")) {
      schema.is_variadic = true;
    } else {
      Parameter& argument = schema.arguments.emplace_back(parse_type(scanner));
      argument.name = scanner.word();
      argument.is_keyword_only = after_star;
      if (scanner.accept("=")) argument.default_value = parse_default(scanner, argument);
    }
  });

  const auto parse_result = [&] {
    Parameter& result = schema.results.emplace_back(parse_type(scanner));
    if (!scanner.at_end() && !scanner.peek(",") && !scanner.peek(")")) result.name = scanner.word();
  };
  scanner.expect("->");
  if (scanner.accept("(")) {
    scanner.items_until(")", parse_result);
  } else {
    parse_result();
  }
  if (!scanner.at_end()) scanner.fail_here("expected the end of the schema");
  return schema;
}

bool Parameter::writes_items() const {
  return is_written && !type->is(Type::Kind::tensor) && type->mentions(Type::Kind::tensor);
}

std::optional<size_t> Schema::find_argument(std::string_view argument_name) const {
  const auto found = std::ranges::find(arguments, argument_name, &Parameter::name);
  if (found == arguments.end()) return std::nullopt;
  return found - arguments.begin();
}

std::string Schema::qualified_name() const {
  return overload.empty() ? name : name + "." + overload;
}

std::string Schema::str() const {
  const char* rest = arguments.empty() ? "..." : ", ...";
  const bool is_bare = results.size() == 1 && !results[0].type->str().starts_with('(');
  return qualified_name() + "(" + parameters_text(arguments) + (is_variadic ? rest : "") + ") -> " +
         (is_bare ? parameters_text(results) : "(" + parameters_text(results) + ")");
}

}  // namespace relight
