#include "compiler/frontend/parser.h"

#include <algorithm>

#include "compiler/frontend/expression_parser.h"

namespace relight::frontend {
namespace {

using Kind = Statement::Kind;
using Statements = std::vector<Statement>;

std::string_view last_word(const Expression& expression) {
  return expression.is(Expression::Kind::call) ? expression[0].text : expression.text;
}

bool leaves_to_python(std::string_view decorator) {
  return decorator == "unused" || decorator == "ignore";
}

/// `assert False, "..."`, in the place of such a function's body.
Statement refusal(const FunctionSyntax& function) {
  const std::string reason =
      fmt::format("'{}' is marked as Python, and cannot be run", function.name);
  return {
      Kind::assertion,
      function.offset,
      {{.offset = function.offset, .value = false}, {.offset = function.offset, .value = reason}}};
}

class Parser : ExpressionParser {
 public:
  explicit Parser(const SourcePtr& source) : ExpressionParser(source, tokenize(source)) {}

  FileSyntax file() {
    FileSyntax parsed;
    while (!at(Token::Kind::end)) top_level(parsed);
    for (const Statement& global : parsed.globals) {
      const size_t expected = global.kind == Kind::assign    ? 2
                              : global.kind == Kind::declare ? 3
                                                             : 0;
      if (expected == 0 || global.operands.size() != expected ||
          !global[0].is(Expression::Kind::name)) {
        fail_at(global.offset, "expected a function, a class, an import or a constant");
      }
    }
    return parsed;
  }

  Statements function_body() {
    Statements body;
    while (!at(Token::Kind::end)) statement(body);
    body.push_back({Kind::exit, peek().offset});
    return body;
  }

 private:
  std::string_view name() { return expect(Token::Kind::name, "a name").text; }
  void end_of_line() { expect(Token::Kind::newline, "the end of the line"); }

  std::string dotted_name() {
    std::string path(name());
    while (accept(".")) path.append(".").append(name());
    return path;
  }

  void top_level(FileSyntax& parsed) {
    std::vector<std::string_view> marks = decorators();
    if (at("def")) {
      parsed.functions.push_back(function(std::move(marks)));
    } else if (at("class")) {
      parsed.classes.push_back(class_definition());
      if (std::ranges::count(marks, "interface") > 0) parsed.classes.back().base = "Interface";
    } else if (at("import") || at("from")) {
      do {
        imports(parsed.imports);
      } while (accept(";") && !at(Token::Kind::newline));
      end_of_line();
    } else if (at("if")) {
      skip_unimported_block();
    } else if (accept("try")) {
      // It guards imports, which cannot fail here.
      expect(":");
      suite([&] { top_level(parsed); });
      while (at("except")) skip_block();
    } else {
      statement(parsed.globals);
    }
  }

  /// What Python does not run on importing the file is no part of the program.
  void skip_unimported_block() {
    const uint32_t offset = take().offset;
    const bool is_skipped = accept("__name__")
                                ? accept("==") && (accept("\"__main__\"") || accept("'__main__'"))
                                : at(Token::Kind::name) && dotted_name().ends_with("TYPE_CHECKING");
    if (!is_skipped || !at(":"))
      fail_at(offset, "expected a function, a class, an import or a constant");
    skip_block();
  }

  /// The rest of the line, and the indented ones after it.
  void skip_block() {
    while (!at(Token::Kind::end) && !accept(Token::Kind::newline)) take();
    if (!accept(Token::Kind::indent)) return;
    for (int depth = 1; depth > 0 && !at(Token::Kind::end); take()) {
      depth += at(Token::Kind::indent) ? 1 : at(Token::Kind::dedent) ? -1 : 0;
    }
  }

  /// The module's name, with a dot at its end.
  std::string imported_module() {
    std::string dots;
    while (at(".") || at("...")) dots += take().text;
    return !dots.empty() && at("import") ? dots : dots + dotted_name() + ".";
  }

