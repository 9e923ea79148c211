#include "runtime/scanner.h"

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "runtime/support/error.h"

namespace relight {
namespace {

constexpr int deepest_nesting = 200;

bool is_word_letter(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  const auto is_between = [&](char first, char last) { return first <= byte && byte <= last; };
  return is_between('a', 'z') || is_between('A', 'Z') || is_between('0', '9') || letter == '_' ||
         byte >= 0x80;
}

bool is_blank(char letter) { return letter == ' ' || ('\t' <= letter && letter <= '\r'); }

}  // namespace

Scanner::Scanner(std::string_view text, std::string_view source_name)
    : text_(text), source_name_(source_name) {}

Scanner::Nesting::Nesting(Scanner& scanner) : scanner_(scanner) {
  if (scanner_.depth_ == deepest_nesting) scanner_.fail_here("the text is nested too deeply");
  ++scanner_.depth_;
}

void Scanner::skip_blanks() {
  while (position_ < text_.size()) {
    if (text_[position_] == '#') {
      position_ = std::min(text_.find('\n', position_), text_.size());
    } else if (is_blank(text_[position_])) {
      ++position_;
    } else {
      return;
    }
  }
}

size_t Scanner::offset() {
  skip_blanks();
  return position_;
}

bool Scanner::at_end() { return offset() == text_.size(); }

bool Scanner::peek(std::string_view token) {
  const std::string_view rest = text_.substr(offset());
  // Each process reads thousands of schemas, in which most tokens differ at once.
  if (!rest.starts_with(token.front()) || !rest.starts_with(token)) return false;
  return rest.size() == token.size() || !is_word_letter(token.back()) ||
         !is_word_letter(rest[token.size()]);
}

bool Scanner::accept(std::string_view token) {
  const bool found = peek(token);
  if (found) position_ += token.size();
  return found;
}

void Scanner::expect(std::string_view token) {
  if (!accept(token)) fail_here(fmt::format("expected '{}'", token));
}

std::string_view Scanner::word(std::string_view extra) {
  const size_t start = offset();
  while (position_ < text_.size() &&
         (is_word_letter(text_[position_]) || extra.find(text_[position_]) != extra.npos)) {
    ++position_;
  }
  if (position_ == start) fail_here("expected a name");
  return text_.substr(start, position_ - start);
}

int64_t Scanner::integer() {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text_.data() + offset(), text_.end(), value);
  if (error != std::errc()) fail_here("expected an integer of at most 64 bits");
  position_ = end - text_.data();
  return value;
}

Value Scanner::number() {
  const char* start = text_.data() + offset();
  double value = 0;
  const auto [end, error] = std::from_chars(start, text_.end(), value);
  if (error != std::errc()) fail_here("expected a value");
  if (std::string_view(start, end).find_first_not_of("-0123456789") == text_.npos) return integer();
  position_ = end - text_.data();
  return value;
}

std::string Scanner::string() {
  const char quote = peek("'") ? '\'' : '"';
  expect({&quote, 1});
  const auto next = [&] {
    if (position_ == text_.size()) fail_here("the string does not end");
    return text_[position_++];
  };
  std::string text;
  for (char letter = next(); letter != quote; letter = next()) {
    if (letter == '\\') {
      constexpr std::string_view escapes = "abfnrtv";
      letter = next();
      if (letter >= '0' && letter <= '3') {
        int code = letter - '0';
        for (int digit = 1; digit < 3; ++digit) code = code * 8 + (next() - '0');
        letter = static_cast<char>(code);
      } else if (const size_t index = escapes.find(letter); index != escapes.npos) {
        letter = "\a\b\f\n\r\t\v"[index];
      }
    }
    text += letter;
  }
  return text;
}

Value Scanner::literal() {
  if (accept("None")) return {};
  if (accept("True")) return true;
  if (accept("False")) return false;
  if (peek("'") || peek("\"")) return string();
  const bool is_list = accept("[");
  if (!is_list && !accept("(")) return number();
  std::vector<Value> items;
  items_until(is_list ? "]" : ")", [&] { items.push_back(literal()); });
  return is_list ? Value::list(std::move(items)) : Value::tuple(std::move(items));
}

TypePtr Scanner::named_type(std::string_view name) {
  static const std::unordered_map<std::string_view, TypePtr> simple = {
      {"Any", Type::any()},        {"NoneType", Type::none()},
      {"None", Type::none()},      {"bool", Type::boolean()},
      {"int", Type::integer()},    {"SymInt", Type::integer()},
      {"Layout", Type::integer()}, {"ScalarType", Type::integer()},
      {"float", Type::floating()}, {"MemoryFormat", Type::integer()},
      {"Scalar", Type::number()},  {"str", Type::string()},
      {"Device", Type::device()},  {"Generator", Type::any()},
      {"Tensor", Type::tensor()},
  };
  if (const auto found = simple.find(name); found != simple.end()) return found->second;
  if (name.starts_with("__torch__")) return Type::object(std::string(name), {}, {});
  if (name.starts_with('t')) return Type::variable(std::string(name));
  if (name != "Dict" && name != "Union") fail_here(fmt::format("unknown type '{}'", name));

  std::vector<TypePtr> elements;
  expect("(");
  items_until(")", [&] { elements.push_back(type()); });
  if (elements.size() < 2 || (name == "Dict" && elements.size() > 2)) {
    fail_here(fmt::format("the wrong number of types for {}", name));
  }
  return name == "Dict" ? Type::dict(elements[0], elements[1]) : Type::one_of(elements);
}

TypePtr Scanner::type() {
  if (custom_type) {
    if (TypePtr custom = custom_type()) return type_suffixes(std::move(custom));
  }
  if (!accept("(")) return type_suffixes(named_type(word(".")));
  std::vector<TypePtr> elements;
  items_until(")", [&] { elements.push_back(type()); });
  return type_suffixes(Type::tuple(std::move(elements)));
}

TypePtr Scanner::type_suffixes(TypePtr type) {
  const Nesting nesting(*this);
  if (accept("[]")) return type_suffixes(Type::list(std::move(type)));
  return accept("?") ? type_suffixes(Type::optional(std::move(type))) : type;
}

void Scanner::fail_here(std::string_view message) {
  const std::string_view before = text_.substr(0, offset());
  const size_t line_start = before.rfind('\n') + 1;
  const std::string_view line = text_.substr(line_start, text_.find('\n', line_start) - line_start);
  fail("{}:{}:{}: {}\n    {}", source_name_, std::ranges::count(before, '\n') + 1,
       before.size() - line_start + 1, message, line.substr(0, 200));
}

}  // namespace relight
