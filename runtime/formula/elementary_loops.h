#pragma once

#include "runtime/formula/loops.h"

namespace relight {

/// The loop of an elementary primitive in float32.
BlockLoop elementary_loop(Primitive primitive, DType dtype);

}  // namespace relight
