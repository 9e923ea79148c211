#include "runtime/operator/composite.h"

#include <algorithm>

namespace relight {
namespace {

/// Drops blank lines, and takes the first line's indentation off every line.
std::string dedented(std::string_view text) {
  std::string result;
  size_t margin = std::string_view::npos;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const size_t indentation = line.find_first_not_of(' ');
    if (indentation == std::string_view::npos) continue;
    margin = std::min(margin, indentation);
    result.append(line.substr(margin)).push_back('\n');
  }
  return result;
}

}  // namespace

std::string_view Composite::name() const {
  return std::string_view(schema).substr(0, schema.find_first_of(".("));
}

Operator Composite::parse() const {
  return {.schema = Schema::parse(schema), .form = Form::composite, .body = dedented(body)};
}

Composite composite(std::string_view schema, std::string_view body) {
  return {std::string(schema), std::string(body)};
}

}  // namespace relight
