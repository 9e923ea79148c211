#include "tests/fake_cuda/driver/context.h"

#include <utility>

namespace fake_cuda {
namespace {

/// A full queue holds the host back, as a real one does.
constexpr size_t queue_capacity = 4096;
/// CU_STREAM_LEGACY, another name for the null stream.
constexpr Handle legacy_handle{1};

}  // namespace

void Context::check_health() const {
  if (fault_) fail_quietly(*fault_);
}

void Context::check_unsafe_call(CaptureMode thread_mode) {
  if (thread_mode == CaptureMode::relaxed) return;
  for (auto& [handle, each] : streams) {
    std::optional<Capture>& capture = each.capture;
    if (!capture || capture->mode == CaptureMode::relaxed) continue;
    if (capture->thread == std::this_thread::get_id()) {
      capture->invalidate(Status::capture_unsupported, "the thread is capturing");
    }
    if (capture->mode == CaptureMode::global && thread_mode == CaptureMode::global) {
      capture->invalidate(Status::capture_unsupported, "another thread captures in global mode");
    }
  }
}

Stream& Context::stream(Handle handle) {
  return handle <= legacy_handle ? legacy_stream_ : streams[handle];
}

void Context::submit(Handle handle, Work work) {
  Stream& target = stream(handle);
  if (target.capture) {
    require(!target.capture->is_invalidated, Status::capture_invalidated,
            "an earlier call invalidated the capture");
    target.capture->graph.push_back(std::move(work));
    return;
  }
  run_predecessors(target);
  target.pending.push_back(std::move(work));
  run(target, queue_capacity);
}

void Context::synchronize(Handle handle) {
  Stream& target = stream(handle);
  if (target.capture) {
    target.capture->invalidate(Status::capture_unsupported, "the stream is capturing");
  }
  run_predecessors(target);
  run(target);
}

void Context::drain() {
  run(legacy_stream_);
  for (auto& [handle, each] : streams) run(each);
}

void Context::run_predecessors(const Stream& stream) {
  if (!stream.is_blocking) return;
  if (!is_legacy(stream)) return run(legacy_stream_);
  for (auto& [handle, other] : streams) {
    if (!other.is_blocking) continue;
    if (other.capture) {
      other.capture->invalidate(Status::capture_implicit,
                                "the legacy stream is used while a blocking stream captures");
    }
    run(other);
  }
}

void Context::run(Stream& stream, size_t most_left) {
  try {
    for (; stream.pending.size() > most_left; stream.pending.pop_front()) stream.pending.front()();
  } catch (const Error& error) {
    fault_ = error.status;
    throw;
  }
}

}  // namespace fake_cuda
