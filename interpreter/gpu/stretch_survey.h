#pragma once

#include <vector>

#include "interpreter/bytecode/bytecode.h"
#include "interpreter/native/register_flow.h"

namespace relight {

/// All that a stretch of bytecode takes from its frame, and all that it leaves there.
struct StretchSurvey {
  /// The registers that it reads before it sets them, and the constants that may change.
  std::vector<Operand> inputs;
  std::vector<uint32_t> input_symbols;
  /// The other constants that it reads, and the flags that tell that they are still as they were.
  std::vector<Operand> constants;
  std::vector<const Constancy*> flags;

  std::vector<Operand> outputs;
  std::vector<uint32_t> output_symbols;
  /// The registers that it uses for the last time.
  std::vector<Operand> cleared;

  bool checks_indices = false;
  bool writes = false;
  bool has_seen_writes = false;
};

/// `replay` is the position of the instruction that begins the stretch. The graph is still there.
StretchSurvey survey_stretch(const Bytecode& code, uint32_t replay,
                             std::span<const RegisterSet> live);

}  // namespace relight
