#include "compiler/frontend/export/script.h"

#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "runtime/support/error.h"

namespace relight::exported {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_word_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || is_digit(letter) ||
         letter == '_';
}

}  // namespace

Script::Script() {
  // What the script itself refers to, and so a variable must not hide.
  for (const char* name : {"_",   "abs", "annotate",   "bool",  "complex", "float", "getattr",
                           "inf", "int", "isinstance", "len",   "math",    "max",   "min",
                           "nan", "ops", "range",      "round", "self",    "str",   "torch"}) {
    names_.emplace(name, 0);
  }
}

Code Script::fresh_name(std::string_view wish) {
  std::string stem(wish);
  std::ranges::replace_if(stem, std::not_fn(is_word_letter), '_');
  if (!is_identifier(stem)) stem.insert(0, "_");
  const auto [entry, is_free] = names_.emplace(stem, 0);
  if (is_free) return stem;
  while (true) {
    Code name = fmt::format("{}_{}", stem, ++entry->second);
    if (names_.emplace(name, 0).second) return name;
  }
}

void Script::add_line(std::string text) {
  text.insert(0, 2 * depth_, ' ');
  lines_.push_back(std::move(text));
}

void Script::assign(std::span<const Code> names, std::span<const Code> values) {
  check(names.size() == values.size(), "a graph gives {} results where {} are expected",
        values.size(), names.size());
  if (!names.empty()) line("{} = {}", joined(names), joined(values));
}

void Script::require(std::string_view condition, std::string_view message) {
  block(fmt::format("if not ({})", condition), [&] { line("raise RuntimeError({})", message); });
}

std::string Script::text() const { return fmt::format("{}\n", fmt::join(lines_, "\n")); }

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text.front()) && std::ranges::all_of(text, is_word_letter);
}

Code string_code(std::string_view text) {
  Code code = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (letter == '"' || letter == '\\') code += '\\';
    code += byte < ' ' ? fmt::format("\\{:03o}", byte) : std::string(1, letter);
  }
  return code + '"';
}

Code key_code(std::string_view text) {
  Code code = string_code(text);
  if (code.find('\'') == Code::npos) code.front() = code.back() = '\'';
  return code;
}

Code float_code(double value) {
  const Code code = fmt::format("{}", value);
  const bool looks_like_int = code.find_first_not_of("-0123456789") == Code::npos;
  return looks_like_int ? code + ".0" : code;
}

Code joined(std::span<const Code> items) { return fmt::format("{}", fmt::join(items, ", ")); }

}  // namespace relight::exported
