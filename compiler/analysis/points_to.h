#pragma once

// The locations that a variable may refer to, and what one node does to them. These rules are
// local. `AliasDb` applies them to a whole graph and keeps the result current.

#include <cstdint>
#include <span>

#include <boost/container/flat_set.hpp>

#include "compiler/ir/graph.h"

namespace relight {

/// The kinds of mutable memory. Two locations of different kinds never overlap.
enum class MemoryKind : uint8_t { tensor, list, dict, object };
inline constexpr uint32_t memory_kind_count = 4;

/// All that one variable allocates, or for each kind a wildcard: whatever existed before the call
/// or has escaped since.
class MemoryLocation {
 public:
  static MemoryLocation wildcard(MemoryKind kind) { return {nullptr, kind}; }
  static MemoryLocation allocated_by(const Var* var, MemoryKind kind) { return {var, kind}; }

  /// The variable that allocates the location, or null for a wildcard.
  const Var* origin() const { return origin_; }
  MemoryKind kind() const { return kind_; }
  uint32_t id() const {
    return origin_ == nullptr ? static_cast<uint32_t>(kind_) : memory_kind_count + origin_->id();
  }

  bool operator==(const MemoryLocation&) const = default;
  bool operator<(const MemoryLocation& other) const { return id() < other.id(); }

 private:
  MemoryLocation(const Var* origin, MemoryKind kind) : origin_(origin), kind_(kind) {}

  const Var* origin_;
  MemoryKind kind_;
};

/// A container's set includes those of the items that it was made with. Items added later escape.
using MemoryLocations =
    boost::container::flat_set<MemoryLocation, std::less<>, SmallVector<MemoryLocation, 2>>;

/// The locations of each of a graph's variables, by id.
using PointsTo = std::span<const MemoryLocations>;

/// What an output refers to, given the node's inputs and the results of its blocks. A loop's
/// parameters count as its outputs do.
MemoryLocations locations_of_output(const Var* output, PointsTo points_to);

/// The locations of the value itself, without those of what it holds.
MemoryLocations own_locations(const Var* var, PointsTo points_to);

/// All that reading the value may depend on.
MemoryLocations read_locations(const Var* var, PointsTo points_to);

/// A *holder* only keeps its operands: for an exit, for the caller, or in a large container. It may
/// have as many as the graph has nodes, so it has no `MemoryEffects`, but a fate for each operand.
/// What it gives does not depend on them.
bool is_holder(const Node* node);

enum class Fate : uint8_t {
  kept,
  escapes,
  /// The baseline may write it or let it escape after an exit.
  exposed,
};

Fate fate_of(const Node* holder, size_t index);

/// What one node does to memory, apart from the nodes in its blocks.
struct MemoryEffects {
  MemoryLocations writes;
  /// Tensors among `writes` whose sizes or strides may change.
  MemoryLocations reshapes;
  MemoryLocations escapes;

  bool operator==(const MemoryEffects&) const = default;
};

MemoryEffects memory_effects(const Node* node, PointsTo points_to);

}  // namespace relight
