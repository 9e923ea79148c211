#include "compiler/frontend/expression_parser.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace relight::frontend {
namespace {

using Kind = Expression::Kind;

/// How tightly operators bind.
enum Precedence : uint8_t {
  no_operator,
  disjunction,
  conjunction,
  negation,
  comparing,
  bit_or,
  bit_xor,
  bit_and,
  shift,
  sum,
  product,
  sign,
  power,
};

Precedence infix_precedence(const Token& token) {
  static constexpr auto table = std::to_array<std::pair<std::string_view, Precedence>>(
      {{"or", disjunction}, {"and", conjunction}, {"<", comparing},   {">", comparing},
       {"<=", comparing},   {">=", comparing},    {"==", comparing},  {"!=", comparing},
       {"is", comparing},   {"in", comparing},    {"not", comparing}, {"|", bit_or},
       {"^", bit_xor},      {"&", bit_and},       {"<<", shift},      {">>", shift},
       {"+", sum},          {"-", sum},           {"*", product},     {"/", product},
       {"//", product},     {"%", product},       {"@", product},     {"**", power}});
  for (const auto& [text, precedence] : table) {
    if (token.text == text) return precedence;
  }
  return no_operator;
}

template <class Number, class... Base>
std::optional<Number> parse_number(const std::string& text, Base... base) {
  Number number{};
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, number, base...);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return number;
}

/// Where the expression of an f-string's field ends.
size_t field_end(std::string_view text, size_t start) {
  int brackets = 0;
  for (size_t i = start; i < text.size(); ++i) {
    brackets += text[i] == '{' ? 1 : text[i] == '}' ? -1 : 0;
    if (brackets < 0) return i;
  }
  return text.size();
}

}  // namespace

bool ExpressionParser::accept(Token::Kind kind) {
  if (!at(kind)) return false;
  take();
  return true;
}

bool ExpressionParser::accept(std::string_view text) {
  if (!at(text)) return false;
  take();
  return true;
}

void ExpressionParser::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(fmt::format("'{}'", text));
}

const Token& ExpressionParser::expect(Token::Kind kind, std::string_view description) {
  if (!at(kind)) fail_expecting(description);
  return take();
}

ExpressionParser ExpressionParser::fragment(std::string_view text) const {
  return {source_, tokenize_fragment(source_, text), depth_};
}

void ExpressionParser::fail_at(uint32_t offset, std::string_view message) const {
  frontend::fail_at({source_, offset}, message);
}

void ExpressionParser::fail_expecting(std::string_view description) const {
  if (at(Token::Kind::indent)) fail_at(peek().offset, "unexpected indentation");
  if (at("lambda") || at("try") || at("yield") || at("global")) {
    fail_at(peek().offset, fmt::format("TorchScript has no '{}'", peek().text));
  }
  fail_at(peek().offset, fmt::format("expected {}", description));
}

Expression ExpressionParser::literal(Value value, const Token& token) const {
  Expression made = make(Kind::literal, token);
  made.value = std::move(value);
  return made;
}

void ExpressionParser::append(Expression& parent, Expression operand) const {
  if (operand.height >= Nesting::limit) fail_at(parent.offset, Nesting::complaint);
  parent.height = std::max<uint16_t>(parent.height, operand.height + 1);
  parent.operands.push_back(std::move(operand));
}

bool ExpressionParser::at_expression() const {
  if (at(Token::Kind::name) || at(Token::Kind::number) || at(Token::Kind::string)) return true;
  static constexpr auto openers = std::to_array<std::string_view>(
      {"(", "[", "{", "-", "+", "~", "*", "...", "not", "None", "True", "False"});
  return std::ranges::find(openers, peek().text) != openers.end();
}

Expression ExpressionParser::comma_list(Expression (ExpressionParser::*item)()) {
  const Token& start = peek();
  Expression first = (this->*item)();
  if (!at(",")) return first;
  Expression tuple = make(Kind::tuple, start, std::move(first));
  while (accept(",") && (at_expression() || (at(":") && item == &ExpressionParser::index))) {
    append(tuple, (this->*item)());
  }
  return tuple;
}

Expression ExpressionParser::starrable() { return at("*") ? target() : expression(); }

Expression ExpressionParser::target() {
  const Token& star = peek();
  return accept("*") ? make(Kind::starred, star, operation(bit_or)) : operation(bit_or);
}

