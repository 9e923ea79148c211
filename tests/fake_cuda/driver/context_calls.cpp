#include "tests/fake_cuda/driver/driver.h"

namespace fake_cuda {
namespace {

/// The primary context keeps its handle when it is reset.
constexpr Handle primary_handle{0x1000};
constexpr int deepest_stack = 256;

}  // namespace

Status cuDevicePrimaryCtxRetain(Handle* context, int device) {
  return enter(__func__, [&] {
    driver().check_device(device);
    output(context) = primary_handle;
    if (driver().retain_count == 0) driver().primary_context = std::make_unique<Context>();
    ++driver().retain_count;
  });
}

Status cuDevicePrimaryCtxRelease_v2(int device) {
  return enter(__func__, [&] {
    driver().check_device(device);
    require(driver().retain_count > 0, Status::invalid_context, "the context is not retained");
    if (--driver().retain_count == 0) driver().primary_context.reset();
  });
}

Status cuCtxPushCurrent_v2(Handle context) {
  return enter(__func__, [&] {
    driver().check_initialized();
    require(context == primary_handle && driver().retain_count > 0, Status::invalid_context,
            "the handle is no retained context");
    require(this_thread().pushes < deepest_stack, Status::invalid_value,
            "{} contexts were pushed and never popped", deepest_stack);
    ++this_thread().pushes;
  });
}

Status cuCtxPopCurrent_v2(Handle* context) {
  return enter(__func__, [&] {
    driver().check_initialized();
    require(this_thread().pushes > 0, Status::invalid_context, "the thread has no current context");
    --this_thread().pushes;
    if (context != nullptr) *context = primary_handle;
  });
}

Status cuCtxGetCurrent(Handle* context) {
  return enter(__func__, [&] {
    driver().check_initialized();
    output(context) = this_thread().pushes > 0 ? primary_handle : Handle::none;
  });
}

}  // namespace fake_cuda
