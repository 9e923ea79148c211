#pragma once

#include <optional>
#include <set>

#include "interpreter/native/loop_source.h"
#include "interpreter/native/register_flow.h"

namespace relight {

/// What must be known of a whole loop before any of it can become a GPU's kernel.
struct GpuLoopSurvey {
  /// Gives nothing unless one block can run each of its usual instructions, and gains by that.
  static std::optional<GpuLoopSurvey> of(const LoopSource& loop, const Backend& backend);

  /// The position in `layouts`, which have no offset.
  size_t number_of(const SymLayout& layout) const;

  /// The registers that the loop sets or clears, and those that may hold a tensor in a room or a
  /// log.
  RegisterSet changing;
  RegisterSet roomed;
  /// The operands whose values a kernel may write.
  std::set<Operand> written;
  std::vector<SymLayout> layouts;
  std::set<size_t> room_layouts;
  /// The positions of the views of a room that become copies in rooms of their own.
  std::set<uint32_t> copied_views;
  bool has_seen_writes = false;
};

/// Whether it appends to a list.
bool is_append(const Instruction& instruction);

}  // namespace relight