Expression ExpressionParser::expression() {
  Expression value = operation(disjunction);
  if (!at("if")) return value;
  const Nesting nesting = nest();
  const Token& token = take();
  Expression condition = operation(disjunction);
  expect("else");
  return make(Kind::conditional, token, std::move(condition), std::move(value), expression());
}

Expression ExpressionParser::operation(int precedence) {
  const Nesting nesting = nest();
  Expression left = prefixed();
  for (int found = 0; (found = infix_precedence(peek())) >= precedence;) {
    if (found == comparing) {
      left = comparison(std::move(left));
      continue;
    }
    const Token& token = take();
    Expression right = operation(found == power ? sign : found + 1);
    left = make(found < negation ? Kind::logical : Kind::binary, token, std::move(left),
                std::move(right));
  }
  return left;
}

Expression ExpressionParser::prefixed() {
  if (!at("not") && !at("-") && !at("+") && !at("~")) return postfixed();
  const Token& token = take();
  Expression operand = operation(token.text == "not" ? negation : sign);
  if (token.text == "-" && operand.value.is(Value::Tag::floating)) {
    return literal(-operand.value.as_float(), token);
  }
  if (token.text == "-" && operand.value.is(Value::Tag::integer)) {
    return literal(static_cast<int64_t>(-static_cast<uint64_t>(operand.value.as_int())), token);
  }
  return make(Kind::unary, token, std::move(operand));
}

/// `a < b < c` becomes `a < b and b < c`, and so evaluates `b` twice, as it does in PyTorch.
Expression ExpressionParser::comparison(Expression left) {
  const Token& token = take();
  Token relation = token;
  if (token.text == "not") {
    expect("in");
    relation.text = "in";
  }
  const bool is_negated = token.text == "not" || (token.text == "is" && accept("not"));
  Expression right = operation(bit_or);
  std::optional<Expression> rest;
  if (infix_precedence(peek()) == comparing) {
    const Nesting nesting = nest();
    constexpr int tallest_repeated = 8;
    if (right.height > tallest_repeated) fail_at(right.offset, "split this chain of comparisons");
    rest = comparison(right);
  }
  const auto word = [&](std::string_view text) { return Token{token.kind, token.offset, text}; };
  Expression first = make(Kind::binary, relation, std::move(left), std::move(right));
  if (is_negated) first = make(Kind::unary, word("not"), std::move(first));
  return rest ? make(Kind::logical, word("and"), std::move(first), std::move(*rest)) : first;
}

Expression ExpressionParser::postfixed() {
  const Token& start = peek();
  Expression value = atom();
  while (true) {
    if (accept(".")) {
      // A saved attribute may have a name that Python reserves.
      const Token& name = at(Token::Kind::keyword) ? take() : expect(Token::Kind::name, "a name");
      value = make(Kind::attribute, name, std::move(value));
    } else if (accept("(")) {
      value = make(Kind::call, start, std::move(value));
      items_until(")", [&] { append(value, argument()); });
    } else if (accept("[")) {
      value = make(Kind::subscript, start, std::move(value), comma_list(&ExpressionParser::index));
      expect("]");
    } else {
      return value;
    }
  }
}

Expression ExpressionParser::argument() {
  const Token& start = peek();
  if ((at(Token::Kind::name) || at(Token::Kind::keyword)) && tokens_[position_ + 1].text == "=") {
    position_ += 2;
    return make(Kind::keyword, start, expression());
  }
  Expression value = starrable();
  return at("for") ? comprehension(make(Kind::list, start, std::move(value))) : value;
}

Expression ExpressionParser::index() {
  const Token& start = peek();
  const auto bound = [&] { return at_expression() ? expression() : literal({}, start); };
  Expression first = at(":") ? literal({}, start) : expression();
  if (!accept(":")) return first;
  Expression slice = make(Kind::slice, start, std::move(first), bound());
  append(slice, accept(":") ? bound() : literal({}, start));
  return slice;
}

Expression ExpressionParser::atom() {
  const Token& token = peek();
  if (accept(Token::Kind::name)) return make(Kind::name, token);
  if (at(Token::Kind::number)) return number();
  if (at(Token::Kind::string)) return strings();
  if (accept("(")) return parenthesized(token);
  if (accept("[")) return display(Kind::list, token, "]");
  if (accept("{")) return display(Kind::dict, token, "}");
  if (accept("None")) return literal({}, token);
  if (accept("True")) return literal(true, token);
  if (accept("False")) return literal(false, token);
  if (accept("...")) return make(Kind::ellipsis, token);
  fail_expecting("an expression");
}

