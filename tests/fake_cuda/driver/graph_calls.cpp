#include <utility>

#include "tests/fake_cuda/driver/driver.h"

namespace fake_cuda {
namespace {

void check_mode(CaptureMode mode) {
  require(mode >= CaptureMode::global && mode <= CaptureMode::relaxed, Status::invalid_value,
          "unknown capture mode {}", static_cast<int>(mode));
}

}  // namespace

Status cuStreamBeginCapture_v2(Handle stream, CaptureMode mode) {
  return enter(__func__, [&](Context& context) {
    check_mode(mode);
    require(!context.is_legacy(context.stream(stream)), Status::capture_unsupported,
            "the legacy stream cannot capture");
    std::optional<Capture>& capture = context.stream(stream).capture;
    require(!capture, Status::illegal_state, "the stream is capturing already");
    capture = Capture{mode};
  });
}

Status cuStreamEndCapture(Handle stream, Handle* graph) {
  return enter(__func__, [&](Context& context) {
    output(graph) = Handle::none;
    std::optional<Capture>& capture = context.stream(stream).capture;
    require(capture.has_value(), Status::illegal_state, "the stream is not capturing");
    if (capture->mode != CaptureMode::relaxed && capture->thread != std::this_thread::get_id()) {
      capture->invalidate(Status::capture_wrong_thread, "another thread began the capture");
    }
    Capture ended = *std::exchange(capture, std::nullopt);
    if (ended.is_invalidated) fail_quietly(Status::capture_invalidated);
    *graph = context.graphs.add(std::move(ended.graph));
  });
}

Status cuThreadExchangeStreamCaptureMode(CaptureMode* mode) {
  return enter(__func__, [&] {
    driver().check_initialized();
    check_mode(output(mode));
    std::swap(*mode, this_thread().capture_mode);
  });
}

Status cuGraphInstantiateWithFlags(Handle* executable, Handle graph, unsigned long long flags) {
  return enter(__func__, [&](Context& context) {
    require(flags == 0, Status::not_supported, "the stand-in knows no flags");
    output(executable) = context.executables.add(std::make_shared<Graph>(context.graphs[graph]));
  });
}

Status cuGraphLaunch(Handle executable, Handle stream) {
  return enter(__func__, [&](Context& context) {
    if (std::optional<Capture>& capture = context.stream(stream).capture) {
      capture->invalidate(Status::capture_unsupported, "a graph's launch cannot be captured");
    }
    context.submit(stream, [graph = context.executables[executable]] {
      for (const Work& work : *graph) work();
    });
    ++driver().counters.graph_launches;
  });
}

Status cuGraphDestroy(Handle graph) {
  return enter(__func__, [&](Context& context) { context.graphs.remove(graph); });
}

Status cuGraphExecDestroy(Handle executable) {
  return enter(__func__, [&](Context& context) { context.executables.remove(executable); });
}

}  // namespace fake_cuda
