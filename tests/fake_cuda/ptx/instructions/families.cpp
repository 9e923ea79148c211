#include "tests/fake_cuda/ptx/instructions/families.h"

namespace fake_cuda {

void decode_instruction(Statement& statement) {
  const auto arithmetic =
      statement.has_float_type() ? decode_float_arithmetic : decode_integer_arithmetic;
  for (const auto family :
       {decode_transfer, arithmetic, decode_bitwise, decode_comparison, decode_conversion,
        decode_cooperation, decode_atomic, decode_matrix_product}) {
    if (family(statement)) return;
  }
  statement.refuse("unknown instruction");
}

}  // namespace fake_cuda
