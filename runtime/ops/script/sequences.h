#pragma once

// Python's rules for positions in lists, tuples and strings.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/shape/dims.h"

namespace relight {

/// Turns an index that may count from the end into a position, or fails.
inline size_t position_in(std::string_view kind, int64_t index, int64_t length) {
  check(-length <= index && index < length, "{} index out of range", kind);
  return index < 0 ? index + length : index;
}

/// Turns a bound that may count from the end into a position between `least` and `most`.
inline int64_t clamped_position(int64_t bound, int64_t length, int64_t least, int64_t most) {
  return std::clamp(bound < 0 ? bound + length : bound, least, most);
}

/// `items[start:end:step]`.
template <class Sequence>
Sequence sliced(const Sequence& items, std::optional<int64_t> start, std::optional<int64_t> end,
                int64_t step) {
  const int64_t length = std::ssize(items);
  const int64_t least = step < 0 ? -1 : 0;
  const int64_t most = length + least;
  const int64_t first = start      ? clamped_position(*start, length, least, most)
                        : step < 0 ? most
                                   : least;
  const int64_t last = end ? clamped_position(*end, length, least, most) : step < 0 ? least : most;
  const int64_t count = range_length(first, last, step);
  Sequence result;
  result.reserve(count);
  for (int64_t index = 0; index < count; ++index) result.push_back(items[first + index * step]);
  return result;
}

/// Refuses a length that only exhausts memory.
inline size_t checked_length(int64_t length) {
  constexpr int64_t longest = int64_t{1} << 28;
  check(length <= longest, "a sequence of {} items is too long", length);
  return std::max<int64_t>(length, 0);
}

/// `items * count`.
template <class Sequence>
Sequence repeated(const Sequence& items, int64_t count) {
  const size_t length =
      checked_length(checked_mul<int64_t>(std::ssize(items), std::max<int64_t>(count, 0)));
  Sequence result;
  result.reserve(length);
  while (result.size() < length) result.insert(result.end(), items.begin(), items.end());
  return result;
}

}  // namespace relight
