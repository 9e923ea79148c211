#pragma once

// The rules that relate static types to each other.

#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/type.h"

namespace relight::frontend {

/// The type of a value that has either type.
TypePtr unify(const TypePtr& a, const TypePtr& b);
/// The type of a value that has any of the types. Given none, it is `Tensor`, as for TorchScript's
/// `[]`.
TypePtr unify(std::span<const TypePtr> types);

/// What `isinstance` tells of a value. Each side is null if no value gets there.
struct Partition {
  TypePtr accepted;
  TypePtr rejected;
};
Partition partition(const TypePtr& type, const TypePtr& tested);

/// Whether walking the type is sure to be quick and shallow. A few lines can double one many times.
bool is_modest(const Type& type);

/// The types that a schema's variables stand for in one call.
class Substitution {
 public:
  /// Each variable of `pattern` that is still free takes the matching part of `actual`.
  void bind(const TypePtr& pattern, const TypePtr& actual);
  /// A free variable becomes `Any`.
  TypePtr apply(const TypePtr& pattern) const;

 private:
  const TypePtr* find(std::string_view name) const;

  std::vector<std::pair<std::string_view, TypePtr>> bindings_;
};

}  // namespace relight::frontend
