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

/// An entry of a module, which may have been unloaded since.
struct Entry {
  std::weak_ptr<const Module> module;
  const Kernel* kernel;
};

struct Executable {
  /// The graph that it was made from, whose handles name its nodes.
  Handle source;
  /// A launch keeps the graph as it was, so a change makes a new one.
  std::shared_ptr<Graph> graph;
};

/// A device's primary context, from the first retain to the last release.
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
  /// Does the same for a kernel or a product, unless launches are stubbed out.
  void submit_command(Handle handle, Work work);
  /// Checks a launch, and copies its arguments.
  Work prepare(const KernelParameters& parameters);
  /// Runs the work of the mark's stream, which is one of this context, up to the mark.
  void run_to(const Mark& mark);
  /// Runs what the stream has pending, and whatever that waits for.
  void synchronize(Handle handle);
  /// Runs what all streams have pending. A capture holds nothing of that kind.
  void drain();

  DeviceMemory memory;
  /// Counts only what cuMemAlloc gave out.
  size_t allocated_bytes = 0;
  Handles<Stream> streams{"stream"};
  /// Null until it is recorded.
  Handles<std::shared_ptr<Mark>> events{"event"};
  Handles<std::shared_ptr<const Module>> modules{"module"};
  Handles<Entry> functions{"function"};
  Handles<std::shared_ptr<void>> user_objects{"user object"};
  Handles<Graph> graphs{"graph"};
  Handles<Executable> executables{"executable graph"};
  Handles<BlasHandle> blas_handles{"cuBLAS handle"};

 private:
  void enqueue(Handle handle, Work work, bool is_command);
  /// The legacy stream waits for the blocking streams, and those for it.
  void run_predecessors(const Stream& stream);
  void run(Stream& stream, size_t most_left = 0);

  Stream legacy_stream_ = {.is_blocking = true};
  std::optional<Status> fault_;
};

}  // namespace fake_cuda
