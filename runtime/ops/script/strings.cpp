// Strings. As in TorchScript they are bytes, and only ASCII has cases and classes.

#include <algorithm>
#include <charconv>
#include <functional>

#include "runtime/operator/define.h"
#include "runtime/ops/script/families.h"
#include "runtime/ops/script/sequences.h"

namespace relight {
namespace {

using Text = const std::string&;
using Texts = std::vector<std::string>;

constexpr size_t nowhere = std::string::npos;
constexpr std::string_view blanks = " \t\n\r\f\v";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_letter(char c) { return is_lower(c) || is_upper(c); }
bool is_letter_or_digit(char c) { return is_letter(c) || is_digit(c); }
bool is_blank(char c) { return blanks.find(c) != nowhere; }
char to_upper(char c) { return is_lower(c) ? static_cast<char>(c - 'a' + 'A') : c; }
char to_lower(char c) { return is_upper(c) ? static_cast<char>(c - 'A' + 'a') : c; }

std::string mapped(std::string text, char (*map)(char)) {
  std::ranges::transform(text, text.begin(), map);
  return text;
}

char swap_case(char c) { return is_lower(c) ? to_upper(c) : to_lower(c); }

std::string titled(std::string text) {
  for (bool is_in_word = false; char& c : text) {
    c = is_in_word ? to_lower(c) : to_upper(c);
    is_in_word = is_letter(c);
  }
  return text;
}

template <class Compare>
void define_comparison(Registry& registry, std::string_view name, Compare compare) {
  registry.add(opaque(
      fmt::format("aten::{}.str(str a, str b) -> bool", name),
      [=](Text a, Text b) { return compare(a, b); }, never_fails));
}

void define_operators(Registry& registry) {
  define_comparison(registry, "eq", std::equal_to());
  define_comparison(registry, "ne", std::not_equal_to());
  define_comparison(registry, "lt", std::less());
  define_comparison(registry, "le", std::less_equal());
  define_comparison(registry, "gt", std::greater());
  define_comparison(registry, "ge", std::greater_equal());
  registry.add(opaque(
      "aten::len.str(str s) -> int", [](Text text) { return int64_t{std::ssize(text)}; },
      never_fails));
  registry.add(opaque(
      "aten::add.str(str a, str b) -> str", [](Text a, Text b) { return a + b; }, never_fails));
  registry.add(opaque(
      "aten::__contains__.str(str self, str part) -> bool",
      [](Text text, Text part) { return text.find(part) != nowhere; }, never_fails));
  registry.add(
      opaque("aten::__getitem__.str(str s, int index) -> str", [](Text text, int64_t index) {
        return text.substr(position_in("string", index, std::ssize(text)), 1);
      }));
  registry.add(
      composite("prim::StringIndex(str string, int index) -> str", "return string[index]"));
  registry.add(
      opaque("aten::slice.str(str string, int? start=None, int? end=None, int step=1) -> str",
             [](Text text, std::optional<int64_t> start, std::optional<int64_t> end, int64_t step) {
               return sliced(text, start, end, step);
             }));
  registry.add(opaque(
      "aten::list(str t) -> str[]",
      [](Text text) {
        Texts letters;
        for (const char letter : text) letters.emplace_back(1, letter);
        return letters;
      },
      never_fails));
}

void define_cases_and_classes(Registry& registry) {
  registry.add(opaque(
      "aten::upper(str self) -> str", [](Text text) { return mapped(text, to_upper); },
      never_fails));
  registry.add(opaque(
      "aten::lower(str self) -> str", [](Text text) { return mapped(text, to_lower); },
      never_fails));
  registry.add(
      composite("aten::capitalize(str self) -> str", "return self[:1].upper() + self[1:].lower()"));
  registry.add(composite("aten::islower(str self) -> bool",
                         "return self == self.lower() and self != self.upper()"));
  registry.add(composite("aten::isupper(str self) -> bool",
                         "return self == self.upper() and self != self.lower()"));
  registry.add(opaque(
      "aten::swapcase(str self) -> str", [](Text text) { return mapped(text, swap_case); },
      never_fails));
  registry.add(
      opaque("aten::title(str self) -> str", [](Text text) { return titled(text); }, never_fails));
  registry.add(composite("aten::istitle(str self) -> bool",
                         "return self == self.title() and self != self.lower()"));
  // TorchScript allows no underscore.
  registry.add(composite("aten::isidentifier(str self) -> bool",
                         "return self.isalnum() and not self[0].isdigit()"));
  registry.add(opaque(
      "aten::isprintable(str self) -> bool",
      [](Text text) {
        return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
      },
      never_fails));
  const std::pair<std::string_view, bool (*)(char)> classes[] = {
      {"isdigit", is_digit},  {"isdecimal", is_digit},         {"isnumeric", is_digit},
      {"isalpha", is_letter}, {"isalnum", is_letter_or_digit}, {"isspace", is_blank}};
  for (const auto& [name, belongs] : classes) {
    registry.add(opaque(
        fmt::format("aten::{}(str self) -> bool", name),
        [belongs](Text text) { return !text.empty() && std::ranges::all_of(text, belongs); },
        never_fails));
  }
}

/// The part of a string that a search covers.
struct Region {
  /// In TorchScript an `end` of -1 is the string's very end.
  Region(std::string_view whole, int64_t start, int64_t end) {
    const int64_t length = std::ssize(whole);
    offset = clamped_position(start, length, 0, length);
    text = whole.substr(offset, clamped_position(end, length + 1, offset, length) - offset);
  }

