#include "compiler/ir/source.h"

#include <algorithm>
#include <string_view>

#include <fmt/core.h>

namespace relight {
namespace {

std::string_view text_before(const Location& location) {
  return std::string_view(location.source->text).substr(0, location.offset);
}

size_t line_start(const Location& location) { return text_before(location).rfind('\n') + 1; }

std::string_view trimmed_line(const Location& location) {
  std::string_view line = std::string_view(location.source->text).substr(line_start(location));
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  return line.substr(0, line.find_first_of("\r\n"));
}

}  // namespace

std::string Location::position() const {
  const std::string_view before = text_before(*this);
  return fmt::format("{}:{}:{}", source->name, std::ranges::count(before, '\n') + 1,
                     before.size() - line_start(*this) + 1);
}

std::string Location::traceback() const {
  const std::string own = fmt::format("  at {}: {}", position(), trimmed_line(*this));
  return caller ? own + "\n" + caller->traceback() : own;
}

std::string traceback_suffix(const LocationPtr& location) {
  return location ? "\n" + location->traceback() : "";
}

}  // namespace relight
