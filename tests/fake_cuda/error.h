#pragma once

#include <stdexcept>
#include <string>

#include <fmt/core.h>

namespace fake_cuda {

/// CUresult.
enum class Status : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  no_device = 100,
  invalid_device = 101,
  invalid_context = 201,
  invalid_ptx = 218,
  unsupported_ptx_version = 222,
  invalid_handle = 400,
  illegal_state = 401,
  not_found = 500,
  illegal_address = 700,
  context_is_destroyed = 709,
  misaligned_address = 716,
  launch_failed = 719,
  not_supported = 801,
  capture_unsupported = 900,
  capture_invalidated = 901,
  capture_isolation = 905,
  capture_implicit = 906,
  capture_wrong_thread = 908,
};

/// Null for a status that the stand-in never returns.
const char* meaning_of(Status status);

/// Unwinds to the entry point, which prints the message and returns the status.
struct Error : std::runtime_error {
  Error(Status code, const std::string& message) : std::runtime_error(message), status(code) {}
  Status status;
};

template <class... Arguments>
std::string message(fmt::format_string<const Arguments&...> pattern,
                    const Arguments&... arguments) {
  return fmt::vformat(pattern, fmt::make_format_args(arguments...));
}

template <class... Arguments>
[[noreturn]] void fail(Status status, fmt::format_string<const Arguments&...> pattern,
                       const Arguments&... arguments) {
  throw Error(status, message(pattern, arguments...));
}

/// For a failure that is no mistake of the caller's, or whose cause has been printed already.
[[noreturn]] inline void fail_quietly(Status status) { throw Error(status, ""); }

template <class... Arguments>
void require(bool condition, Status status, fmt::format_string<const Arguments&...> pattern,
             const Arguments&... arguments) {
  if (!condition) fail(status, pattern, arguments...);
}

}  // namespace fake_cuda
