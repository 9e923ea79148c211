#pragma once

#include <atomic>
#include <mutex>

#include "runtime/cuda/driver.h"

namespace relight::cuda {

/// A device with its primary context, which a host that uses CUDA itself shares. It stays open
/// until the process ends.
class Gpu {
 public:
  /// Fails, in one line, where there is no driver or no such device.
  static const Gpu& get(int ordinal = 0);
  /// Gives 0 where there is no driver. It opens no device.
  static int count();
  /// The device that has the memory at this address.
  static const Gpu& holding(const void* address);
  /// Until `get` has succeeded, no tensor can be on a GPU.
  static bool is_open() { return last_opened.load(std::memory_order_relaxed) != nullptr; }
  /// Opens a device only if none is open, since that takes much of its memory.
  static const Gpu& any() { return is_open() ? *last_opened : get(); }

  /// While it lives, the context is current on this thread. Every driver call needs that. The
  /// thread may also allocate and load code, although the host is capturing a graph on another.
  class Current {
   public:
    explicit Current(const Gpu& gpu) noexcept;
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();

   private:
    const Driver& driver_;
    bool is_pushed_;
    CaptureMode outer_mode_ = CaptureMode::relaxed;
  };

  const Driver& driver() const { return driver_; }
  int ordinal() const { return ordinal_; }
  /// The compute capability as one number, such as 86.
  int compute_capability() const { return compute_capability_; }
  /// A stream that no host knows of, for transfers that must not show in one of the host's.
  StreamHandle side_stream() const { return side_stream_; }

  // These need the context to be current.

  bool owns(StreamHandle stream) const;
  /// The graph that the host is capturing on the stream, or null.
  GraphHandle capture_on(StreamHandle stream) const;
  /// Has the later work of `follower` wait for all that `leader` has been given so far.
  void order(StreamHandle leader, StreamHandle follower) const;

 private:
  explicit Gpu(int ordinal);

  static inline std::atomic<const Gpu*> last_opened = nullptr;
  const Driver& driver_ = Driver::get();
  int ordinal_;
  ContextHandle context_ = nullptr;
  int compute_capability_ = 0;
  StreamHandle side_stream_ = nullptr;
  mutable std::mutex event_mutex_;
  EventHandle event_ = nullptr;
};

}  // namespace relight::cuda
