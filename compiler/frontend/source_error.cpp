#include "compiler/frontend/source_error.h"

#include <algorithm>

namespace relight::frontend {

void fail_at(const Location& location, std::string_view message) {
  const std::string_view text = location.source->text;
  const size_t offset = std::min<size_t>(location.offset, text.size());
  std::string_view line = text.substr(text.substr(0, offset).rfind('\n') + 1);
  line = line.substr(0, line.find_first_of("\r\n"));
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  constexpr size_t longest_shown = 200;
  fail("{}: {}\n    {}", location.position(), message, line.substr(0, longest_shown));
}

}  // namespace relight::frontend
