#include "tests/fake_cuda/ptx/module.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "tests/fake_cuda/ptx/decoder.h"

namespace fake_cuda {
namespace {

constexpr int newest_version = 81;

/// Ten times the major number, plus the minor.
int parse_version(Tokens& tokens) {
  tokens.expect(".version");
  const std::string_view text = tokens.next();
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  if (text.size() != 3 || !is_digit(text[0]) || text[1] != '.' || !is_digit(text[2])) {
    tokens.refuse("unknown version '{}'", text);
  }
  const int version = 10 * (text[0] - '0') + (text[2] - '0');
  require(version <= newest_version, Status::unsupported_ptx_version, "PTX {} is newer than {}.{}",
          text, newest_version / 10, newest_version % 10);
  return version;
}

void check_target(Tokens& tokens, int capability) {
  tokens.expect(".target");
  const std::string_view target = tokens.next();
  int architecture = 0;
  if (!target.starts_with("sm_") ||
      std::from_chars(target.begin() + 3, target.end(), architecture).ptr != target.end()) {
    tokens.refuse("unknown target '{}'", target);
  }
  if (architecture > capability) {
    tokens.refuse("the target {} is above the device's sm_{}", target, capability);
  }
  tokens.expect(".address_size");
  tokens.expect("64");
}

Address place_global(const Variable& variable, DeviceMemory& memory) {
  const Address address = memory.allocate(variable.size);
  std::byte* bytes = memory.bytes(address, variable.size, variable.name);
  std::fill_n(bytes, variable.size, std::byte{0});
  std::ranges::copy(variable.initializer, bytes);
  return address;
}

}  // namespace

Module::Module(std::string text, int capability, DeviceMemory& memory) : text_(std::move(text)) {
  Tokens tokens(text_);
  Declarations declarations = {.version = parse_version(tokens)};
  check_target(tokens, capability);

  std::vector<Function> entries;
  while (!tokens.peek().empty()) {
    if (tokens.accept(".visible") || tokens.accept(".weak")) continue;
    const bool is_external = tokens.accept(".extern");
    if (at_variable(tokens)) {
      Variable variable = parse_variable(tokens);
      tokens.expect(";");
      if (is_external) tokens.refuse("the variable {} is not defined", variable.name);
      if (variable.space == Space::global) variable.address = place_global(variable, memory);
      declarations.variables[variable.name] = variable;
    } else if (tokens.accept(".func")) {
      const Function function = parse_function(tokens);
      if (function.body) declarations.functions[function.name] = function;
    } else if (tokens.accept(".entry")) {
      entries.push_back(parse_function(tokens));
    } else {
      tokens.refuse("unknown directive '{}'", tokens.next());
    }
  }

  for (const Function& entry : entries) {
    if (entry.body && !kernels_.emplace(entry.name, decode_kernel(entry, declarations)).second) {
      entry.body->refuse("{} is defined twice", entry.name);
    }
  }
}

const Kernel& Module::kernel(std::string_view name) const {
  const auto found = kernels_.find(name);
  require(found != kernels_.end(), Status::not_found, "the module has no entry {}", name);
  return found->second;
}

}  // namespace fake_cuda
