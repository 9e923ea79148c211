#pragma once

// Which attributes are a module's state. `AliasDb` cannot tell, as it takes all that existed before
// a call for one location.

#include <memory>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "compiler/ir/graph.h"

namespace relight {

/// The names of a class and of one of its attributes.
using Field = std::pair<std::string, std::string>;

struct AttributeWrites {
  /// The attributes that may be given another value.
  std::set<Field> assigned;
  /// The attributes that may hold a tensor, a list or a dict that is written in place.
  std::set<Field> modified;
  /// The constants that may be written in place. Tracing makes them of plain attributes.
  std::vector<Tensor> constants;
  /// The parameters and the constants, of any type, that may hold what is written in place. They
  /// are valid while their graphs are.
  std::vector<const Var*> origins;
};

/// Finds what baseline graphs without profile nodes may write, when run in any order. Follows each
/// written operand back through views, containers, control flow and other attributes.
AttributeWrites find_attribute_writes(std::span<const std::unique_ptr<Graph>> graphs);
/// Finds what one graph may write when it runs alone. Leaves out the branches that are not taken
/// while the `unset_flags` are false.
AttributeWrites find_attribute_writes(const Graph& graph, const std::set<Field>& unset_flags);

/// The attribute that a `get_attribute` or a `set_attribute` names.
Field field_of(const Node* access);

}  // namespace relight
