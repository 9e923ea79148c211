#pragma once

#include <cstdint>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/kernel/kernel.h"
#include "compiler/target/target.h"

namespace relight {

/// What goes into one slot of a launch. An address is that of the element `value` past the first
/// of the tensor or buffer with the number `index`.
struct SlotSource {
  enum class Kind : uint8_t {
    input_address,     ///< An address in one of the group's inputs.
    output_address,    ///< An address in one of the group's outputs.
    scratch_address,   ///< An address in a scratch buffer.
    strip_address,     ///< An address in a buffer of the strip.
    constant_address,  ///< An address in one of the plan's constants.
    input_number,      ///< The group's input `index` itself.
    integer,           ///< The integer `value` itself.
    fault_address,     ///< An address in the call's record of a bad index.
    fault_site,        ///< The number under which the host knows this check of indices.
  };

  Kind kind;
  uint32_t index = 0;
  SymInt value;
};

struct Launch {
  Kernel kernel;
  std::vector<SlotSource> slots;
  /// The outermost axis's extent or, with tiles, the number of tasks.
  SymInt outer_extent;
  /// The formula's steps that run for each index of the outermost axis. It is 0 only if there are
  /// no points.
  SymInt work;
};

/// Elements of one of a group's inputs. The offset counts from the input's first element.
struct Footprint {
  uint32_t input;
  SymLayout layout;
};

/// How a chain's launches take turns, so that what they hand on stays in the cache. They run once
/// for each *strip*: one index of each of the `extents`, and a range of `rows`.
struct Strips {
  /// The first launch that runs for each strip. The earlier ones run once, beforehand.
  size_t first_launch = 0;
  SymSizes extents;
  SymInt rows;
  /// The number of rows in each strip but the last.
  SymInt most_rows;
  /// The launches' symbols for the indices, the first row and the number of rows start here.
  uint32_t first_symbol = 0;
  /// The dtype and the row length of each buffer. A thread has buffers of its own.
  std::vector<std::pair<DType, SymInt>> row_lengths;
};

/// How to compute a fusion group: allocate the outputs and the scratch, then launch in order.
struct GroupPlan {
  /// The values from outside the group that its kernels read or write.
  std::vector<Var*> inputs;
  std::vector<SymLayout> outputs;
  std::vector<SymLayout> scratch;
  /// Weights, packed in the order in which a kernel reads them.
  std::vector<Tensor> constants;
  std::vector<Launch> launches;
  std::optional<Strips> strips;

  /// The inputs that the kernels write in place, and whose constancy they so end.
  std::vector<uint32_t> written;
  /// Pairs of footprints that must share no byte, and footprints whose own elements must not
  /// overlap. If any do, the kernels would be wrong, so the group's nodes are run one by one
  /// instead.
  std::vector<std::pair<Footprint, Footprint>> disjoint;
  std::vector<Footprint> distinct;

  /// Only the plan of an index check has this: what to say of a bad index, or else an empty string.
  std::optional<std::string> complaint;

  bool is_always_launched() const { return disjoint.empty() && distinct.empty(); }
};

/// Lowers a fusion group to kernels.
GroupPlan plan_group(const Node* group, const Target& target);

}  // namespace relight
