#pragma once

#include "compiler/kernel/plan.h"

namespace relight {

/// Says how a GPU's threads share a kernel: its lanes, its teams, and whether it splits its loops.
/// Any choice is right for any sizes, so the typical ones decide.
void map_to_gpu(Launch& launch);

}  // namespace relight
