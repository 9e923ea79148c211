#pragma once

// `c10::Error`, and the way from relight's statuses to it.

#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

#include <relight/value.hpp>

// The inline namespaces keep these symbols apart from those of a real libtorch in the same process.
// NOLINTBEGIN(misc-unused-using-decls): they are for hosts.
namespace c10 {
inline namespace on_relight {

using std::make_optional;
using std::nullopt;
using std::nullopt_t;
using std::optional;
using std::string_view;

/// libtorch throws this for an operator, and a `std::runtime_error` for a script. This is both.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message) : std::runtime_error(message) {}

  std::string msg() const { return what(); }
  const char* what_without_backtrace() const noexcept { return what(); }
};

template <class... Parts>
std::string str(const Parts&... parts) {
  std::ostringstream text;
  ((text << parts), ...);
  return text.str();
}

}  // namespace on_relight
}  // namespace c10
// NOLINTEND(misc-unused-using-decls)

namespace at {
using namespace c10;
}
namespace torch {
using namespace at;
}

namespace relight::libtorch {

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw c10::Error(c10::str(parts...));
}

inline void check(relight_status status) {
  if (status != RELIGHT_OK) fail(relight_last_error());
}

/// What a function of the C interface leaves in its last argument.
template <class Result, class Function, class... Arguments>
Result ask(Function function, Arguments... arguments) {
  Result result{};
  check(function(arguments..., &result));
  return result;
}

template <class Function, class... Arguments>
Value ask_value(Function function, Arguments... arguments) {
  return Value::adopt(ask<relight_value*>(function, arguments...));
}

template <class... Parts>
[[noreturn]] void fail_check(const char* condition, const Parts&... parts) {
  if constexpr (sizeof...(parts) == 0) fail("Expected ", condition, " to be true, but got false.");
  fail(parts...);
}

}  // namespace relight::libtorch

#define TORCH_CHECK(condition, ...) \
  ((condition) ? void() : ::relight::libtorch::fail_check(#condition, ##__VA_ARGS__))
#define TORCH_INTERNAL_ASSERT TORCH_CHECK
#define AT_ERROR(...) ::relight::libtorch::fail(__VA_ARGS__)
