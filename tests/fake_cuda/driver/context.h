#pragma once

#include <memory>
#include <optional>

#include "tests/fake_cuda/driver/handles.h"
#include "tests/fake_cuda/driver/stream.h"
#include "tests/fake_cuda/memory.h"
#include "tests/fake_cuda/ptx/module.h"

namespace fake_cuda {

/// What a cuBLAS handle remembers.
struct BlasHandle {
  Handle stream = Handle::none;
  Address workspace = 0;
  size_t workspace_size = 0;
};

/// The primary context, from the first retain to the last release.
class Context {
 public:
  /// Repeats the device's fault, if it has had one.
  void check_health() const;
  /// For a call that no graph can replay. It fails if the modes of the calling thread and of a
  /// capture forbid it, and invalidates that capture.
  void check_unsafe_call(CaptureMode thread_mode);

  Stream& stream(Handle handle);
  bool is_legacy(const Stream& stream) const { return &stream == &legacy_stream_; }

  /// Queues the work, or captures it.
  void submit(Handle handle, Work work);
  /// Runs what the stream has pending, and whatever that waits for.
  void synchronize(Handle handle);
  /// Runs what all streams have pending. A capture holds nothing of that kind.
  void drain();

  DeviceMemory memory;
  /// Counts only what cuMemAlloc gave out.
  size_t allocated_bytes = 0;
  Handles<Stream> streams{"stream"};
  Handles<std::unique_ptr<const Module>> modules{"module"};
  Handles<const Kernel*> functions{"function"};
  Handles<Graph> graphs{"graph"};
  /// Shared, since a launch outlasts the destruction of its graph.
  Handles<std::shared_ptr<const Graph>> executables{"executable graph"};
  Handles<BlasHandle> blas_handles{"cuBLAS handle"};

 private:
  /// The legacy stream waits for the blocking streams, and those for it.
  void run_predecessors(const Stream& stream);
  void run(Stream& stream, size_t most_left = 0);

  Stream legacy_stream_ = {.is_blocking = true};
  std::optional<Status> fault_;
};

}  // namespace fake_cuda
