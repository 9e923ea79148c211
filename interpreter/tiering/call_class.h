#pragma once

// Sorting calls by what changes their code. Keys are hashes, and two classes that share one only
// share a version, whose guards keep both right.

#include <cstdint>
#include <span>
#include <string>

#include "compiler/ir/graph.h"

namespace relight {

using ClassKey = uint64_t;

/// A key that depends on all that went into `key`, and on `feature`.
constexpr ClassKey with_feature(ClassKey key, uint64_t feature) {
  const uint64_t product = (key ^ feature) * 0x9e3779b97f4a7c15 + 1;
  return product ^ product >> 29;
}

/// The differences between calls that count. Dtypes, ranks and the orders of strides always do.
struct Distinctions {
  /// Whether flags, the lengths of lists, and which sizes are 0 or 1 count. Without these, a class
  /// is a *family*.
  bool details;
  /// Whether the items of lists and dicts count. A loop that fills one would have a new class in
  /// each iteration.
  bool containers;
  /// A bit for each of the first arguments that does not count at all.
  uint64_t ignored = 0;

  bool counts(size_t argument) const { return argument >= 64 || (ignored >> argument & 1) == 0; }
};

ClassKey classify(std::span<const Value> arguments, Distinctions distinctions);

/// The class in words, such as `x: float32[*,1], causal: True`. A `*` is a size of 2 or more, and a
/// `?` any size.
std::string describe_class(const Graph& graph, std::span<const Value> arguments,
                           Distinctions distinctions);

/// What a person calls the graph's parameter.
std::string parameter_name(const Graph& graph, size_t index);

}  // namespace relight
