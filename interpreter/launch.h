#pragma once

#include <cstdint>
#include <vector>

#include "compiler/kernel/plan.h"

namespace relight {

struct CompiledGroup {
  GroupPlan plan;
  /// For each launch of the plan.
  std::vector<KernelFunction> functions;
  /// The instruction after the fallback, which runs the group's nodes one by one.
  uint32_t next = 0;
};

/// `layout` with the values that the guards gave its symbols.
Layout evaluate_layout(const SymLayout& layout, const int64_t* symbols);

/// Whether two regions that the kernels take to be disjoint are not.
bool has_overlap(const GroupPlan& plan, Arguments inputs, const int64_t* symbols);

SmallVector<Tensor> run_group(const CompiledGroup& group, Arguments inputs, const int64_t* symbols);

}  // namespace relight
