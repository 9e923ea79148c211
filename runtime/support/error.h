#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include <fmt/core.h>

namespace relight {

/// A failure that the program, its arguments or its file caused. The message is for its user.
/// A fault of relight's own is a `std::logic_error`.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;

  /// Throws an error of the same class with another message, for a caller that knows more.
  [[noreturn]] virtual void rethrow_as(const std::string& message) const { throw Error(message); }
};

class OutOfMemory : public Error {
 public:
  using Error::Error;

  [[noreturn]] void rethrow_as(const std::string& message) const override {
    throw OutOfMemory(message);
  }
};

[[noreturn]] void throw_error(fmt::string_view format, fmt::format_args arguments);

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw_error(format, fmt::make_format_args(arguments...));
}

/// The arguments are evaluated even if the condition holds: pass nothing that is costly to make.
template <class... Arguments>
void check(bool condition, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (!condition) [[unlikely]] {
    throw_error(format, fmt::make_format_args(arguments...));
  }
}

}  // namespace relight
