#pragma once

#include <array>
#include <set>
#include <unordered_map>
#include <vector>

#include "compiler/analysis/points_to.h"

namespace relight {

/// An index of the nodes that write each location, in program order, with counts of what else is
/// done to it. It knows nothing of variables. Every operation takes logarithmic time in the graph's
/// size, except that a location's first escape and its last cost as much as it has writers.
class WriteIndex {
 public:
  /// Replaces what was recorded for the node, which must still be in its block.
  void record(const Node* node, MemoryEffects effects);
  const MemoryEffects& effects(const Node* node) const;
  /// Counts that the locations meet this fate once more, or with a `sign` of -1 once less.
  void count(Fate fate, const MemoryLocations& locations, int sign);

  bool has_writers(MemoryLocation location) const;
  /// Whether a writer stands after `first` and before `last`.
  bool has_writer_between(MemoryLocation location, const Node* first, const Node* last) const;
  bool is_reshaped(MemoryLocation location) const;
  /// A wildcard always counts as escaped.
  bool escapes(MemoryLocation location) const;
  bool is_exposed(MemoryLocation location) const;

  size_t recorded_count() const { return effects_.size(); }

 private:
  /// A node stands once for each location through which it writes.
  struct Writers {
    void change(const Node* node, int by);

    std::multiset<const Node*, ProgramOrder> nodes;
    int reshapes = 0;
  };

  struct Entry {
    Writers writers;
    int escapes = 0;
    int exposures = 0;
  };

  void apply(const Node* node, const MemoryEffects& effects, int sign);
  Writers& escaped_writers(MemoryLocation location);
  const Entry& entry(MemoryLocation location) const;
  /// The writers of the location, and of all that it may overlap.
  std::array<const Writers*, 2> writers(MemoryLocation location) const;

  std::unordered_map<const Node*, MemoryEffects> effects_;
  /// Whether each node, by id, has effects. Most have none, and this spares them the lookup.
  std::vector<bool> has_effects_;
  std::unordered_map<uint32_t, Entry> entries_;
  /// The writers of escaped locations, which a wildcard may stand for.
  std::array<Writers, memory_kind_count> escaped_writers_;
};

}  // namespace relight
