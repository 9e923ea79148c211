#pragma once

#include <string>
#include <string_view>

#include "runtime/value.h"

namespace relight {

/// What `str`, `format` and `print` make of a value in TorchScript.
std::string printed_text(const Value& value);

/// The same, but with all the digits of a tensor's elements, in one row.
std::string to_text(const Value& value);

/// The shortest text that reads back as the same float, and never as an int.
std::string float_literal(double value);

/// The text in double quotes, with escapes.
std::string string_literal(std::string_view text);

/// Text that `Scanner::literal` reads back, for the values that it knows.
std::string to_literal(const Value& value);

/// A tensor's elements in row-major order.
std::vector<Value> tensor_elements(const Tensor& tensor);

}  // namespace relight
