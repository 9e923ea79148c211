#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace relight {

struct Source {
  std::string name;
  std::string text;
};

/// Where a node came from, and the calls through which it was inlined.
struct Location {
  std::shared_ptr<const Source> source;
  uint32_t offset = 0;
  std::shared_ptr<const Location> caller;

  /// The position as `name:line:column`.
  std::string position() const;
  /// The position and the line's text, then those of each caller.
  std::string traceback() const;
};

using LocationPtr = std::shared_ptr<const Location>;

/// The text that follows the message of an error at the location, which is empty for null.
std::string traceback_suffix(const LocationPtr& location);

}  // namespace relight
