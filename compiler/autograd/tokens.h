#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "compiler/ir/builder.h"

namespace relight {

/// Empty tensors that stand for the variables of a graph, so that a `Tape` can run at compile time.
///
/// A token has its tensor's dtype, and the tokens of views share a storage. Its last size is its
/// number, which its aliases and outlines therefore have too.
class Tokens {
 public:
  const Tensor* find(const Var* var) const;
  /// Makes a token, which is a view of `base` if there is one.
  const Tensor& add(Var* var, DType dtype, const Tensor* base = nullptr);
  /// Notes that `name` is the same tensor. Where it can, it stands for the token from now on.
  void add_name(Var* name, const Tensor& token);
  Var* variable(const Tensor& token) const { return variables_[token.sizes().back()]; }

  /// The variable for a token, for a list of them or for a literal.
  Var* materialize(Builder& builder, const Value& value, const TypePtr& type) const;

 private:
  std::unordered_map<const Var*, Tensor> tokens_;
  std::vector<Var*> variables_;
};

/// The guard that gives a tensor its fact, or null.
const Node* layout_guard_of(const Var* tensor);
/// The dtype that a fact or a guard gives the tensor.
std::optional<DType> known_dtype(const Var* tensor);
/// Whether `node` or one behind it uses the value, or a container that was made of it.
bool is_used_from(const Var* var, const Node* node);

}  // namespace relight
