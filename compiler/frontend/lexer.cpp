#include "compiler/frontend/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace relight::frontend {
namespace {

using namespace std::string_view_literals;
using Kind = Token::Kind;

constexpr std::array keywords = {
    "False"sv,    "None"sv,   "True"sv, "and"sv,   "as"sv,     "assert"sv, "break"sv, "class"sv,
    "continue"sv, "def"sv,    "del"sv,  "elif"sv,  "else"sv,   "for"sv,    "from"sv,  "global"sv,
    "if"sv,       "import"sv, "in"sv,   "is"sv,    "lambda"sv, "not"sv,    "or"sv,    "pass"sv,
    "raise"sv,    "return"sv, "try"sv,  "while"sv, "with"sv,   "yield"sv};

/// The longest symbols come first, so that the first match is the right one.
constexpr std::array long_symbols = {"..."sv, "**="sv, "//="sv, "<<="sv, ">>="sv, "->"sv,
                                     "**"sv,  "//"sv,  "<<"sv,  ">>"sv,  "<="sv,  ">="sv,
                                     "=="sv,  "!="sv,  "+="sv,  "-="sv,  "*="sv,  "/="sv,
                                     "%="sv,  "&="sv,  "|="sv,  "^="sv,  "@="sv};
constexpr std::string_view short_symbols = "()[]{},:.;=+-*/%&|^~<>@";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_quote(char c) { return c == '"' || c == '\''; }
bool is_letter(char c) {
  const bool is_beyond_ascii = static_cast<unsigned char>(c) >= 0x80;
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_beyond_ascii;
}

class Lexer {
 public:
  Lexer(const SourcePtr& source, std::string_view part, bool is_fragment)
      : source_(source),
        position_(part.data() - source->text.data()),
        text_(source->text.data(), position_ + part.size()),
        is_fragment_(is_fragment) {}

  std::vector<Token> run() {
    while (position_ < text_.size()) step();
    if (!open_brackets_.empty()) fail_at({source_, open_brackets_.back()}, "this is never closed");
    end_line();
    for (size_t i = 1; i < indents_.size(); ++i) add(Kind::dedent, position_);
    add(Kind::end, position_);
    return std::move(tokens_);
  }

 private:
  void step() {
    const char c = peek();
    if (c == ' ' || c == '\t' || c == '\r' || c == '\f') {
      ++position_;
    } else if (c == '\n') {
      if (open_brackets_.empty()) end_line();
      line_start_ = ++position_;
    } else if (c == '#') {
      comment();
    } else if (c != '\\' || !(accept("\\\n") || accept("\\\r\n"))) {
      if (!line_has_tokens_ && !is_fragment_) indentation();
      token();
    }
  }

  void end_line() {
    if (line_has_tokens_) add(Kind::newline, position_);
    line_has_tokens_ = false;
    line_has_def_ = false;
  }

  void comment() {
    const size_t end = std::min(text_.find('\n', position_), text_.size());
    ++position_;
    while (peek() == ' ') ++position_;
    const bool gives_type = accept("type: ") && !accept("ignore") && !tokens_.empty();
    const Token type{Kind::type_comment, offset(position_),
                     text_.substr(position_, end - position_)};
    position_ = end;
    if (!gives_type) return;
    if (open_brackets_.empty() && last_significant().text == ":" && type.text.starts_with('(')) {
      // It belongs to the line of the `def`, on whichever line it stands.
      tokens_.insert(tokens_.end() - (line_has_tokens_ ? 0 : 1), type);
    } else if (line_has_def_ && open_brackets_.size() == 1 && tokens_.back().text != "(") {
      // It belongs to the parameter in front of it.
      tokens_.insert(tokens_.end() - (tokens_.back().text == "," ? 1 : 0), type);
    }
  }

  const Token& last_significant() const {
    return tokens_[tokens_.size() - (tokens_.back().kind == Kind::newline ? 2 : 1)];
  }

  void indentation() {
    constexpr size_t tab_width = 8;
    size_t column = 0;
    for (const char c : text_.substr(line_start_, position_ - line_start_)) {
      column += c == '\t' ? tab_width - column % tab_width : 1;
    }
    line_has_tokens_ = true;
    // The first line sets the margin, so that source may be embedded in indented text.
    if (indents_.empty()) indents_.push_back(column);
    if (column > indents_.back()) {
      indents_.push_back(column);
      add(Kind::indent, position_);
    }
    while (column < indents_.back() && indents_.size() > 1) {
      indents_.pop_back();
      add(Kind::dedent, position_);
    }
    if (column != indents_.back()) fail_here("this indentation matches no outer level");
  }

  void token() {
    const char c = peek();
    if (is_letter(c)) {
      word();
    } else if (is_digit(c) || (c == '.' && is_digit(peek(1)))) {
      number();
    } else if (is_quote(c)) {
      string(position_);
    } else {
      symbol();
    }
  }

