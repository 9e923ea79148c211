#include "compiler/frontend/export/python_expression.h"

#include "compiler/frontend/expression_parser.h"
#include "runtime/support/error.h"
#include "runtime/value_text.h"

namespace relight::exported {
namespace {

using frontend::Expression;
using Kind = Expression::Kind;

Code literal_code(const Value& value) {
  if (value.is(Value::Tag::string)) return key_code(value.as_string());
  return value.is(Value::Tag::floating) ? float_code(value.as_float()) : to_text(value);
}

/// Puts the operand in parentheses, unless it binds more tightly than every operator.
Code print_operand(const Expression& operand, const Substitution& substitute) {
  const Code code = print(operand, substitute);
  const bool is_loose = operand.is(Kind::binary) || operand.is(Kind::logical) ||
                        operand.is(Kind::unary) || operand.is(Kind::conditional) ||
                        code.starts_with('-');
  return is_loose ? fmt::format("({})", code) : code;
}

}  // namespace

PythonExpression::PythonExpression(std::string text)
    : source_(std::make_shared<const Source>(Source{"<expression>", std::move(text)})) {
  frontend::ExpressionParser parser(source_, frontend::tokenize_fragment(source_, source_->text));
  tree_ = parser.expression();
  parser.expect(frontend::Token::Kind::end, "the end of the expression");
}

Code print(const Expression& expression, const Substitution& substitute) {
  if (substitute) {
    if (std::optional<Code> code = substitute(expression)) return std::move(*code);
  }
  const auto operand = [&](size_t index) { return print_operand(expression[index], substitute); };
  switch (expression.kind) {
    case Kind::literal:
      return literal_code(expression.value);
    case Kind::name:
      return Code(expression.text);
    case Kind::attribute:
      return fmt::format("{}.{}", operand(0), expression.text);
    case Kind::subscript:
      return fmt::format("{}[{}]", operand(0), print(expression[1], substitute));
    case Kind::call: {
      std::vector<Code> arguments;
      for (const Expression& argument : std::span(expression.operands).subspan(1))
        arguments.push_back(print(argument, substitute));
      return fmt::format("{}({})", operand(0), joined(arguments));
    }
    case Kind::unary:
      return fmt::format("{} {}", expression.text, operand(0));
    case Kind::binary:
    case Kind::logical:
      return fmt::format("{} {} {}", operand(0), expression.text, operand(1));
    case Kind::conditional:
      return fmt::format("{} if {} else {}", operand(1), operand(0), operand(2));
    default:
      fail("a condition is more than arithmetic on the inputs' sizes");
  }
}

}  // namespace relight::exported
