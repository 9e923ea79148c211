#include "tests/fake_cuda/driver/driver.h"

namespace fake_cuda {

Status cuDevicePrimaryCtxRetain(Handle* context, int device) {
  return enter(__func__, [&] {
    driver().check_device(device);
    output(context) = context_handle(device);
    Device& retained = driver().devices[device];
    if (retained.retain_count++ == 0) retained.context = std::make_unique<Context>();
  });
}

Status cuDevicePrimaryCtxRelease_v2(int device) {
  return enter(__func__, [&] {
    driver().check_device(device);
    Device& released = driver().devices[device];
    require(released.retain_count > 0, Status::invalid_context, "the context is not retained");
    if (--released.retain_count == 0) released.context.reset();
  });
}

Status cuCtxPushCurrent_v2(Handle context) {
  return enter(__func__, [&] {
    driver().check_initialized();
    int device = 0;
    while (device < Settings::most_devices && context_handle(device) != context) ++device;
    require(device < Settings::most_devices && driver().devices[device].retain_count > 0,
            Status::invalid_context, "the handle is no retained context");
    ThreadState& thread = this_thread();
    require(thread.pushes < thread.stack.size(), Status::invalid_value,
            "{} contexts were pushed and never popped", thread.pushes);
    thread.stack[thread.pushes++] = device;
  });
}

Status cuCtxPopCurrent_v2(Handle* context) {
  return enter(__func__, [&] {
    driver().check_initialized();
    ThreadState& thread = this_thread();
    require(thread.pushes > 0, Status::invalid_context, "the thread has no current context");
    const int device = thread.stack[--thread.pushes];
    if (context != nullptr) *context = context_handle(device);
  });
}

Status cuCtxGetCurrent(Handle* context) {
  return enter(__func__, [&] {
    driver().check_initialized();
    const ThreadState& thread = this_thread();
    output(context) =
        thread.pushes > 0 ? context_handle(thread.stack[thread.pushes - 1]) : Handle::none;
  });
}

Status cuCtxSynchronize() {
  return enter(__func__, [&](Context& context) {
    for (auto& [handle, stream] : context.streams) {
      if (stream.capture)
        stream.capture->invalidate(Status::capture_unsupported, "one of the streams is capturing");
    }
    context.drain();
    ++driver().counters.synchronizations;
  });
}

}  // namespace fake_cuda
