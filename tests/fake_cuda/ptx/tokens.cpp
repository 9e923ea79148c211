#include "tests/fake_cuda/ptx/tokens.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace fake_cuda {
namespace {

bool is_space(unsigned char c) { return std::isspace(c) != 0; }

bool is_word_part(unsigned char c) {
  return std::isalnum(c) != 0 || c == '_' || c == '$' || c == '%' || c == '.';
}

/// The length of `text` up to and including the first `end` from `start` on, or all of it.
size_t length_through(std::string_view text, std::string_view end, size_t start) {
  const size_t position = text.find(end, start);
  return position == std::string_view::npos ? text.size() : position + end.size();
}

size_t blank_length(std::string_view text) {
  if (text.starts_with("//")) return length_through(text, "\n", 2);
  if (text.starts_with("/*")) return length_through(text, "*/", 2);
  return std::ranges::find_if_not(text, is_space) - text.begin();
}

size_t token_length(std::string_view text) {
  if (text.empty()) return 0;
  if (text.starts_with('"')) return length_through(text, "\"", 1);
  return std::max<size_t>(std::ranges::find_if_not(text, is_word_part) - text.begin(), 1);
}

}  // namespace

void Tokens::skip(size_t length) {
  line_ += std::ranges::count(rest_.substr(0, length), '\n');
  rest_.remove_prefix(length);
}

void Tokens::advance() {
  previous_line_ = line_;
  while (const size_t length = blank_length(rest_)) skip(length);
  token_ = rest_.substr(0, token_length(rest_));
  skip(token_.size());
}

std::string_view Tokens::next() {
  const std::string_view token = token_;
  if (token.empty()) refuse("the text ends early");
  advance();
  return token;
}

bool Tokens::accept(std::string_view token) {
  if (token_ != token) return false;
  advance();
  return true;
}

void Tokens::expect(std::string_view token) {
  if (const std::string_view found = next(); found != token) {
    refuse("expected '{}' and found '{}'", token, found);
  }
}

bool Tokens::at_number() const {
  return token_ == "-" || (!token_.empty() && token_[0] >= '0' && token_[0] <= '9');
}

uint64_t Tokens::number() {
  const bool is_negative = accept("-");
  const std::string_view token = next();
  std::string_view digits = token;
  if (digits.ends_with('U')) digits.remove_suffix(1);
  int base = digits.starts_with('0') ? 8 : 10;
  if (base == 8 && digits.find_first_of("xXfFdD") == 1) {
    base = 16;
    digits.remove_prefix(2);
  }
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc() || end != digits.end()) refuse("unknown number '{}'", token);
  return is_negative ? -value : value;
}

}  // namespace fake_cuda
