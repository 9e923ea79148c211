#include "runtime/operator/pointwise.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "runtime/operator/binding.h"
#include "runtime/operator/pointwise_runner.h"

namespace relight {
namespace {

DType number_dtype(const Fact& fact) {
  if (const auto* constant = std::get_if<Value>(&fact)) return constant->number_dtype();
  if (std::holds_alternative<SymInt>(fact)) return DType::int64;
  if (const auto* unknown = std::get_if<Unknown>(&fact)) {
    if (unknown->type->is(Type::Kind::boolean)) return DType::boolean;
    if (unknown->type->is(Type::Kind::integer)) return DType::int64;
    if (unknown->type->is(Type::Kind::floating)) return DType::float64;
  }
  throw NotInferable{};
}

std::optional<Value> constant_number(const Fact& fact) {
  if (const auto* constant = std::get_if<Value>(&fact)) return *constant;
  const auto* integer = std::get_if<SymInt>(&fact);
  if (integer != nullptr && integer->is_constant()) return integer->hint();
  return std::nullopt;
}

const SymLayout& known_layout(const Fact& fact) {
  if (const auto* layout = std::get_if<SymLayout>(&fact)) return *layout;
  throw NotInferable{};
}

template <class... Exprs>
Expr call(Expr (*body)(Exprs...), std::span<const Expr> operands) {
  if (operands.size() != sizeof...(Exprs)) throw std::logic_error("a formula of the wrong arity");
  return [&]<size_t... indices>(std::index_sequence<indices...>) {
    return body(operands[indices]...);
  }(std::index_sequence_for<Exprs...>());
}

}  // namespace

Pointwise::Pointwise(const Schema& schema, PointwiseOptions options, PointwiseBody body)
    : name_(schema.name), options_(std::move(options)), body_(body) {
  for (const Parameter& argument : schema.arguments) {
    if (takes_dtype_) throw std::logic_error(name_ + " has an argument after its dtype");
    takes_dtype_ = argument.name == "dtype";
    if (takes_dtype_) continue;
    const bool is_parameter = std::ranges::count(options_.parameters, argument.name) != 0;
    const bool is_condition = argument.name == options_.condition;
    operands_.push_back({
        .is_tensor = argument.type->is(Type::Kind::tensor),
        .is_promoted = !is_parameter && !is_condition,
        .is_unrounded = argument.name == options_.unrounded,
        .is_condition = is_condition,
        .may_be_refused = options_.refusal && argument.name == options_.refusal->operand,
    });
  }
}

Pointwise::Signature Pointwise::promote(SmallVector<OperandType> operands,
                                        std::optional<DType> requested) const {
  ResultType result_type;
  for (size_t index = 0; index < operands_.size(); ++index) {
    const auto [dtype, strength] = operands[index];
    if (operands_[index].is_promoted) result_type.add(dtype, strength);
  }
  const DType promoted = requested.value_or(result_type.get());
  if (options_.check != nullptr) options_.check(as_span(operands), promoted);
  return {std::move(operands), admit(options_.domain, promoted, name_)};
}

Pointwise::Signature Pointwise::promote(std::span<const Fact> facts) const {
  SmallVector<OperandType> operands;
  for (size_t index = 0; index < operands_.size(); ++index) {
    if (operands_[index].is_tensor) {
      const auto& layout = known_layout(facts[index]);
      operands.push_back(
          {layout.dtype, layout.rank() == 0 ? Strength::zero_dim : Strength::dimensioned});
    } else {
      operands.push_back({number_dtype(facts[index]), Strength::number});
    }
  }
  if (!takes_dtype_) return promote(std::move(operands), std::nullopt);
  return promote(std::move(operands), binding::read(facts[operands_.size()], binding::As<DType>()));
}

DType Pointwise::result_dtype(DType promoted) const {
  if (options_.is_predicate) return DType::boolean;
  return options_.is_widened ? widened(promoted) : promoted;
}

Expr Pointwise::convert(const Signature& signature, size_t index, Expr operand) const {
  const Operand& role = operands_[index];
  if (role.is_condition) return cast(operand, DType::boolean);
  const bool is_scalar = signature.operands[index].strength != Strength::dimensioned;
  const bool rounds = role.is_promoted && !(role.is_unrounded && is_scalar);
  return cast(rounds ? cast(operand, signature.promoted) : operand, widened(signature.promoted));
}

Expr Pointwise::trace(const Signature& signature, std::span<const Expr> operands) const {
  std::vector<Expr> converted;
  converted.reserve(operands.size());
  for (size_t index = 0; index < operands.size(); ++index) {
    converted.push_back(convert(signature, index, operands[index]));
  }
  const Expr value = std::visit([&](auto body) { return call(body, converted); }, body_);
  return cast(value, result_dtype(signature.promoted));
}

Expr Pointwise::trace(std::span<const Fact> facts, std::span<const Expr> operands) const {
  return trace(promote(facts), operands);
}

std::optional<Expr> Pointwise::trace_refusal(const Signature& signature,
                                             std::span<const Expr> operands) const {
  if (!options_.refusal || is_floating(signature.promoted)) return std::nullopt;
  const size_t index =
      std::ranges::find_if(operands_, &Operand::may_be_refused) - operands_.begin();
  const Expr is_refused = options_.refusal->test(convert(signature, index, operands[index]));
  if (is_refused.constant_bits() == uint64_t{0}) return std::nullopt;
  return is_refused;
}

bool Pointwise::checks_elements(std::span<const Fact> facts) const {
  if (!options_.refusal) return false;
  const Signature signature = promote(facts);
  FormulaBuilder builder;
  std::vector<Expr> operands;
  for (size_t index = 0; index < operands_.size(); ++index) {
    const std::optional<Value> constant = constant_number(facts[index]);
    operands.push_back(constant ? builder.constant(*constant)
                                : builder.input(index, signature.operands[index].dtype));
  }
  return trace_refusal(signature, operands).has_value();
}

SymLayout Pointwise::infer(std::span<const Fact> facts) const {
  const DType dtype = result_dtype(promote(facts).promoted);
  SmallVector<const SymLayout*> tensors;
  for (size_t index = 0; index < operands_.size(); ++index) {
    if (operands_[index].is_tensor) tensors.push_back(&known_layout(facts[index]));
  }
  return result_layout(dtype, as_span(tensors));
}

Operator pointwise(std::string_view schema, PointwiseOptions options, PointwiseBody body) {
  Operator result = {.schema = Schema::parse(schema), .form = Form::pointwise};
  const auto definition = std::make_shared<Pointwise>(result.schema, std::move(options), body);
  result.pointwise = definition;
  result.run = [runner = std::make_shared<PointwiseRunner>(definition)](Arguments arguments) {
    return Value(runner->run(arguments));
  };
  result.infer = [definition](std::span<const Fact> facts) {
    return std::vector<Fact>{definition->infer(facts)};
  };
  return result;
}

}  // namespace relight
