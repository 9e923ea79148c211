#pragma once

#include "interpreter/native/loop_writer.h"

namespace relight {

/// Writes the statements for a `launch` instruction. They run the kernels themselves wherever that
/// takes no allocation and no other thread, and otherwise send an errand.
void translate_launch(LoopWriter& writer, uint32_t instruction);

}  // namespace relight
