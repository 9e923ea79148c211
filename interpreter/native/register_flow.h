#pragma once

// Where the values in the registers of optimized bytecode come from, and where they go.

#include <cstdint>
#include <vector>

#include <boost/dynamic_bitset.hpp>

#include "interpreter/bytecode/bytecode.h"

namespace relight {

using RegisterSet = boost::dynamic_bitset<>;

/// For each instruction, the registers that it or a later one may read before any has set them.
std::vector<RegisterSet> live_registers(const Bytecode& code);

/// Adds to `registers` each one that these instructions may move a value into from one of them.
void follow_moves(std::span<const Instruction> instructions, RegisterSet& registers);

}  // namespace relight