  void imports(std::vector<Import>& found) {
    const std::string from = accept("from") ? imported_module() : "";
    expect("import");
    const bool is_bracketed = accept("(");
    do {
      if (at(")") || accept("*")) break;
      const std::string_view first = peek().text;
      const std::string path = from + dotted_name();
      if (accept("as")) {
        found.push_back({name(), path});
      } else if (!from.empty()) {
        found.push_back({first, path});
      }
    } while (accept(","));
    if (is_bracketed) expect(")");
  }

  std::vector<std::string_view> decorators() {
    std::vector<std::string_view> marks;
    while (accept("@")) {
      marks.push_back(last_word(expression()));
      end_of_line();
    }
    return marks;
  }

  ClassSyntax class_definition() {
    ClassSyntax parsed{.offset = take().offset};
    parsed.name = name();
    if (accept("(")) items_until(")", [&] { parsed.base = last_word(expression()); });
    expect(":");
    suite([&] {
      if (at("def") || at("@")) {
        parsed.methods.push_back(function(decorators()));
      } else {
        statement(parsed.statements);
      }
    });
    return parsed;
  }

  FunctionSyntax function(std::vector<std::string_view> marks) {
    FunctionSyntax parsed{.offset = peek().offset, .decorators = std::move(marks)};
    expect("def");
    parsed.name = name();
    expect("(");
    bool is_keyword_only = false;
    items_until(")", [&] {
      if (accept("*")) {
        if (!at(",")) fail_at(peek().offset, "TorchScript has no variadic functions");
        is_keyword_only = true;
      } else {
        parsed.parameters.push_back(parameter(is_keyword_only));
      }
    });
    if (accept("->")) parsed.result = annotation();
    expect(":");
    if (at(Token::Kind::type_comment)) type_comment(parsed);
    if (std::ranges::any_of(parsed.decorators, leaves_to_python)) {
      skip_block();
      parsed.body.push_back(refusal(parsed));
    } else {
      suite([&] { statement(parsed.body); });
    }
    parsed.body.push_back({Kind::exit, parsed.offset});
    return parsed;
  }

  ParameterSyntax parameter(bool is_keyword_only) {
    ParameterSyntax parsed{.offset = peek().offset, .is_keyword_only = is_keyword_only};
    parsed.name = name();
    if (accept(":")) parsed.annotation = annotation();
    if (accept("=")) parsed.default_value = expression();
    if (at(Token::Kind::type_comment)) parsed.annotation = fragment(take().text).annotation();
    return parsed;
  }

  void type_comment(FunctionSyntax& parsed) {
    const Token& token = take();
    ExpressionParser comment = fragment(token.text);
    std::vector<Expression> types;
    comment.expect("(");
    comment.items_until(")", [&] { types.push_back(comment.annotation()); });
    comment.expect("->");
    parsed.result = comment.annotation();
    if (types.size() == 1 && types[0].is(Expression::Kind::ellipsis)) return;
    const size_t count = parsed.parameters.size();
    const size_t first = types.size() < count && parsed.parameters[0].name == "self" ? 1 : 0;
    if (first + types.size() != count) fail_at(token.offset, "expected a type for each parameter");
    for (size_t i = first; i < count; ++i) {
      parsed.parameters[i].annotation = std::move(types[i - first]);
    }
  }

  /// What follows a colon: the rest of the line, or indented lines.
  template <class Line>
  void suite(Line line) {
    const Nesting nesting = nest();
    accept(Token::Kind::type_comment);
    if (!accept(Token::Kind::newline)) return line();
    expect(Token::Kind::indent, "an indented block");
    while (!accept(Token::Kind::dedent)) line();
  }

  Statements block() {
    expect(":");
    Statements body;
    suite([&] { statement(body); });
    return body;
  }

  void statement(Statements& into) {
    if (at("if")) {
      into.push_back(branch());
    } else if (at("while") || at("for")) {
      into.push_back(loop());
    } else if (accept("with")) {
      into.push_back(with());
    } else if (at("def")) {
      into.push_back(closure());
    } else if (at("class") || at("import") || at("from")) {
      fail_at(peek().offset, fmt::format("'{}' belongs at the top of the file", peek().text));
    } else {
      do {
        simple_statement(into);
      } while (accept(";") && !at(Token::Kind::newline));
      end_of_line();
    }
  }

