#pragma once

#include <span>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "tests/codegen/fenced_buffer.h"

namespace relight {

bool needs_libdevice(const Step& step);
/// Whether the tested device has all that it takes to compile the formula.
bool can_compile(const Formula& formula);

/// With copies of the buffers that the slots point to, each in an allocation of just its size.
void run_on_gpu(const Kernel& kernel, std::vector<Slot> slots,
                std::span<const FencedBuffer* const> buffers);

}  // namespace relight
