#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "compiler/ir/graph.h"

namespace relight {

/// One call of an operator, parted into what code for it is specialized on, and what that code
/// takes as arguments: the tensors, and the numbers that are operands of a formula.
class GenericCall {
 public:
  /// Tells calls apart that need different code. It has each tensor's dtype, the order of its
  /// strides, which sizes are 0, 1 or equal to others, and their rough magnitudes. It has the whole
  /// value of any other argument that is no variable.
  using Key = SmallVector<int64_t, 48>;

  /// Whether the arguments that are ints or floats are variables too, as sizes and counts may be.
  enum class Integers : bool { fixed, variable };

  GenericCall(const Operator& op, Arguments arguments, Integers integers);

  const Key& key() const { return key_; }
  const std::vector<Value>& variables() const { return variables_; }

  /// The graph from the variables to the result, with the key as its profile, ready for the
  /// optimizer.
  std::unique_ptr<Graph> profiled_graph() const;

 private:
  bool is_variable(size_t argument) const;
  void describe(const Value& value);
  void describe(const Layout& layout);

  const Operator& op_;
  Arguments arguments_;
  Integers integers_;
  Key key_;
  std::vector<Value> variables_;
  SmallVector<int64_t, 16> distinct_sizes_;
};

}  // namespace relight
