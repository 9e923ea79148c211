#include "tests/fake_cuda/driver/driver.h"

namespace fake_cuda {

Status cuStreamCreate(Handle* stream, unsigned flags) {
  return enter(__func__, [&](Context& context) {
    Handle& result = output(stream);
    require(flags <= non_blocking, Status::invalid_value, "unknown flags {:#x}", flags);
    std::vector<Handle>& spare = driver().spare_stream_handles;
    if (spare.empty()) spare.push_back(fresh_handle());
    result = context.streams.add({.is_blocking = flags != non_blocking}, spare.back());
    spare.pop_back();
  });
}

Status cuStreamDestroy_v2(Handle stream) {
  return enter(__func__, [&](Context& context) {
    context.streams[stream].capture.reset();
    // Its pending work still runs.
    context.synchronize(stream);
    context.streams.remove(stream);
    driver().spare_stream_handles.push_back(stream);
  });
}

Status cuStreamSynchronize(Handle stream) {
  return enter(__func__, [&](Context& context) {
    context.synchronize(stream);
    ++driver().counters.synchronizations;
  });
}

Status cuStreamGetCtx(Handle stream, Handle* context) {
  return enter(__func__, [&](Context& current) {
    const std::optional<int> device = driver().find_device([&](Context& each) {
      return stream <= legacy_handle ? &each == &current : each.streams.contains(stream);
    });
    require(device.has_value(), Status::invalid_handle, "the handle is no live stream");
    output(context) = context_handle(*device);
  });
}

Status cuEventCreate(Handle* event, unsigned /*flags*/) {
  return enter(__func__, [&](Context& context) { output(event) = context.events.add(nullptr); });
}

Status cuEventRecord(Handle event, Handle stream) {
  return enter(__func__, [&](Context& context) {
    const bool is_captured = context.stream(stream).capture.has_value();
    const auto mark = context.events[event] =
        std::make_shared<Mark>(Mark{&context, stream, is_captured});
    context.submit(stream, [mark] { mark->is_reached = true; });
  });
}

Status cuStreamWaitEvent(Handle stream, Handle event, unsigned flags) {
  return enter(__func__, [&](Context& context) {
    require(flags == 0, Status::not_supported, "the stand-in knows no flags");
    const std::optional<int> device =
        driver().find_device([&](Context& each) { return each.events.contains(event); });
    require(device.has_value(), Status::invalid_handle, "the handle is no live event");
    const std::shared_ptr<Mark> mark = driver().devices[*device].context->events[event];
    if (mark == nullptr) return;
    require(!mark->is_captured, Status::not_supported, "the stand-in cannot fork a capture");
    if (std::optional<Capture>& capture = context.stream(stream).capture)
      capture->invalidate(Status::capture_isolation, "the event is not part of the capture");
    context.submit(stream, [mark] { mark->context->run_to(*mark); });
  });
}

}  // namespace fake_cuda
