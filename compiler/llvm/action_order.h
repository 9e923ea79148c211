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
    compute,     ///< Computes the step `index`.
    save,        ///< Puts the step `index` in its buffer, for a later pass.
    restore,     ///< Reads the step `index` from its buffer.
    accumulate,  ///< Adds its term to the reduction `index`.
    store,       ///< Stores the output `index`.
    run_pass,    ///< Runs the pass `index`.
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
  /// The width of the masked vectors that cover the rest of an extent in a slot. The rest of a
  /// constant extent is a single narrower vector.
  int64_t masked_lanes;
  /// Whether it pays to do without the mask while the masked vectors are full.
  bool are_masks_slow;
};

/// How a pass covers its loop's last extent. The default is one point at a time.
struct Traversal {
  /// The vectors along the extent, if it has any.
  std::optional<VectorCover> cover;
  /// The copies of the body in a pass without a `cover`, and the sets of totals that they take
  /// turns on.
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
  /// `order_actions` leaves this for the back end to choose.
  Traversal traversal;
};

struct ActionOrder {
  /// The actions at each depth of the axes.
  NestedActions depths;
  std::vector<LoopPass> passes;
  /// The size of the buffer of each step that is saved.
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
