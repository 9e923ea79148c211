#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "tests/fake_cuda/memory.h"

namespace fake_cuda {

/// PTX's state spaces. Constants live in global memory.
enum class Space { generic, global, shared, local, parameter };

/// Where the addresses of a space start among the generic ones. No host pointer is this high.
constexpr Address window_of(Space space) {
  return space == Space::global ? 0 : static_cast<Address>(space) << 60;
}

/// The space that a generic address points into.
constexpr Space space_of(Address address) {
  for (const Space space : {Space::shared, Space::local, Space::parameter}) {
    if (address >> 32 == window_of(space) >> 32) return space;
  }
  return Space::global;
}

/// The variables of the shared, local or parameter space. Their bytes are packed, but their
/// addresses lie far apart, so that an overrun faults, and are no better aligned than declared.
struct Layout {
  struct Variable {
    size_t offset;
    size_t size;
    size_t alignment;
  };

  /// No variable is larger than half of it.
  static constexpr size_t spacing = size_t{1} << 20;
  /// Keeps addresses within 32 bits.
  static constexpr size_t capacity = 4095;

  std::vector<Variable> variables;
  size_t size = 0;

  Address address_of(size_t index) const {
    return (index + 1) * spacing + variables[index].alignment;
  }

  Address add(size_t variable_size, size_t alignment) {
    const size_t offset = (size + alignment - 1) / alignment * alignment;
    variables.push_back({offset, variable_size, alignment});
    size = offset + variable_size;
    return address_of(variables.size() - 1);
  }

  /// The offset of a range among the packed bytes, if one variable holds it.
  std::optional<size_t> find(uint32_t address, size_t length) const {
    const size_t index = address / spacing - 1;
    if (index >= variables.size()) return std::nullopt;
    const Variable& variable = variables[index];
    const size_t within = address - address_of(index);
    if (within >= variable.size || length > variable.size - within) return std::nullopt;
    return variable.offset + within;
  }
};

}  // namespace fake_cuda
