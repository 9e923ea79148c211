#pragma once

#include <initializer_list>
#include <string>
#include <utility>

#include "runtime/value.h"

namespace relight {

/// A dict with these keys, in this order.
Value record(std::initializer_list<std::pair<const char*, Value>> fields);

/// Prints `None`, numbers, strings, lists and records as one line of JSON.
std::string to_json(const Value& value);

/// Replaces whatever is not UTF-8 with U+FFFD. TorchScript slices strings by the byte.
std::string valid_utf8(const std::string& text);

}  // namespace relight
