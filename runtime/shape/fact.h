#pragma once

#include <variant>
#include <vector>

#include "runtime/shape/layout.h"
#include "runtime/value.h"

namespace relight {

/// The fact about a value that is known by its static type alone.
struct Unknown {
  TypePtr type = Type::any();
};

/// What the optimizer knows of an operator's argument or result: nothing, a constant, an integer,
/// a list of integers, a tensor's layout, or the layouts of a list of tensors.
///
/// A constant tensor is given by its layout. An argument's offset is 0, so a view's offset counts
/// from the first element of the tensor that it views.
using Fact = std::variant<Unknown, Value, SymInt, SymSizes, SymLayout, std::vector<SymLayout>>;

/// A shape function throws this when it was told too little.
struct NotInferable {};

}  // namespace relight
