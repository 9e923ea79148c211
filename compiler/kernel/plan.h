#pragma once

#include <cstdint>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/kernel/kernel.h"

namespace relight {

/// What goes into one slot of a launch.
struct SlotSource {
  enum class Kind : uint8_t {
    input_address,   ///< Of the element `value` past the first of the group's input `index`.
    output_address,  ///< Likewise in an output.
    input_number,    ///< The group's input `index` itself.
    integer,         ///< `value`.
  };

  Kind kind;
  uint32_t index = 0;
  SymInt value;
};

struct Launch {
  Kernel kernel;
  std::vector<SlotSource> slots;
  SymInt outer_extent;
  /// The number of points for each index of the outermost axis.
  SymInt inner_points;
};

/// How to compute a fusion group: allocate the outputs, then make the launches in any order.
struct GroupPlan {
  /// The values from outside the group that its kernels read.
  std::vector<Var*> inputs;
  std::vector<SymLayout> outputs;
  std::vector<Launch> launches;
};

/// Lowers a fusion group to kernels. The plan holds for any device.
GroupPlan plan_group(const Node* group);

}  // namespace relight