  int64_t position(size_t found) const {
    return found == nowhere ? -1 : offset + static_cast<int64_t>(found);
  }

  int64_t offset;
  std::string_view text;
};

int64_t occurrences(const Region& region, Text part) {
  const size_t step = std::max<size_t>(part.size(), 1);
  int64_t count = 0;
  for (size_t at = region.text.find(part); at != nowhere; at = region.text.find(part, at + step))
    ++count;
  return count;
}

int64_t present(int64_t position) {
  check(position >= 0, "ValueError: substring not found");
  return position;
}

void define_searching(Registry& registry) {
  const auto add = [&](std::string_view name, std::string_view result, auto search) {
    registry.add(opaque(
        fmt::format("aten::{}(str self, str substr, int start=0, int end=-1) -> {}", name, result),
        [search](Text text, Text part, int64_t start, int64_t end) {
          return search(Region(text, start, end), part);
        }));
  };
  constexpr auto first = [](const Region& in, Text part) {
    return in.position(in.text.find(part));
  };
  constexpr auto last = [](const Region& in, Text part) {
    return in.position(in.text.rfind(part));
  };
  add("find", "int", first);
  add("rfind", "int", last);
  add("index.str", "int",
      [first](const Region& in, Text part) { return present(first(in, part)); });
  add("rindex", "int", [last](const Region& in, Text part) { return present(last(in, part)); });
  add("count", "int", occurrences);
  add("startswith", "bool", [](const Region& in, Text part) { return in.text.starts_with(part); });
  add("endswith", "bool", [](const Region& in, Text part) { return in.text.ends_with(part); });
}

std::string_view without_leading(std::string_view text, std::string_view unwanted) {
  return text.substr(std::min(text.find_first_not_of(unwanted), text.size()));
}

std::string_view without_trailing(std::string_view text, std::string_view unwanted) {
  return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

std::string_view stripped(std::string_view text, std::string_view unwanted) {
  return without_leading(without_trailing(text, unwanted), unwanted);
}

std::string filling(Text text, int64_t width, Text fill) {
  check(fill.size() == 1, "the fill character must be exactly one character long");
  return repeated(fill, std::max<int64_t>(width, 0) - std::ssize(text));
}

/// TorchScript counts columns from the last tab, even across lines.
std::string with_tabs_expanded(Text text, int64_t tab_size) {
  std::string result;
  for (const char c : text) {
    if (c != '\t') {
      result.push_back(c);
    } else if (tab_size > 0) {
      const int64_t stops = std::ssize(result) / tab_size + 1;
      result.resize(checked_length(checked_mul(stops, tab_size)), ' ');
    }
  }
  return result;
}

void define_margins(Registry& registry) {
  for (const auto& [name, strip] : {std::pair{"strip", &stripped},
                                    {"lstrip", &without_leading},
                                    {"rstrip", &without_trailing}}) {
    registry.add(opaque(
        fmt::format(R"(aten::{}(str self, str chars=" \n\t\f\v") -> str)", name),
        [strip](Text text, Text unwanted) { return std::string(strip(text, unwanted)); },
        never_fails));
  }
  registry.add(opaque(
      R"(aten::ljust(str self, int width, str fillchar=" ") -> str)",
      [](Text text, int64_t width, Text fill) { return text + filling(text, width, fill); }));
  registry.add(opaque(
      R"(aten::rjust(str self, int width, str fillchar=" ") -> str)",
      [](Text text, int64_t width, Text fill) { return filling(text, width, fill) + text; }));
  registry.add(
      composite("aten::zfill(str self, int width) -> str", R"(return self.rjust(width, "0"))"));
  registry.add(composite(R"(aten::center(str self, int width, str fillchar=" ") -> str)", R"(
      before = (width - len(self) + width % 2) // 2
      return self.rjust(len(self) + before, fillchar).ljust(width, fillchar)
  )"));
  registry.add(opaque("aten::expandtabs(str self, int tabsize=8) -> str",
                      [](Text text, int64_t size) { return with_tabs_expanded(text, size); }));
}

/// A negative `most` allows any number of cuts.
Texts split_at(std::string_view text, std::string_view separator, int64_t most) {
  check(!separator.empty(), "ValueError: empty separator");
  Texts parts;
  for (size_t at = 0; std::ssize(parts) != most && (at = text.find(separator)) != nowhere;) {
    parts.emplace_back(text.substr(0, at));
    text.remove_prefix(at + separator.size());
  }
  parts.emplace_back(text);
  return parts;
}

Texts split_at_blanks(std::string_view text, int64_t most) {
  Texts words;
  while (!(text = without_leading(text, blanks)).empty()) {
    words.emplace_back(
        text.substr(0, std::ssize(words) == most ? nowhere : text.find_first_of(blanks)));
    text.remove_prefix(words.back().size());
  }
  return words;
}

/// In TorchScript each character that ends a line counts alone, and is kept as an item of its own.
Texts split_lines(std::string_view text, bool keeps_ends) {
  Texts lines;
  for (size_t at = 0; (at = text.find_first_of("\n\r\v\f\x1c\x1d\x1e")) != nowhere;) {
    lines.emplace_back(text.substr(0, at));
    if (keeps_ends) lines.emplace_back(1, text[at]);
    text.remove_prefix(at + 1);
  }
  if (!text.empty()) lines.emplace_back(text);
  return lines;
}

std::string joined(Text separator, const Texts& parts) {
  std::string text;
  for (size_t index = 0; index < parts.size(); ++index)
    text.append(index == 0 ? "" : separator).append(parts[index]);
  return text;
}

void define_splitting_and_joining(Registry& registry) {
  registry.add(opaque("aten::split.str(str self, str? separator=None, int max=-1) -> str[]",
                      [](Text text, const std::optional<std::string>& separator, int64_t most) {
                        return separator ? split_at(text, *separator, most)
                                         : split_at_blanks(text, most);
                      }));
  registry.add(opaque(
      "aten::join(str self, str[] values) -> str",
      [](Text separator, const Texts& parts) { return joined(separator, parts); }, never_fails));
  registry.add(composite("aten::replace(str self, str old, str new, int max=-1) -> str",
                         "return new.join(self.split(old, max))"));
  registry.add(composite("aten::partition(str self, str separator) -> (str, str, str)", R"(
      parts = self.split(separator, 1)
      return (parts[0], separator, parts[1]) if len(parts) == 2 else (self, "", "")
  )"));
  registry.add(
      composite(R"(aten::rsplit(str self, str separator=" ", int max=-1) -> str[])",
                "return [part[::-1] for part in self[::-1].split(separator[::-1], max)][::-1]"));
  registry.add(composite("aten::rpartition(str self, str separator) -> (str, str, str)", R"(
      parts = self.rsplit(separator, 1)
      return (parts[0], separator, parts[1]) if len(parts) == 2 else ("", "", self)
  )"));
  registry.add(opaque(
      "aten::splitlines(str self, bool keepends=False) -> str[]",
      [](Text text, bool keeps_ends) { return split_lines(text, keeps_ends); }, never_fails));
}

template <class Number>
Number parsed(Text text, std::string_view type) {
  std::string_view digits = stripped(text, blanks);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  const char* last = digits.data() + digits.size();
  Number number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  check(error == std::errc() && end == last, "could not convert string to {}: '{}'", type, text);
  return number;
}

void define_number_texts(Registry& registry) {
  registry.add(opaque("aten::Int.str(str a) -> int",
                      [](Text text) { return parsed<int64_t>(text, "int"); }));
  registry.add(opaque("aten::Float.str(str a) -> float",
                      [](Text text) { return parsed<double>(text, "float"); }));
  registry.add(opaque("aten::ord(str string) -> int", [](Text text) {
    check(text.size() == 1, "ord() expected a character, but got a string of length {}",
          text.size());
    return int64_t{static_cast<unsigned char>(text[0])};
  }));
  registry.add(opaque("aten::chr(int i) -> str", [](int64_t code) {
    check(code >= 0 && code < 256, "chr() takes a byte, but got {}", code);
    return std::string(1, static_cast<char>(code));
  }));
  registry.add(opaque(
      "aten::hex(int i) -> str", [](int64_t number) { return fmt::format("{:#x}", number); },
      never_fails));
  registry.add(opaque(
      "aten::oct(int i) -> str",
      [](int64_t number) {
        std::string text = fmt::format("{:o}", number);
        return text.insert(number < 0 ? 1 : 0, "0o");
      },
      never_fails));
  registry.add(opaque(
      "aten::bin(int i) -> str", [](int64_t number) { return fmt::format("{:#b}", number); },
      never_fails));
}

}  // namespace

void define_strings(Registry& registry) {
  define_operators(registry);
  define_cases_and_classes(registry);
  define_searching(registry);
  define_margins(registry);
  define_splitting_and_joining(registry);
  define_number_texts(registry);
}

}  // namespace relight
