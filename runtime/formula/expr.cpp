#include "runtime/formula/expr.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <stdexcept>
#include <utility>

#include "runtime/formula/loops.h"
#include "runtime/value.h"

namespace relight {
namespace {

// A constant's bits are read and written in place, as an element of any size.
static_assert(std::endian::native == std::endian::little);

bool is_storage_only(DType dtype) { return widened(dtype) != dtype; }

void require(bool condition, Primitive primitive) {
  if (condition) return;
  throw std::logic_error("a formula gives the wrong dtypes to " +
                         std::string(info(primitive).name));
}

Expr rounded(Primitive primitive, Expr x) {
  return is_floating(x.dtype()) ? apply(primitive, x) : x;
}

Expr never(Expr like) { return like.builder().constant(false); }

}  // namespace

DType Expr::dtype() const { return builder_->steps_[step_].dtype; }

std::optional<uint64_t> Expr::constant_bits() const {
  const Step& step = builder_->steps_[step_];
  if (step.primitive != Primitive::constant) return std::nullopt;
  return step.immediate;
}

Expr FormulaBuilder::input(uint32_t number, DType dtype) {
  return record({Primitive::input, dtype, {}, number});
}

Expr FormulaBuilder::constant(const Value& number) {
  const DType dtype = number.number_dtype();
  const uint64_t bits = dtype == DType::float64 ? std::bit_cast<uint64_t>(number.as_float())
                        : dtype == DType::int64 ? static_cast<uint64_t>(number.as_int())
                                                : uint64_t{number.as_bool()};
  return record({Primitive::constant, dtype, {}, bits});
}

Expr FormulaBuilder::apply(Primitive primitive, DType dtype, std::initializer_list<Expr> operands) {
  Step step = {primitive, dtype};
  std::ranges::transform(operands, step.operands.begin(), &Expr::step);
  if (const std::optional<Expr> folded = fold(step)) return *folded;
  return record(step);
}

Expr FormulaBuilder::take_demands() {
  Expr all = constant(true);
  for (const Expr condition : std::exchange(demands_, {})) all = all & condition;
  return all;
}

Expr FormulaBuilder::record(const Step& step) {
  const auto [entry, is_new] = recorded_.try_emplace(
      {step.primitive, step.dtype, step.operands, step.immediate}, steps_.size());
  if (is_new) steps_.push_back(step);
  return {*this, entry->second};
}

bool FormulaBuilder::is_one(uint32_t step) const {
  const auto& [primitive, dtype, operands, bits] = steps_[step];
  const uint64_t one = dtype == DType::float64   ? std::bit_cast<uint64_t>(1.0)
                       : dtype == DType::float32 ? std::bit_cast<uint32_t>(1.0F)
                                                 : 1;
  return primitive == Primitive::constant && bits == one;
}

std::optional<Expr> FormulaBuilder::fold(const Step& step) {
  const auto [a, b, c] = step.operands;
  const auto is_constant = [&](uint32_t operand) {
    return steps_[operand].primitive == Primitive::constant;
  };
  if (step.primitive == Primitive::select && is_constant(a)) return Expr(*this, is_one(a) ? b : c);
  if (step.primitive == Primitive::multiply && is_one(a)) return Expr(*this, b);
  if (step.primitive == Primitive::multiply && is_one(b)) return Expr(*this, a);
  if (step.primitive == Primitive::divide && is_one(b)) return Expr(*this, a);
  if (step.primitive == Primitive::cast && is_storage_only(step.dtype) &&
      steps_[a].primitive == Primitive::cast) {
    // Widening a 16-bit float is exact, so rounding the result gives it back.
    const uint32_t narrow = steps_[a].operands[0];
    if (steps_[narrow].dtype == step.dtype) return Expr(*this, narrow);
  }

  const auto operands = std::span(step.operands).first(info(step.primitive).arity);
  if (is_storage_only(step.dtype) || !std::ranges::all_of(operands, is_constant)) {
    return std::nullopt;
  }
  Step constant = {Primitive::constant, step.dtype};
  const BlockLoop loop = primitive_loop(step.primitive, steps_[a].dtype, step.dtype);
  loop(&constant.immediate, &steps_[a].immediate, &steps_[b].immediate, &steps_[c].immediate, 1);
  return record(constant);
}

Formula FormulaBuilder::finish(std::span<const Expr> outputs) const {
  std::vector<bool> is_needed(steps_.size());
  for (const Expr output : outputs) is_needed[output.step()] = true;
  for (size_t index = steps_.size(); index-- > 0;) {
    if (!is_needed[index]) continue;
    const Step& step = steps_[index];
    for (uint32_t i = 0; i < info(step.primitive).arity; ++i) is_needed[step.operands[i]] = true;
  }

  Formula formula;
  std::vector<uint32_t> renumbered(steps_.size());
  for (size_t index = 0; index < steps_.size(); ++index) {
    if (!is_needed[index]) continue;
    renumbered[index] = formula.steps.size();
    Step& step = formula.steps.emplace_back(steps_[index]);
    for (uint32_t i = 0; i < info(step.primitive).arity; ++i) {
      step.operands[i] = renumbered[step.operands[i]];
    }
  }
  for (const Expr output : outputs) formula.outputs.push_back(renumbered[output.step()]);
  return formula;
}

Expr cast(Expr x, DType dtype) {
  const DType from = x.dtype();
  if (from == dtype) return x;
  if ((is_storage_only(from) || is_storage_only(dtype)) && from != DType::float32 &&
      dtype != DType::float32) {
    return cast(cast(x, DType::float32), dtype);
  }
  if (is_floating(from) && category(dtype) == Category::integer && item_size(dtype) < 4) {
    return cast(cast(x, dtype == DType::uint8 ? DType::int64 : DType::int32), dtype);
  }
  return x.builder().apply(Primitive::cast, dtype, {x});
}

Expr literal(Expr like, double value) { return cast(like.builder().constant(value), like.dtype()); }

Expr apply(Primitive primitive, Expr x) {
  require(info(primitive).arity == 1 && accepts(info(primitive).kind, x.dtype()), primitive);
  return x.builder().apply(primitive, x.dtype(), {x});
}

Expr apply(Primitive primitive, ExprOrLiteral a, ExprOrLiteral b) {
  const Expr left = a.beside(b);
  const Expr right = b.beside(a);
  const DType dtype = left.dtype();
  const PrimitiveKind kind = info(primitive).kind;
  require(info(primitive).arity == 2 && right.dtype() == dtype, primitive);
  if (dtype == DType::boolean && kind != PrimitiveKind::bitwise) {
    return cast(apply(primitive, cast(left, DType::uint8), cast(right, DType::uint8)), dtype);
  }
  require(accepts(kind, dtype), primitive);
  const DType result = kind == PrimitiveKind::comparison ? DType::boolean : dtype;
  return left.builder().apply(primitive, result, {left, right});
}

Expr where(Expr condition, ExprOrLiteral a, ExprOrLiteral b) {
  const Expr if_true = a.beside(b);
  const Expr if_false = b.beside(a);
  const DType dtype = if_true.dtype();
  require(
      condition.dtype() == DType::boolean && if_false.dtype() == dtype && !is_storage_only(dtype),
      Primitive::select);
  return condition.builder().apply(Primitive::select, dtype, {condition, if_true, if_false});
}

Expr operator%(Expr a, Expr b) {
  return apply(is_floating(a.dtype()) ? Primitive::fmod : Primitive::remainder, a, b);
}

Expr floor_div(Expr a, Expr b) {
  const uint64_t divisor = b.constant_bits().value_or(0);
  if (std::has_single_bit(divisor) && divisor < uint64_t{1} << (8 * item_size(b.dtype()) - 1))
    return a >> std::countr_zero(divisor);
  const Expr rest = a % b;
  return a / b - cast((rest != 0) & ((rest ^ b) < 0), a.dtype());
}

Expr floor_mod(Expr a, Expr b) { return a - floor_div(a, b) * b; }

Expr floor(Expr x) { return rounded(Primitive::floor, x); }
Expr ceil(Expr x) { return rounded(Primitive::ceil, x); }
Expr trunc(Expr x) { return rounded(Primitive::truncate, x); }
Expr round(Expr x) { return rounded(Primitive::round, x); }

Expr is_nan(Expr x) {
  return is_floating(x.dtype()) ? apply(Primitive::not_equal, x, x) : never(x);
}

Expr is_infinite(Expr x) {
  return is_floating(x.dtype()) ? abs(x) == std::numeric_limits<double>::infinity() : never(x);
}

Expr log1p(Expr x) {
  if (x.dtype() != DType::float32) return apply(Primitive::log1p, x);
  // Stays inline. The quotient makes up for what rounding the sum lost.
  const Expr sum = 1 + x;
  const Expr is_its_own = (sum == 1) | (x == std::numeric_limits<double>::infinity());
  return where(is_its_own, x, log(sum) * (x / (sum - 1)));
}

}  // namespace relight
