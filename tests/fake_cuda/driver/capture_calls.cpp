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
    capture = Capture{mode, context.graphs.add({})};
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
    const Capture ended = *std::exchange(capture, std::nullopt);
    if (ended.is_invalidated) {
      context.graphs.remove(ended.graph);
      fail_quietly(Status::capture_invalidated);
    }
    *graph = ended.graph;
  });
}

Status cuStreamGetCaptureInfo_v2(Handle stream, CaptureStatus* status, uint64_t* number,
                                 Handle* graph, const Handle** last_nodes, size_t* last_count) {
  return enter(__func__, [&](Context& context) {
    require(number == nullptr && last_nodes == nullptr && last_count == nullptr,
            Status::not_supported, "the stand-in gives only the status and the graph");
    const Stream& asked = context.stream(stream);
    for (const auto& [handle, other] : context.streams) {
      require(!context.is_legacy(asked) || !other.is_blocking || !other.capture,
              Status::capture_implicit,
              "the legacy stream is used while a blocking stream captures");
    }
    output(status) = CaptureStatus::none;
    if (!asked.capture) return;
    *status = asked.capture->is_invalidated ? CaptureStatus::invalidated : CaptureStatus::active;
    if (graph != nullptr && *status == CaptureStatus::active) *graph = asked.capture->graph;
  });
}

Status cuThreadExchangeStreamCaptureMode(CaptureMode* mode) {
  return enter(__func__, [&] {
    driver().check_initialized();
    check_mode(output(mode));
    std::swap(*mode, this_thread().capture_mode);
  });
}

}  // namespace fake_cuda
