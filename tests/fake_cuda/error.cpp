#include "tests/fake_cuda/error.h"

namespace fake_cuda {

const char* meaning_of(Status status) {
  switch (status) {
    case Status::success:
      return "no error";
    case Status::invalid_value:
      return "invalid argument";
    case Status::out_of_memory:
      return "out of memory";
    case Status::not_initialized:
      return "the driver is not initialized";
    case Status::no_device:
      return "there is no device";
    case Status::invalid_device:
      return "no device has this ordinal";
    case Status::invalid_context:
      return "invalid context";
    case Status::invalid_ptx:
      return "the PTX does not compile";
    case Status::unsupported_ptx_version:
      return "the PTX is too new";
    case Status::invalid_handle:
      return "invalid handle";
    case Status::illegal_state:
      return "the call does not fit the present state";
    case Status::not_found:
      return "no symbol has this name";
    case Status::illegal_address:
      return "illegal memory access";
    case Status::context_is_destroyed:
      return "the context is destroyed";
    case Status::misaligned_address:
      return "misaligned address";
    case Status::launch_failed:
      return "a kernel failed";
    case Status::not_supported:
      return "not supported";
    case Status::capture_unsupported:
      return "not allowed in a capture";
    case Status::capture_invalidated:
      return "the capture is invalidated";
    case Status::capture_isolation:
      return "a dependency crosses the bounds of a capture";
    case Status::capture_implicit:
      return "the legacy stream meets a capture";
    case Status::capture_wrong_thread:
      return "another thread's capture";
  }
  return nullptr;
}

}  // namespace fake_cuda
