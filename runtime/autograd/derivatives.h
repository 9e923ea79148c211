#pragma once

// The derivatives of the operators that are not composites. docs/operators.md says how to write
// one.

#include <deque>
#include <initializer_list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/operator/operator.h"

namespace relight {

/// How the gradient of one result gives that of one argument.
struct DerivativeRule {
  std::string_view argument;
  /// TorchScript whose last line is an expression for the argument's gradient. It may name:
  ///
  /// - the operator's arguments, and its `result`, or `result0` and so on if it has several,
  /// - `grad`, the gradient of the result,
  /// - `operand`, which has the sizes and the dtype of the argument, and not its elements,
  /// - for a list, the `item` that is meant, and the `operands` of all the items.
  ///
  /// Each tensor that it names is kept until the backward pass, and must not be written meanwhile.
  /// For complex tensors, it is the rule of a holomorphic function.
  /// The caller sums over what was broadcast, and converts the dtype.
  std::string text;
  uint32_t result = 0;
};

/// The text for an argument on whose elements the results do not depend.
inline constexpr const char* no_gradient = "";

/// A rule, ready to be called.
struct Derivative {
  enum class Source : uint8_t { grad, operand, item, operands, argument, result };
  struct Input {
    Source source;
    uint32_t index = 0;
  };

  uint32_t argument;
  uint32_t result;
  /// What the script takes. It is empty for `no_gradient`.
  std::vector<Input> inputs;
  Operator script;
};

/// Whether the schema names tensors among its results. One that gives a `t` only passes them on.
bool gives_tensors(const Operator& op);
bool writes_tensors(const Operator& op);

class Derivatives {
 public:
  /// Only a method that differentiates pays for making these.
  static const Derivatives& builtin();

  /// A name such as `aten::add` stands for all its overloads, and `aten::sum.` for the unnamed one.
  /// A rule is left out where its argument is a number.
  void add(std::initializer_list<std::string_view> names,
           std::initializer_list<DerivativeRule> rules);
  /// Adds the rule for an operator whose only differentiable argument is `self`.
  void add(std::initializer_list<std::string_view> names, std::string text);

  /// An argument that has none of them cannot be differentiated.
  const std::deque<Derivative>& of(const Operator& op) const;

 private:
  std::unordered_map<const Operator*, std::deque<Derivative>> by_operator_;
};

/// Whether the rule for this argument is `no_gradient`.
bool has_no_gradient(const Operator& op, uint32_t argument);

}  // namespace relight
