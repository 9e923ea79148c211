#pragma once

// The modes of `grid_sample`. Their numbers are PyTorch's.

#include <cstdint>

namespace relight {

enum class Interpolation : uint8_t { linear, nearest, cubic };
enum class Outside : uint8_t { zeros, border, reflection };

}  // namespace relight