Expression ExpressionParser::parenthesized(const Token& opener) {
  if (accept(")")) return make(Kind::tuple, opener);
  Expression value = expression_list();
  if (at("for")) value = comprehension(make(Kind::list, opener, std::move(value)));
  expect(")");
  return value;
}

Expression ExpressionParser::display(Kind kind, const Token& opener, std::string_view closer) {
  Expression made = make(kind, opener);
  items_until(closer, [&] {
    const bool is_first = made.operands.empty();
    append(made, starrable());
    if (kind == Kind::dict) {
      expect(":");
      append(made, expression());
    }
    if (is_first && at("for")) {
      made = comprehension(std::move(made));
      if (!at(closer)) expect(closer);
    }
  });
  return made;
}

Expression ExpressionParser::comprehension(Expression entry) {
  Expression made = make(Kind::comprehension, peek(), std::move(entry));
  while (at("for") || at("if")) {
    const Token& token = take();
    if (token.text == "if") {
      append(made, make(Kind::if_clause, token, operation(disjunction)));
      continue;
    }
    Expression targets = target_list();
    expect("in");
    append(made, make(Kind::for_clause, token, std::move(targets), operation(disjunction)));
  }
  return made;
}

Expression ExpressionParser::number() {
  const Token& token = take();
  std::string text(token.text);
  std::erase(text, '_');
  const char marker = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | 0x20) : '\0';
  const int base = marker == 'x' ? 16 : marker == 'o' ? 8 : marker == 'b' ? 2 : 10;
  if (base == 10 && (text.ends_with('j') || text.ends_with('J'))) {
    text.pop_back();
    if (const auto imaginary = parse_number<double>(text)) {
      return literal(Value::tuple({0.0, *imaginary}), token);
    }
  } else if (base == 10 && text.find_first_of(".eE") != std::string::npos) {
    if (const auto real = parse_number<double>(text)) return literal(*real, token);
  } else if (const auto whole = parse_number<uint64_t>(text.substr(base == 10 ? 0 : 2), base)) {
    const bool is_negated = position_ >= 2 && tokens_[position_ - 2].text == "-";
    if (*whole <= uint64_t{INT64_MAX} + (is_negated ? 1 : 0)) {
      return literal(static_cast<int64_t>(*whole), token);
    }
  }
  fail_at(token.offset, fmt::format("'{}' is no 64-bit int or float", token.text));
}

/// Adjacent strings are one. An f-string becomes a call of `format`.
Expression ExpressionParser::strings() {
  const Token& start = peek();
  std::string text;
  Expression call = make(Kind::call, start, Expression());
  while (at(Token::Kind::string)) {
    const StringLiteral part(take().text);
    if (part.is_format) {
      format_fields(part, text, call);
    } else {
      text += part.decode(part.body);
    }
  }
  Expression whole = literal(std::move(text), start);
  if (call.operands.size() == 1) return whole;
  call.operands[0] = make(Kind::attribute, {start.kind, start.offset, "format"}, std::move(whole));
  return call;
}

void ExpressionParser::format_fields(const StringLiteral& part, std::string& text,
                                     Expression& call) {
  std::string_view rest = part.body;
  for (size_t brace = 0; (brace = rest.find_first_of("{}")) != std::string_view::npos;) {
    text += part.decode(rest.substr(0, brace));
    if (brace + 1 < rest.size() && rest[brace + 1] == rest[brace]) {
      // `format` has no escapes, so the brace is an argument.
      append(call, literal(std::string(1, rest[brace]), peek()));
      text += "{}";
      rest.remove_prefix(brace + 2);
      continue;
    }
    const size_t end = field_end(rest, brace + 1);
    if (rest[brace] == '}' || end == rest.size())
      fail_at(call.offset, "this f-string's braces differ");
    ExpressionParser field = fragment(rest.substr(brace + 1, end - brace - 1));
    append(call, field.expression_list());
    field.expect(Token::Kind::end, "'}', as TorchScript has no format specifications");
    text += "{}";
    rest.remove_prefix(end + 1);
  }
  text += part.decode(rest);
}

Expression ExpressionParser::annotation() { return unquote(expression()); }

Expression ExpressionParser::unquote(Expression type) {
  const Nesting nesting = nest();
  if (!type.is_string()) {
    for (Expression& operand : type.operands) operand = unquote(std::move(operand));
    return type;
  }
  ExpressionParser quoted = fragment(StringLiteral(type.text).body);
  Expression inner = quoted.annotation();
  quoted.expect(Token::Kind::end, "the end of the type");
  return inner;
}

}  // namespace relight::frontend
