#pragma once

// Operators under test as programs call them: by TorchScript source, with results as text.

#include <initializer_list>
#include <string_view>

namespace relight {

/// `source` is an expression, after any statements that end in `;`. It may use `a(2, 3)`, which is
/// `torch.arange(6).view(2, 3)`, and `f(2, 3)`, a float32 tensor with the elements
/// `(7 * a(2, 3) % 11 - 5) / 4`.
struct Example {
  std::string_view source;
  std::string_view expected;
};

/// A tensor reads as in `int64[2, 1] 4 5`, with floats to four digits.
void expect_results(std::initializer_list<Example> examples);

/// `expected` is a part of the error's message.
void expect_errors(std::initializer_list<Example> examples);

}  // namespace relight
