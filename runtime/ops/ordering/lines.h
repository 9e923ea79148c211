#pragma once

// Finds positions in each line of a tensor along one dimension. The contiguous `result` has the
// tensor's sizes, but for that dimension. Equal elements keep their order.

#include <cstdint>
#include <functional>
#include <span>

#include "runtime/tensor.h"

namespace relight {

/// An element's `sort_key` and its position. As a 128-bit integer, it is in the same order.
struct alignas(16) Entry {
  int64_t position;
  int64_t key;

  bool operator<(const Entry& other) const {
    return key != other.key ? key < other.key : position < other.position;
  }
};
using Entries = std::span<Entry>;

void sort_entries(Entries entries);

/// `choose` moves the entries that it wants to the front of a line.
void choose_positions(const Tensor& result, const Tensor& self, int64_t dim,
                      const std::function<void(Entries)>& choose);

/// Gives the positions of as many elements as `result` has room for, in their sorted order.
void find_first_positions(const Tensor& result, const Tensor& self, int64_t dim, bool descending);

}  // namespace relight
