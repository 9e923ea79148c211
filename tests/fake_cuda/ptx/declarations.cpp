#include "tests/fake_cuda/ptx/declarations.h"

#include <bit>

namespace fake_cuda {
namespace {

std::vector<std::byte> parse_initializer(Tokens& tokens, Type type) {
  std::vector<std::byte> bytes;
  const bool is_list = tokens.accept("{");
  do {
    const Bits value = tokens.number();
    for (unsigned byte = 0; byte < type.bytes(); ++byte) {
      bytes.push_back(static_cast<std::byte>(value >> 8 * byte));
    }
  } while (is_list && tokens.accept(","));
  if (is_list) tokens.expect("}");
  return bytes;
}

std::vector<Variable> parse_parameters(Tokens& tokens) {
  std::vector<Variable> parameters;
  if (!tokens.accept("(") || tokens.accept(")")) return parameters;
  do {
    if (tokens.peek() != ".param") tokens.refuse("unknown parameter '{}'", tokens.next());
    parameters.push_back(parse_variable(tokens));
  } while (tokens.accept(","));
  tokens.expect(")");
  return parameters;
}

Dimensions parse_dimensions(Tokens& tokens) {
  Dimensions dimensions;
  dimensions.x = tokens.number();
  if (tokens.accept(",")) dimensions.y = tokens.number();
  if (tokens.accept(",")) dimensions.z = tokens.number();
  return dimensions;
}

void skip_body(Tokens& tokens) {
  for (int depth = 1; depth > 0;) {
    const std::string_view token = tokens.next();
    if (token == "{") ++depth;
    if (token == "}") --depth;
  }
}

}  // namespace

std::optional<Space> space_named(std::string_view name) {
  if (name == "global" || name == "const") return Space::global;
  if (name == "shared") return Space::shared;
  if (name == "local") return Space::local;
  if (name == "param") return Space::parameter;
  return std::nullopt;
}

Type parse_type(Tokens& tokens) {
  const std::string_view name = tokens.next();
  const std::optional<Type> type = Type::named(name.substr(1));
  if (!type) tokens.refuse("unknown type '{}'", name);
  return *type;
}

bool at_variable(const Tokens& tokens) {
  return tokens.peek().starts_with('.') && space_named(tokens.peek().substr(1));
}

Variable parse_variable(Tokens& tokens) {
  Variable variable = {.space = *space_named(tokens.next().substr(1))};
  if (tokens.accept(".align")) variable.alignment = tokens.number();
  const Type type = parse_type(tokens);
  if (variable.alignment == 0) variable.alignment = type.bytes();
  if (!std::has_single_bit(variable.alignment)) tokens.refuse("invalid alignment");
  // These attributes only describe what a parameter points to.
  if (tokens.accept(".ptr")) {
    if (at_variable(tokens)) tokens.next();
    if (tokens.accept(".align")) tokens.number();
  }

  variable.name = tokens.next();
  variable.size = type.bytes();
  while (tokens.accept("[")) {
    variable.size *= tokens.at_number() ? tokens.number() : 0;
    tokens.expect("]");
  }
  if (tokens.accept("=")) {
    variable.initializer = parse_initializer(tokens, type);
    if (variable.space != Space::global || variable.initializer.size() > variable.size) {
      tokens.refuse("{} cannot take its initializer", variable.name);
    }
  }
  if (variable.size == 0) {
    tokens.refuse("{} has no size", variable.name);
  }
  return variable;
}

Function parse_function(Tokens& tokens) {
  Function function;
  function.results = parse_parameters(tokens);
  function.name = tokens.next();
  function.parameters = parse_parameters(tokens);
  while (tokens.peek().starts_with('.')) {
    const std::string_view directive = tokens.next();
    if (directive == ".maxntid") {
      function.largest_block = parse_dimensions(tokens);
    } else if (directive == ".reqntid") {
      function.required_block = parse_dimensions(tokens);
    } else if (directive == ".minnctapersm" || directive == ".maxnreg") {
      tokens.number();
    } else if (directive != ".noreturn") {
      tokens.refuse("unknown directive '{}'", directive);
    }
  }
  if (tokens.accept(";")) return function;
  tokens.expect("{");
  function.body = tokens;
  skip_body(tokens);
  return function;
}

}  // namespace fake_cuda
