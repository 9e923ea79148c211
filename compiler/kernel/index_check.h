// The kernel with which a GPU checks indices. It cannot fail, and so leaves a *fault record* for
// the host: three int64 words, which only the first bad index changes.
#pragma once

#include "compiler/kernel/plan.h"

namespace relight {

/// Each byte of a record without a fault. No index that a program means has these bits.
inline constexpr uint8_t blank_fault_byte = 0x80;
inline constexpr auto blank_fault_word = static_cast<int64_t>(0x8080'8080'8080'8080);

enum FaultWord : uint8_t { fault_site, faulty_index, fault_size };

/// Whether the node checks indices that are on a GPU and have a known layout.
bool is_plannable_check(const Node* node, const Target& target);

/// Its inputs are the node's index and those of its bounds that are no constants.
GroupPlan plan_index_check(const Node* check, const Target& target);

}  // namespace relight
