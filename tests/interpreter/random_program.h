#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/value.h"

namespace relight {

/// TorchScript source for `forward(a, b, late: List[Tensor], n: int, flag: bool)` that mixes
/// pointwise operators, views, writes, lists, branches, loops and early exits. It uses no operator
/// whose result may differ between the tiers.
std::string random_program(uint32_t seed);

/// Arguments for it. Most calls repeat one shape, and the rest change sizes, strides, dtypes or
/// overlaps. The same seed gives equal values in storage of their own.
std::vector<std::vector<Value>> random_calls(uint32_t seed, int count);

}  // namespace relight