  Statement branch() {
    Statement parsed{Kind::branch, take().offset};
    parsed.operands.push_back(expression());
    parsed.body = block();
    if (at("elif")) {
      const Nesting nesting = nest();
      parsed.otherwise.push_back(branch());
    } else if (accept("else")) {
      parsed.otherwise = block();
    }
    return parsed;
  }

  Statement loop() {
    Statement parsed{at("for") ? Kind::for_loop : Kind::while_loop, peek().offset};
    take();
    if (parsed.kind == Kind::for_loop) {
      parsed.operands.push_back(target_list());
      expect("in");
    }
    parsed.operands.push_back(expression_list());
    parsed.body = block();
    parsed.body.push_back({Kind::repeat, parsed.offset});
    if (at("else")) fail_at(peek().offset, "TorchScript has no 'else' after a loop");
    return parsed;
  }

  Statement closure() {
    FunctionSyntax inner = function({});
    if (!inner.parameters.empty()) fail_at(inner.offset, "'def' belongs at the top of the file");
    Expression name{.kind = Expression::Kind::name, .offset = inner.offset, .text = inner.name};
    return {Kind::closure, inner.offset, {std::move(name)}, std::move(inner.body)};
  }

  Statement with() {
    const Nesting nesting = nest();
    Statement parsed{Kind::with, peek().offset};
    parsed.operands.push_back(expression());
    if (accept("as")) parsed.operands.push_back(expression());
    if (accept(",")) {
      parsed.body.push_back(with());
    } else {
      parsed.body = block();
    }
    return parsed;
  }

  void simple_statement(Statements& into) {
    const Token& start = peek();
    Statement parsed{Kind::evaluate, start.offset};
    if (accept("pass")) return;
    if (accept("break")) {
      parsed.kind = Kind::stop;
    } else if (accept("continue")) {
      parsed.kind = Kind::repeat;
    } else if (accept("return")) {
      parsed.kind = Kind::exit;
      const bool is_bare = at(Token::Kind::newline) || at(";");
      parsed.operands.push_back(is_bare ? make(Expression::Kind::literal, start)
                                        : expression_list());
    } else if (accept("raise")) {
      parsed.kind = Kind::raise;
      parsed.operands.push_back(expression());
    } else if (accept("assert")) {
      parsed.kind = Kind::assertion;
      parsed.operands.push_back(expression());
      if (accept(",")) parsed.operands.push_back(expression());
    } else if (accept("del")) {
      parsed.kind = Kind::remove;
      parsed.operands.push_back(expression_list());
    } else {
      assignment_or_expression(parsed);
      const bool is_docstring = parsed[0].is_string() || parsed[0].is(Expression::Kind::ellipsis);
      if (parsed.kind == Kind::evaluate && is_docstring) return;
    }
    into.push_back(std::move(parsed));
  }

  void assignment_or_expression(Statement& parsed) {
    Expression left = expression_list();
    if (at(Token::Kind::symbol) && peek().text.size() > 1 && peek().text.ends_with('=')) {
      Token symbol = take();
      symbol.text.remove_suffix(1);
      parsed.kind = Kind::augment;
      parsed.operands.push_back(
          make(Expression::Kind::binary, symbol, std::move(left), expression_list()));
      return;
    }
    parsed.operands.push_back(std::move(left));
    if (accept(":")) {
      parsed.kind = Kind::declare;
      parsed.operands.push_back(annotation());
      if (accept("=")) parsed.operands.push_back(expression_list());
      return;
    }
    while (accept("=")) {
      parsed.kind = Kind::assign;
      parsed.operands.push_back(expression_list());
    }
  }
};

}  // namespace

FileSyntax parse_file(const SourcePtr& source) { return Parser(source).file(); }

std::vector<Statement> parse_function_body(const SourcePtr& source) {
  return Parser(source).function_body();
}

}  // namespace relight::frontend
