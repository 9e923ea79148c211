#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/core.h>

namespace relight::exported {

/// TorchScript source for an expression.
using Code = std::string;

/// TorchScript source in the making.
class Script {
 public:
  Script();

  /// An identifier like `wish` that nothing else has.
  Code fresh_name(std::string_view wish);

  template <class... Parts>
  void line(fmt::format_string<Parts...> format, Parts&&... parts) {
    add_line(fmt::format(format, std::forward<Parts>(parts)...));
  }

  /// Indents the lines that `write_body` adds under a header such as `if x`.
  template <class Write>
  void block(std::string_view header, const Write& write_body) {
    line("{}:", header);
    const size_t lines_before = lines_.size();
    ++depth_;
    write_body();
    if (lines_.size() == lines_before) line("pass");
    --depth_;
  }

  /// Assigns all at once, as Python does.
  void assign(std::span<const Code> names, std::span<const Code> values);
  /// Makes the call fail with the string that `message` gives, unless `condition` holds.
  void require(std::string_view condition, std::string_view message);

  std::string text() const;

 private:
  void add_line(std::string text);

  std::vector<std::string> lines_;
  /// Each name in use, with the last number that was tried as its suffix.
  std::map<std::string, int, std::less<>> names_;
  size_t depth_ = 0;
};

bool is_identifier(std::string_view text);

Code string_code(std::string_view text);
/// Quotes the text singly where that is plain, as Python prints a string.
Code key_code(std::string_view text);
Code float_code(double value);
/// Puts commas between the items, as in `a, b`.
Code joined(std::span<const Code> items);

}  // namespace relight::exported
