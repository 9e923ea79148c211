#pragma once

#include <cstddef>
#include <span>

#include <boost/container/small_vector.hpp>

namespace relight {

template <class T, size_t inline_capacity = 5>
using SmallVector = boost::container::small_vector<T, inline_capacity>;

/// Boost's iterators do not declare themselves contiguous, so `std::span` needs this help.
template <class T, size_t inline_capacity>
std::span<const T> as_span(const SmallVector<T, inline_capacity>& items) {
  return {items.data(), items.size()};
}

}  // namespace relight
