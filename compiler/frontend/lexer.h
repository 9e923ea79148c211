#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/source_error.h"

namespace relight::frontend {

struct Token {
  enum class Kind : uint8_t {
    name,
    keyword,
    symbol,
    number,
    /// A string literal, with its prefix and its quotes.
    string,
    /// What follows `# type:` in a comment that gives a signature.
    type_comment,
    newline,
    indent,
    dedent,
    end,
  };

  Kind kind;
  uint32_t offset;
  std::string_view text;
};

/// The tokens of a file, by Python's rules. The last is `end`.
std::vector<Token> tokenize(const SourcePtr& source);

/// The tokens of a part of the source's text, read as if it stood in brackets.
std::vector<Token> tokenize_fragment(const SourcePtr& source, std::string_view fragment);

/// A string token, taken apart.
struct StringLiteral {
  explicit StringLiteral(std::string_view token);

  /// The characters that a part of the body stands for.
  std::string decode(std::string_view part) const;

  std::string_view body;
  bool is_raw = false;
  bool is_format = false;
};

}  // namespace relight::frontend
