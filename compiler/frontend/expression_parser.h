#pragma once

#include <string_view>
#include <vector>

#include "compiler/frontend/lexer.h"
#include "compiler/frontend/syntax.h"

namespace relight::frontend {

/// Walks a row of tokens, and parses the expressions among them.
class ExpressionParser {
 public:
  /// `depth` is that of the parser whose text holds these tokens.
  ExpressionParser(const SourcePtr& source, std::vector<Token> tokens, int depth = 0)
      : source_(source), tokens_(std::move(tokens)), depth_(depth) {}

  Expression expression();
  /// One expression, or with commas a tuple of them.
  Expression expression_list() { return comma_list(&ExpressionParser::starrable); }
  /// Parses a list of targets, which stops before `in`.
  Expression target_list() { return comma_list(&ExpressionParser::target); }
  /// A type, which may stand in quotes.
  Expression annotation();

  const Token& peek() const { return tokens_[position_]; }
  const Token& take() { return tokens_[at(Token::Kind::end) ? position_ : position_++]; }
  bool at(Token::Kind kind) const { return peek().kind == kind; }
  bool at(std::string_view text) const { return peek().text == text; }
  bool accept(Token::Kind kind);
  bool accept(std::string_view text);
  void expect(std::string_view text);
  const Token& expect(Token::Kind kind, std::string_view description);

  /// Calls `item` for each of the comma-separated items before `closer`, and consumes that.
  template <class Item>
  void items_until(std::string_view closer, Item item) {
    while (!accept(closer)) {
      item();
      if (!accept(",")) return expect(closer);
    }
  }

  template <class... Operands>
  Expression make(Expression::Kind kind, const Token& token, Operands... operands) const {
    Expression made{.kind = kind, .offset = token.offset, .text = token.text};
    made.operands.reserve(sizeof...(operands));
    (append(made, std::move(operands)), ...);
    return made;
  }

  /// A parser for text inside one of the tokens.
  ExpressionParser fragment(std::string_view text) const;
  Nesting nest() { return {depth_, source_, peek().offset}; }
  [[noreturn]] void fail_at(uint32_t offset, std::string_view message) const;
  [[noreturn]] void fail_expecting(std::string_view description) const;

 private:
  Expression comma_list(Expression (ExpressionParser::*item)());
  Expression starrable();
  Expression target();
  /// An expression whose operators bind at least this tightly.
  Expression operation(int precedence);
  Expression prefixed();
  Expression comparison(Expression left);
  Expression postfixed();
  Expression argument();
  Expression index();
  Expression atom();
  Expression parenthesized(const Token& opener);
  Expression display(Expression::Kind kind, const Token& opener, std::string_view closer);
  Expression comprehension(Expression entry);
  Expression number();
  Expression strings();
  void format_fields(const StringLiteral& part, std::string& text, Expression& call);
  Expression unquote(Expression type);

  Expression literal(Value value, const Token& token) const;
  void append(Expression& parent, Expression operand) const;
  bool at_expression() const;

  const SourcePtr& source_;
  std::vector<Token> tokens_;
  size_t position_ = 0;
  int depth_;
};

}  // namespace relight::frontend
