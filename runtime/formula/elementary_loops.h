#pragma once

#include "runtime/formula/loops.h"

namespace relight {

/// The loop of an elementary primitive that is inline for this dtype.
BlockLoop elementary_loop(Primitive primitive, DType dtype);

}  // namespace relight
