#pragma once

#include <cstdint>
#include <span>

#include "interpreter/bytecode/instruction.h"
#include "runtime/memory/buffer.h"
#include "runtime/support/local_vector.h"
#include "runtime/value.h"

namespace relight {

/// All that one run of bytecode reads and writes.
struct FrameState {
  const Value& read(Operand operand) const {
    return operand >= 0 ? registers[operand] : constants[~operand];
  }

  const Value* constants;
  LocalVector<Value, 32> registers;
  /// The values of the symbols. There is always room for at least one.
  std::span<int64_t> symbols;
  /// The buffers of the memory plan, which start empty.
  LocalVector<Buffer, 8> arena;
  /// On a GPU, what the check of indices that is due needs: the record's address, and its site.
  std::array<int64_t, 2> fault_slots{};
};

}  // namespace relight