  void word() {
    const size_t start = position_;
    while (is_letter(peek()) || is_digit(peek())) ++position_;
    const std::string_view text = text_.substr(start, position_ - start);
    if (const size_t space = text.find("\u00A0"); space != std::string_view::npos)
      fail_at({source_, offset(start + space)}, "this is a no-break space; type a plain one");
    if (text == "def") line_has_def_ = true;
    if (is_quote(peek()) && text.find_first_not_of("rRfFuU") == std::string_view::npos) {
      string(start);
    } else {
      add(std::ranges::binary_search(keywords, text) ? Kind::keyword : Kind::name, start);
    }
  }

  void number() {
    const size_t start = position_;
    const bool is_hexadecimal = accept("0x") || accept("0X");
    while (is_letter(peek()) || is_digit(peek()) || peek() == '.') {
      const bool is_exponent = !is_hexadecimal && (peek() == 'e' || peek() == 'E');
      position_ += is_exponent && (peek(1) == '-' || peek(1) == '+') ? 2 : 1;
    }
    add(Kind::number, start);
  }

  void string(size_t start) {
    const bool is_long = peek(1) == peek() && peek(2) == peek();
    const std::string_view quote = text_.substr(position_, is_long ? 3 : 1);
    position_ += quote.size();
    while (!accept(quote)) {
      if (position_ >= text_.size() || (peek() == '\n' && !is_long)) {
        fail_at({source_, offset(start)}, "this string is never closed");
      }
      if (!accept("\\\r\n"))
        position_ = std::min(position_ + (peek() == '\\' ? 2 : 1), text_.size());
    }
    add(Kind::string, start);
  }

  void symbol() {
    const size_t start = position_;
    const char c = peek();
    if (c == '(' || c == '[' || c == '{') open_brackets_.push_back(offset(start));
    if ((c == ')' || c == ']' || c == '}') && !open_brackets_.empty()) open_brackets_.pop_back();
    const auto accepted = [&](std::string_view text) { return text[0] == c && accept(text); };
    if (std::ranges::none_of(long_symbols, accepted)) {
      if (short_symbols.find(c) == std::string_view::npos) fail_here("unexpected character");
      ++position_;
    }
    add(Kind::symbol, start);
  }

  char peek(size_t ahead = 0) const {
    return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\0';
  }
  bool accept(std::string_view text) {
    if (!text_.substr(position_).starts_with(text)) return false;
    position_ += text.size();
    return true;
  }
  void add(Kind kind, size_t start) {
    tokens_.push_back({kind, offset(start), text_.substr(start, position_ - start)});
  }
  static uint32_t offset(size_t position) { return static_cast<uint32_t>(position); }
  [[noreturn]] void fail_here(std::string_view message) const {
    fail_at({source_, offset(position_)}, message);
  }

  const SourcePtr& source_;
  size_t position_;
  std::string_view text_;
  bool is_fragment_;
  size_t line_start_ = 0;
  bool line_has_tokens_ = false;
  bool line_has_def_ = false;
  std::vector<size_t> indents_;
  std::vector<uint32_t> open_brackets_;
  std::vector<Token> tokens_;
};

void append_utf8(std::string& text, uint32_t code) {
  const int trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr std::array<uint32_t, 4> leads = {0x00, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(leads[trailing] | code >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i)
    text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

/// Decodes the escape whose backslash came before `rest`, and returns its length.
size_t append_escape(std::string& text, std::string_view rest) {
  constexpr std::string_view letters = "\\'\"abfnrtv";
  constexpr std::string_view meanings = "\\'\"\a\b\f\n\r\t\v";
  if (rest.starts_with('\n') || rest.starts_with("\r\n")) return rest.find('\n') + 1;
  const char letter = rest.empty() ? '\0' : rest[0];
  if (const size_t at = letters.find(letter); at != std::string_view::npos) {
    text += meanings[at];
    return 1;
  }
  const size_t width = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
  const std::string_view digits = width > 0 ? rest.substr(1, width) : rest.substr(0, 3);
  uint32_t code = 0;
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), code, width > 0 ? 16 : 8);
  if (error != std::errc()) {
    text += '\\';
    return 0;
  }
  // PyTorch saves text beyond ASCII as one octal escape for each byte.
  if (width > 0) {
    append_utf8(text, code);
  } else {
    text += static_cast<char>(code);
  }
  return end - rest.data();
}

}  // namespace

std::vector<Token> tokenize(const SourcePtr& source) {
  return Lexer(source, source->text, false).run();
}

std::vector<Token> tokenize_fragment(const SourcePtr& source, std::string_view fragment) {
  return Lexer(source, fragment, true).run();
}

StringLiteral::StringLiteral(std::string_view token) {
  const std::string_view prefix = token.substr(0, token.find_first_of("\"'"));
  is_raw = prefix.find_first_of("rR") != std::string_view::npos;
  is_format = prefix.find_first_of("fF") != std::string_view::npos;
  token.remove_prefix(prefix.size());
  const size_t quotes = token.size() >= 6 && token[1] == token[0] ? 3 : 1;
  body = token.substr(quotes, token.size() - 2 * quotes);
}

std::string StringLiteral::decode(std::string_view part) const {
  std::string text;
  for (size_t i = 0; i < part.size(); ++i) {
    if (part[i] == '\\' && !is_raw) {
      i += append_escape(text, part.substr(i + 1));
    } else if (part[i] != '\r') {
      text += part[i];
    }
  }
  return text;
}

}  // namespace relight::frontend
