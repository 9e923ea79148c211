#pragma once

// The order in which a kernel does its work, for any target.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/llvm/placement.h"

namespace relight {

struct Action {
  enum class Kind : uint8_t {
    compute,     ///< The step `index`.
    save,        ///< That step, in its buffer, for a later pass.
    restore,     ///< That step, from its buffer.
    accumulate,  ///< The term of the reduction `index`.
    store,       ///< The output `index`.
    run_pass,    ///< The pass `index`.
  };

  Kind kind;
  uint32_t index;

  bool operator==(const Action&) const = default;
};

/// Element N holds what runs inside the first N loops of a nest, before the next of them.
using NestedActions = std::vector<std::vector<Action>>;

/// How vectors cover an extent: `lanes` points at a time, and then the rest.
struct VectorCover {
  int64_t lanes;
  /// For the rest of an extent in a slot. That of a constant one is a single narrower vector.
  int64_t masked_lanes;
  /// Whether it pays to do without the mask while such vectors are full.
  bool are_masks_slow;
};

/// How a pass covers its loop's last extent. The default is one point at a time.
struct Traversal {
  /// For vectors along the extent.
  std::optional<VectorCover> cover;
  /// Without such vectors: the copies of the body, and the sets of totals that they take turns on.
  int64_t copies = 1;
  int64_t sets = 1;
};

/// One run through a loop.
struct LoopPass {
  uint32_t loop;
  /// How many axes enclose it.
  size_t depth;
  std::vector<uint32_t> reductions;
  NestedActions levels;
  /// Left for the back end to choose.
  Traversal traversal;
};

struct ActionOrder {
  /// For the nest of the axes.
  NestedActions depths;
  std::vector<LoopPass> passes;
  /// For each step that is saved.
  std::map<uint32_t, int64_t> buffer_bytes;
};

/// The room on the stack for values that a later pass would otherwise compute again.
struct BufferBudget {
  int64_t bytes = 0;
  /// How many elements a step has that varies along the last axis.
  int64_t lanes = 1;
};

/// Each pass takes all the reductions of its loop and depth that are ready, and the last pass of a
/// loop has its stores. A step is computed no sooner than it is needed, which keeps few registers
/// live, but a point's loads come before its stores. What no output needs is left out.
ActionOrder order_actions(const Kernel& kernel, std::span<const Placement> placements,
                          BufferBudget budget);

}  // namespace relight
