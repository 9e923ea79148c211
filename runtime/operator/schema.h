#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/value.h"

namespace relight {

/// An argument or a result of a schema.
struct Parameter {
  std::string name;
  TypePtr type;
  std::optional<Value> default_value;
  bool is_keyword_only = false;
  /// The 2 of `int[2]`: a caller may give one number to be repeated. Any other type has 0.
  int64_t repeat = 0;
  /// The `a` of `Tensor(a)`: a result may alias each argument that has its letter. An argument with
  /// `*` is *inspected*: the result depends on which object it is, or on where its elements lie in
  /// its storage, so no equal value may stand for it. A parameter without a mark has 0.
  char alias_set = 0;
  /// Whether the mark has a `!`, as in `Tensor(a!)`.
  bool is_written = false;

  /// Whether it is `Tensor(a!)[]`, whose tensors are written, as opposed to `t[](a!)`.
  bool writes_items() const;
};

/// A signature in PyTorch's notation: `aten::add.Tensor(Tensor self, *, Scalar alpha=1) -> Tensor`.
///
/// A result of type `Tensor` without a mark is fresh. A result of any other type may hold whatever
/// the arguments hold, and a written container may keep any other argument.
struct Schema {
  std::string name;
  std::string overload;
  std::vector<Parameter> arguments;
  std::vector<Parameter> results;
  /// Whether the schema ends in `...`, and so takes any further arguments, of any type.
  bool is_variadic = false;

  /// `ScalarType`, `Layout`, `MemoryFormat` and `SymInt` are `int`.
  static Schema parse(std::string_view text);

  std::optional<size_t> find_argument(std::string_view argument_name) const;
  /// The name with its overload, such as `aten::add.Tensor`.
  std::string qualified_name() const;
  std::string str() const;
};

}  // namespace relight
