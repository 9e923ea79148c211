#pragma once

#include "tests/fake_cuda/ptx/statement.h"

namespace fake_cuda {

/// Gives a statement its meaning, or refuses it. Branches and calls are the decoder's own.
void decode_instruction(Statement& statement);

// Each family returns whether the instruction is one of its own.
bool decode_atomic(Statement& statement);
bool decode_bitwise(Statement& statement);
bool decode_comparison(Statement& statement);
bool decode_conversion(Statement& statement);
bool decode_cooperation(Statement& statement);
bool decode_float_arithmetic(Statement& statement);
bool decode_integer_arithmetic(Statement& statement);
bool decode_matrix_product(Statement& statement);
bool decode_transfer(Statement& statement);

}  // namespace fake_cuda
