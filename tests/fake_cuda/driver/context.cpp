#include "tests/fake_cuda/driver/context.h"

#include <utility>

#include "tests/fake_cuda/driver/driver.h"
#include "tests/fake_cuda/ptx/launch.h"

namespace fake_cuda {
namespace {

/// A full queue holds the host back, as a real one does.
constexpr size_t queue_capacity = 4096;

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

void Context::submit(Handle handle, Work work) { enqueue(handle, std::move(work), false); }

void Context::submit_command(Handle handle, Work work) { enqueue(handle, std::move(work), true); }

void Context::enqueue(Handle handle, Work work, bool is_command) {
  Stream& target = stream(handle);
  if (target.capture) {
    require(!target.capture->is_invalidated, Status::capture_invalidated,
            "an earlier call invalidated the capture");
    graphs[target.capture->graph].nodes.push_back(
        {fresh_handle(), std::make_shared<Work>(std::move(work)), is_command});
    return;
  }
  if (is_command) ++driver().counters.commands;
  if (is_command && driver().settings->stubs_launches) return;
  run_predecessors(target);
  target.pending.push_back(std::move(work));
  run(target, queue_capacity);
}

Work Context::prepare(const KernelParameters& parameters) {
  const auto& [function, grid, block, shared_bytes, arguments, extra] = parameters;
  require(extra == nullptr, Status::not_supported, "the stand-in takes only kernelParams");
  require(shared_bytes == 0, Status::not_supported, "the stand-in has no dynamic shared memory");
  const Entry& entry = functions[function];
  require(!entry.module.expired(), Status::invalid_handle, "the function's module is unloaded");
  if (driver().settings->stubs_launches) return [] {};
  Launch launch = prepare_launch(*entry.kernel, {grid[0], grid[1], grid[2]},
                                 {block[0], block[1], block[2]}, arguments);
  return [this, module = entry.module, launch = std::move(launch)] {
    require(!module.expired(), Status::launch_failed, "a graph's kernel has been unloaded");
    run_kernel(launch, memory, driver().traffic);
  };
}

void Context::run_to(const Mark& mark) {
  while (!mark.is_reached) {
    Stream& leader = stream(mark.stream);
    run(leader, leader.pending.size() - 1);
  }
}

void Context::synchronize(Handle handle) {
  Stream& target = stream(handle);
  if (target.capture) {
    target.capture->invalidate(Status::capture_unsupported, "the stream is capturing");
  }
  run_predecessors(target);
  if (!target.pending.empty()) ++driver().counters.waits;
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
