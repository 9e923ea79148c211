#include "compiler/frontend/export/affine_size.h"

#include "compiler/frontend/export/python_expression.h"

namespace relight::exported {
namespace {

using frontend::Expression;

bool is_call(const Expression& expression, std::string_view function) {
  return expression.is(Expression::Kind::call) && expression.operands.size() > 1 &&
         expression[0].is(Expression::Kind::name) && expression[0].text == function;
}

/// Takes `function(Integer(n), other)` apart, with its operands in either order: stores `n` and
/// gives `other`. Gives any other expression back whole.
const Expression* peel(const Expression* call, std::string_view function, int64_t& number) {
  if (!is_call(*call, function) || call->operands.size() != 3) return call;
  for (const size_t index : {1, 2}) {
    const Expression& operand = call->operands[index];
    if (is_call(operand, "Integer") && operand[1].value.is(Value::Tag::integer)) {
      number = operand[1].value.as_int();
      return &call->operands[3 - index];
    }
  }
  return call;
}

}  // namespace

std::optional<AffineSize> AffineSize::parse(std::string text) {
  const PythonExpression expression(std::move(text));
  AffineSize size;
  const Expression& symbol = *peel(peel(&expression.tree(), "Add", size.shift), "Mul", size.scale);
  if (!is_call(symbol, "Symbol") || !symbol[1].is_string() || size.scale < 1) return std::nullopt;
  size.symbol = symbol[1].value.as_string();
  return size;
}

std::string AffineSize::name() const {
  std::string product = scale == 1 ? symbol : fmt::format("{}*{}", scale, symbol);
  if (shift == 0) return product;
  const std::string number = std::to_string(shift);
  return shift > 0 ? product + " + " + number : product + " - " + number.substr(1);
}

}  // namespace relight::exported
