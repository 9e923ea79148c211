#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/cuda/blas.h"
#include "runtime/cuda/memory_pool.h"
#include "runtime/cuda/replays.h"

namespace relight::cuda {

/// A CUDA stream, with the memory that its work uses. Any thread may use it. It lasts until the
/// process ends, as tensors may.
///
/// Commands wait in a queue until something needs their results or `flush` is called. The driver
/// then gets them together, as one graph if they have come before.
class Stream {
 public:
  /// Gives the stream for the host's `CUstream`, or else relight's own. Fails where there is no
  /// GPU.
  static Stream& get(std::optional<void*> handle = {});

  StreamHandle handle() const { return handle_; }

  /// Gives null for 0 bytes. Fails where the memory is not to be had.
  std::byte* allocate(size_t bytes);
  void free(std::byte* block, size_t bytes) noexcept;

  /// Does work that takes device memory. If it runs out, the stream gives back what it has kept,
  /// and tries once more.
  void with_room(const std::function<void()>& work);

  void enqueue(Command command);
  void flush();
  /// Waits until all work so far is done.
  void synchronize();

  /// The host's memory is free again when either returns. `download` waits for the GPU.
  void upload(std::byte* to, std::span<const std::byte> from);
  void download(std::span<std::byte> to, const std::byte* from);

 private:
  /// Holds the lock and makes the context current, and flushes the queue.
  class Flushed;

  Stream(const Gpu& gpu, StreamHandle handle);
  void issue_queue();
  void issue(Command& command, StreamHandle stream);

  const Gpu& gpu_;
  const StreamHandle handle_;
  std::mutex mutex_;
  MemoryPool memory_;
  Replays replays_;
  std::optional<Blas> blas_;
  std::vector<Command> queue_;
  /// Why some commands were lost, perhaps another thread's. No later result can be trusted.
  std::string failure_;
};

}  // namespace relight::cuda
