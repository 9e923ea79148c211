#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "tests/fake_cuda/ptx/kernel.h"
#include "tests/fake_cuda/ptx/tokens.h"
#include "tests/fake_cuda/ptx/type.h"

namespace fake_cuda {

struct Variable {
  std::string_view name;
  Space space;
  size_t size;
  size_t alignment;
  /// May be shorter than the variable, whose rest is zero.
  std::vector<std::byte> initializer;
  /// Only a global variable has one before a kernel uses it.
  Address address = 0;
};

/// An entry or a function. Its body stays text until a kernel needs it.
struct Function {
  std::string_view name;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  std::optional<Dimensions> largest_block;
  std::optional<Dimensions> required_block;
  /// After the opening brace. A prototype has none.
  std::optional<Tokens> body;
};

/// What a module declares outside its functions.
struct Declarations {
  /// Ten times the major number, plus the minor.
  int version;
  std::map<std::string_view, Variable> variables;
  std::map<std::string_view, Function> functions;
};

/// From a name without its dot.
std::optional<Space> space_named(std::string_view name);

Type parse_type(Tokens& tokens);

bool at_variable(const Tokens& tokens);
/// Reads from the state space up to the semicolon or comma.
Variable parse_variable(Tokens& tokens);

/// Reads from after `.entry` or `.func` through the body.
Function parse_function(Tokens& tokens);

}  // namespace fake_cuda
