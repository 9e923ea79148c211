#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/formula/expr.h"
#include "runtime/operator/domain.h"
#include "runtime/operator/operator.h"

namespace relight {

/// What promotion knows of an operand.
struct OperandType {
  DType dtype;
  Strength strength;
};

/// Elements on which an operator fails, if it computes in integers.
struct IntegerRefusal {
  std::string_view operand;
  Expr (*test)(Expr);
  std::string_view message;
};

/// Operands are named as in the schema. By default they are all promoted to one dtype, which is
/// the result's, or to the schema's `int dtype` if it has one. The formula sees 16-bit floats as
/// float32, and its value is rounded once.
struct PointwiseOptions {
  Domain domain = Domain::any;
  /// The result is bool.
  bool is_predicate = false;
  /// The result is not rounded to a 16-bit float, as it is a composite's intermediate.
  bool is_widened = false;
  /// The order of the result's strides.
  enum class Order : uint8_t { of_operands, contiguous, channels_last };
  Order order = Order::of_operands;
  /// The operands that take no part in promotion.
  std::vector<std::string_view> parameters;
  /// An operand that, unless it has dimensions, skips the rounding to a 16-bit float, as parameters
  /// do.
  std::string_view unrounded;
  /// An operand that takes no part in promotion, and reaches the formula as a bool.
  std::string_view condition;
  std::optional<IntegerRefusal> refusal;
  /// Fails on whatever else the operator refuses.
  void (*check)(std::span<const OperandType> operands, DType promoted) = nullptr;
};

/// Takes the operands in the order of the schema.
using PointwiseBody =
    std::variant<Expr (*)(Expr), Expr (*)(Expr, Expr), Expr (*)(Expr, Expr, Expr),
                 Expr (*)(Expr, Expr, Expr, Expr), Expr (*)(Expr, Expr, Expr, Expr, Expr)>;

Operator pointwise(std::string_view schema, PointwiseOptions options, PointwiseBody body);

/// The definition of a pointwise operator. Its arguments of type `Tensor`, `Scalar` and `float`
/// are its operands. Any other, such as a requested dtype, is a setting, known when it is traced.
class Pointwise {
 public:
  Pointwise(const Schema& schema, PointwiseOptions options, PointwiseBody body);

  /// Whether the schema's argument at this position is an operand.
  bool is_operand(size_t argument) const { return argument < operands_.size(); }

  /// Records the operator's work on one element: promotion, the formula, and rounding to the
  /// result's dtype. `facts` has one entry for each argument, and is one that `infer` accepted.
  /// `operands` has one for each operand, in a tensor's own dtype or a number's (bool, int64,
  /// float64).
  Expr trace(std::span<const Fact> facts, std::span<const Expr> operands) const;

  /// Whether some elements make the operator fail on these arguments, as in dividing integers by
  /// anything but a nonzero constant.
  bool checks_elements(std::span<const Fact> facts) const;
  /// Whether the value of this operand can make the operator fail.
  bool may_refuse(size_t argument) const { return operands_[argument].may_be_refused; }

  SymLayout infer(std::span<const Fact> facts) const;

 private:
  friend class PointwiseRunner;

  struct Operand {
    bool is_tensor;
    bool is_promoted;
    bool is_unrounded;
    bool is_condition;
    bool may_be_refused;
  };
  struct Signature {
    SmallVector<OperandType> operands;
    DType promoted;
  };

  /// Fails on operands that the operator refuses.
  Signature promote(SmallVector<OperandType> operands, std::optional<DType> requested) const;
  Signature promote(std::span<const Fact> facts) const;
  DType result_dtype(DType promoted) const;
  Expr convert(const Signature& signature, size_t index, Expr operand) const;
  Expr trace(const Signature& signature, std::span<const Expr> operands) const;
  /// Whether the element is refused, unless none ever is.
  std::optional<Expr> trace_refusal(const Signature& signature,
                                    std::span<const Expr> operands) const;

  bool puts_channels_last() const {
    return options_.order == PointwiseOptions::Order::channels_last;
  }
  template <class Size>
  LayoutOf<Size> result_layout(DType dtype, std::span<const LayoutOf<Size>* const> tensors) const {
    LayoutOf<Size> layout = pointwise_layout(dtype, tensors);
    using enum PointwiseOptions::Order;
    if (options_.order == of_operands) return layout;
    if (options_.order == contiguous || layout.rank() < 2)
      return contiguous_layout(dtype, std::move(layout.sizes));
    return dense_layout(dtype, layout.sizes, relight::channels_last(layout.rank()));
  }

  std::string name_;
  PointwiseOptions options_;
  PointwiseBody body_;
  std::vector<Operand> operands_;
  /// Whether `int dtype` follows the operands.
  bool takes_dtype_ = false;
};

}  // namespace relight
