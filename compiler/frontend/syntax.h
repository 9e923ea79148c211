#pragma once

// The syntax tree. Its names are views of the source's text, which must outlive it.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/value.h"

namespace relight::frontend {

struct Expression {
  enum class Kind : uint8_t {
    literal,        ///< `value`
    name,           ///< `text`
    ellipsis,       ///< `...`
    attribute,      ///< `0.text`
    call,           ///< `0(1, 2...)`
    keyword,        ///< `text=0`, among a call's arguments
    starred,        ///< `*0`
    subscript,      ///< `0[1]`, where several indices make a tuple
    slice,          ///< `0:1:2`, with `None` for what is left out
    unary,          ///< `text 0`, for `-`, `+`, `~` and `not`
    binary,         ///< `0 text 1`, for arithmetic, comparisons, `is` and `in`
    logical,        ///< `0 text 1`, for `and` and `or`
    conditional,    ///< `1 if 0 else 2`
    tuple,          ///< `(0, 1...)`
    list,           ///< `[0, 1...]`
    dict,           ///< `{0: 1, 2: 3...}`
    comprehension,  ///< A list or dict `0` with one entry, then the clauses `1, 2...`
    for_clause,     ///< `for 0 in 1`
    if_clause,      ///< `if 0`
  };

  bool is(Kind other) const { return kind == other; }
  bool is_none() const { return is(Kind::literal) && value.is_none(); }
  bool is_string() const { return is(Kind::literal) && value.is(Value::Tag::string); }
  const Expression& operator[](size_t index) const { return operands[index]; }

  Kind kind = Kind::literal;
  /// The height of the tree below this expression, which the parser bounds.
  uint16_t height = 0;
  uint32_t offset = 0;
  std::string_view text;
  Value value;
  std::vector<Expression> operands;
};

struct Statement {
  enum class Kind : uint8_t {
    evaluate,    ///< `0`
    assign,      ///< `0 = 1 = ... = last`
    declare,     ///< `0: 1`, or `0: 1 = 2`
    augment,     ///< `0` is the binary expression whose result goes to its left side
    branch,      ///< `if 0: body else: otherwise`
    while_loop,  ///< `while 0: body`
    for_loop,    ///< `for 0 in 1: body`
    with,        ///< `with 0: body`, or `with 0 as 1: body`
    exit,        ///< `return 0`, or the end of a function's body, which has no operand
    stop,        ///< `break`
    repeat,      ///< `continue`, which also ends the body of every loop
    raise,       ///< `raise 0`
    assertion,   ///< `assert 0`, or `assert 0, 1`
    remove,      ///< `del 0`
    closure,     ///< `def 0(): body`, which is how PyTorch saves what is forked
  };

  const Expression& operator[](size_t index) const { return operands[index]; }

  Kind kind = Kind::evaluate;
  uint32_t offset = 0;
  std::vector<Expression> operands;
  std::vector<Statement> body;
  std::vector<Statement> otherwise;
};

struct ParameterSyntax {
  std::string_view name;
  uint32_t offset = 0;
  std::optional<Expression> annotation;
  std::optional<Expression> default_value;
  bool is_keyword_only = false;
};

struct FunctionSyntax {
  std::string_view name;
  uint32_t offset = 0;
  /// The last word of each decorator, as in `setter` for `@width.setter`.
  std::vector<std::string_view> decorators;
  std::vector<ParameterSyntax> parameters;
  std::optional<Expression> result;
  std::vector<Statement> body;
};

struct ClassSyntax {
  std::string_view name;
  uint32_t offset = 0;
  /// The last word of its base, as in `Module`, or empty.
  std::string_view base;
  std::vector<Statement> statements;
  std::vector<FunctionSyntax> methods;
};

/// `name` stands for the dotted `path`.
struct Import {
  std::string_view name;
  std::string path;
};

struct FileSyntax {
  std::vector<Import> imports;
  std::vector<ClassSyntax> classes;
  std::vector<FunctionSyntax> functions;
  /// Assignments to one name each.
  std::vector<Statement> globals;
};

}  // namespace relight::frontend
