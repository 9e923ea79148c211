#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "compiler/frontend/export/json.h"
#include "compiler/frontend/export/script.h"
#include "runtime/type.h"

namespace relight::exported {

/// How a graph's flat row of arguments or results nests in containers: PyTorch's `TreeSpec`.
/// A class that was registered with PyTorch counts as a dict if its fields have names, and as a
/// tuple otherwise.
struct Tree {
  enum class Kind : uint8_t { leaf, tuple, list, dict };

  /// `named_tuples` has the fields of each named tuple's class, and may be null.
  static Tree parse(std::string_view spec, const Json* named_tuples = nullptr);

  size_t leaf_count() const;
  /// The expression that builds the containers around `leaves`, of which there are `leaf_count()`.
  Code display(std::span<const Code> leaves) const;
  /// The type of that expression, with the names of its named tuples.
  TypePtr with_names(const TypePtr& plain) const;

  Kind kind = Kind::leaf;
  std::vector<Tree> children;
  /// What selects it in its parent, as Python would print it: `0` or `'name'`.
  Code subscript;
  std::string_view key_type = "int";
  /// Its name, if its parent is a named tuple or a dataclass.
  std::string field;
  /// It is empty unless this is a named tuple.
  std::string class_name;
};

}  // namespace relight::exported
