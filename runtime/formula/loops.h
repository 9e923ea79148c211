#pragma once

// The interpreter's inner loops: one for each primitive and dtype, in this CPU's instruction set.

#include <cstdint>
#include <optional>

#include "runtime/formula/formula.h"

namespace relight {

/// Fills `count` adjacent elements from as many of each operand. The result overlaps no operand.
class BlockLoop {
 public:
  using Function = void (*)();
  using Body = void (*)(void* result, const void* a, const void* b, const void* c, int64_t count,
                        Function function);

  /// `function` is the math library's, for a body that calls one.
  BlockLoop(Body body, Function function = nullptr) : body_(body), function_(function) {}

  void operator()(void* result, const void* a, const void* b, const void* c, int64_t count) const {
    body_(result, a, b, c, count, function_);
  }

 private:
  Body body_;
  Function function_;
};

/// `operand` is the dtype of the first operand.
BlockLoop primitive_loop(Primitive primitive, DType operand, DType result);

/// Combines all elements of its first operand, of which there is at least one, into one. Only
/// `add`, `minimum` and `maximum` have such a loop, in the commonest dtypes.
std::optional<BlockLoop> fold_loop(Primitive primitive, DType dtype);

/// Copies the elements of its first operand.
BlockLoop copy_loop(DType dtype);

/// Repeats the first element of its first operand.
BlockLoop fill_loop(DType dtype);

}  // namespace relight
