#pragma once

// A model as PyTorch sees it: a tree of modules with parameters, buffers and methods.

#include <optional>
#include <string>
#include <vector>

#include "compiler/frontend/program.h"
#include "interpreter/module/own_slots.h"

namespace relight {

struct Member {
  enum class Kind : uint8_t { attribute, parameter, buffer, module, method };

  /// A name such as `encoder.0.weight`.
  std::string name;
  Kind kind;
};

// No call is writing the state while these run. `own` may be null.

/// Each submodule is followed by its own members.
std::vector<Member> list_members(const Program& program, const OwnSlots* own);

/// A program on the CPU that shares no memory with this one, and has the attributes of `own`. Its
/// parameters and buffers of floats have the `dtype`, if one is given.
std::unique_ptr<Program> copy_program(const Program& program, const OwnSlots* own,
                                      std::optional<DType> dtype);

}  // namespace relight
