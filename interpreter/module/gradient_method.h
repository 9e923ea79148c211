#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/frontend/program.h"

namespace relight {

/// What a host asks of a call: the gradients of some weighted results by its marked arguments.
///
/// That is a method of its own, which calls `torch.autograd.grad`, and so is optimized as any is.
class GradientRequest {
 public:
  /// `weights` has the form of the result, with a tensor or a number for each tensor that counts.
  /// `None` weights a result that is a single number with 1.
  GradientRequest(std::span<const Value> arguments, const Value& weights);

  /// Is the same for two requests only if one method serves both.
  std::string text() const;
  /// The method takes these behind the arguments.
  const std::vector<Value>& weights() const { return weights_; }

  /// The method that gives `(result, gradients)`.
  Method extend(const Method& method) const;

 private:
  /// The indices and keys that lead to a tensor.
  using Path = std::vector<Value>;

  /// Each starts with the position of an argument.
  std::vector<Path> variables_;
  std::vector<Path> outputs_;
  std::vector<Value> weights_;
};

}  // namespace relight
