#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>

#include "runtime/cuda/capture.h"
#include "runtime/cuda/command.h"
#include "runtime/cuda/stream.h"

namespace relight::cuda {

class Recorder;

/// One thread's way to a stream, for one call or one transfer. While it lives, it is the thread's
/// current queue, and the context is current too.
///
/// The driver gets each command at once, except for the stages of a sequence. Those wait for the
/// stages behind them, and then become one launch.
class Queue {
 public:
  explicit Queue(Stream& stream) : Queue(stream, stream.handle()) {}
  /// Work goes to `handle` instead, which the host is capturing, or which is the side stream.
  Queue(Stream& stream, StreamHandle handle);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  /// Drops what has not been flushed.
  ~Queue();

  /// The thread's current queue, if that is one of this stream.
  static Queue* current_on(const Stream& stream);
  /// Calls `work` with that queue, or else with one that lasts until it returns.
  static void use(Stream& stream, const std::function<void(Queue&)>& work);

  Stream& stream() const { return stream_; }
  StreamHandle handle() const { return handle_; }
  /// Whether its work only joins a graph of the host's.
  bool is_captured() const { return captured_ != nullptr; }
  /// Whether it is for loading and compiling, which read and fill only constants. Its transfers are
  /// complete when they return, and nothing shows on the stream.
  bool is_aside() const { return handle_ == gpu_.side_stream(); }

  void submit(Command command);
  /// Must be called behind `submit` for all memory that the command uses. Until the driver has the
  /// command, nobody else may be given that memory.
  void keep(const Ref<Storage>& storage) {
    if (waiting_ || is_captured()) kept().storages.push_back(storage);
  }
  void flush();
  void launch_graph(ExecutableHandle graph, int64_t kernels);

  /// `from` is free again when it returns, and so must not be pinned.
  void upload(std::byte* to, std::span<const std::byte> from);
  void copy(std::byte* to, std::span<const std::byte> from);
  void fill(std::span<std::byte> to, uint8_t value);
  /// These wait until all work so far is done.
  void download(std::span<std::byte> to, const std::byte* from);
  void wait() { download({}, nullptr); }

  /// Has the next wait fetch these words too, and show them to `inspect`, which may throw.
  using Words = std::array<int64_t, 4>;
  void watch(const std::byte* words, std::function<void(const Words&)> inspect);
  bool is_watching() const { return watched_ != nullptr; }

  /// The recorder is told of all that happens until it is replaced by null.
  void record_into(Recorder* recorder) { recorder_ = recorder; }
  void note_allocation(const std::byte* block, size_t bytes);

  /// The kernels and library calls that it has run, and how often it has waited.
  int64_t launches() const { return launches_; }
  int64_t waits() const { return waits_; }

 private:
  Resources& kept() { return is_captured() ? *captured_ : kept_; }
  bool joins_waiting(const KernelLaunch& stages) const;
  void issue(Command& command);
  std::span<std::byte> workspace();
  /// Must come before anything that a recording cannot repeat.
  void begin_transfer();

  Stream& stream_;
  const Gpu& gpu_;
  const StreamHandle handle_;
  const Gpu::Current context_{gpu_};
  Resources* captured_ = nullptr;
  Queue* outer_ = nullptr;

  /// The stages so far of the latest sequence, and what they use.
  std::optional<KernelLaunch> waiting_;
  Resources kept_;
  Ref<Storage> workspace_;

  const std::byte* watched_ = nullptr;
  std::function<void(const Words&)> inspect_;
  Recorder* recorder_ = nullptr;
  int64_t launches_ = 0;
  int64_t waits_ = 0;
};

/// While one lives, this thread's transfers for the stream, if there is one, go aside.
class Aside {
 public:
  explicit Aside(Stream* stream) {
    if (stream != nullptr) queue_.emplace(*stream, stream->gpu().side_stream());
  }

 private:
  std::optional<Queue> queue_;
};

}  // namespace relight::cuda
