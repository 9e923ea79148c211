#include "tests/fake_cuda/ptx/builder.h"

#include <charconv>
#include <utility>

namespace fake_cuda {
namespace {

std::optional<Register> find_special(std::string_view name) {
  if (name == "%laneid") return special::lane_index;
  constexpr std::pair<std::string_view, Register> vectors[] = {{"%tid.", special::thread_index},
                                                               {"%ntid.", special::block_size},
                                                               {"%ctaid.", special::block_index},
                                                               {"%nctaid.", special::grid_size}};
  const Register axis = name.back() - 'x';
  for (const auto& [prefix, first] : vectors) {
    if (axis < 3 && name.substr(0, name.size() - 1) == prefix) return first + axis;
  }
  return std::nullopt;
}

std::optional<Register> find_in(const Scope& scope, std::string_view name) {
  if (const auto found = scope.registers.find(name); found != scope.registers.end()) {
    return found->second;
  }
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  const auto range = scope.ranges.find(stem);
  if (range == scope.ranges.end()) return std::nullopt;
  Register number = range->second.count;
  std::from_chars(stem.end(), name.end(), number);
  if (number >= range->second.count) return std::nullopt;
  return range->second.first + number;
}

}  // namespace

Register Builder::add_registers(Register count) {
  require(count <= Kernel::register_limit - kernel_.register_count, Status::invalid_ptx,
          "{} has too many registers", kernel_.name);
  return std::exchange(kernel_.register_count, kernel_.register_count + count);
}

Register Builder::constant(Bits value) {
  const auto [entry, is_new] = kernel_.constants.try_emplace(value);
  if (is_new) entry->second = add_registers();
  return entry->second;
}

Symbol Builder::place(const Variable& variable, Space space) {
  if (space == Space::parameter) {
    return {space, kernel_.parameters.add(variable.size, variable.alignment)};
  }
  if (space == Space::local) return {space, kernel_.local.add(variable.size, variable.alignment)};
  if (space == Space::global) return {space, variable.address};
  const auto [entry, is_new] = shared_.try_emplace(variable.name);
  if (is_new) entry->second = kernel_.shared.add(variable.size, variable.alignment);
  return {space, entry->second};
}

std::optional<Register> Builder::find_register(const Scope& scope, std::string_view name) {
  if (const std::optional<Register> found = find_in(scope, name)) return found;
  if (scope.parent != nullptr) return find_register(*scope.parent, name);
  return find_special(name);
}

std::optional<Symbol> Builder::find_variable(const Scope& scope, std::string_view name) {
  if (const auto found = scope.variables.find(name); found != scope.variables.end()) {
    return found->second;
  }
  if (scope.parent != nullptr) return find_variable(*scope.parent, name);
  const auto found = module_.variables.find(name);
  if (found == module_.variables.end()) return std::nullopt;
  return place(found->second, found->second.space);
}

}  // namespace fake_cuda
