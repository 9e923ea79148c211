#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

#include "runtime/cuda/memory_pool.h"
#include "runtime/ref.h"

namespace relight {
class Storage;
}

namespace relight::cuda {

/// A CUDA stream, with the memory that its work uses. Any thread may use it. The object lasts until
/// the process ends, as tensors may, but holds spare memory only while a module uses it.
class Stream {
 public:
  /// Gives the stream for the host's `CUstream` on that device, or else relight's own.
  static Stream& get(const Gpu& gpu = Gpu::get(), std::optional<void*> handle = {});
  /// Gives back the spare memory of all streams.
  static void trim_all();
  /// Waits for the streams of this device's modules, except those that the host is capturing.
  static void wait_for_all(const Gpu& gpu) noexcept;

  /// A module's claim to the stream. Behind the last one, the host may destroy the stream, and the
  /// driver may use its handle for another.
  class Use {
   public:
    explicit Use(Stream* stream);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    Stream* stream_;
  };

  /// While one lives, the host must keep the stream, since one of its tensors names it.
  class Pledge {
   public:
    explicit Pledge(Stream& stream) : stream_(stream) { ++stream_.pledges_; }
    Pledge(const Pledge&) = delete;
    Pledge& operator=(const Pledge&) = delete;
    ~Pledge() { --stream_.pledges_; }

   private:
    Stream& stream_;
  };

  const Gpu& gpu() const { return gpu_; }
  StreamHandle handle() const { return handle_; }
  /// Whether its last module has gone, and the host has not vouched for it since. It may then not
  /// exist.
  bool is_abandoned() const { return is_abandoned_ && pledges_ == 0; }
  /// Whether the host may be capturing it, so that a wait would spoil that. The context must be
  /// current.
  bool may_be_capturing() const noexcept;

  /// Gives null for 0 bytes. Fails where the memory is not to be had.
  std::byte* allocate(size_t bytes);
  void free(std::byte* block) noexcept;
  /// Memory for work that is given in one go. It tends to be at the same address each time.
  Ref<Storage> arena(size_t bytes);
  /// Does work that takes device memory. If it runs out, all streams give back their spare memory,
  /// and it is tried once more.
  static void with_room(const std::function<void()>& work);

 private:
  Stream(const Gpu& gpu, StreamHandle handle);
  std::byte* allocate_in_new_segment(size_t bytes, size_t segment_size, StreamHandle first_user);
  void trim();
  void give_back_unused(bool is_idle) noexcept;

  const Gpu& gpu_;
  const StreamHandle handle_;
  std::mutex mutex_;
  int users_ = 0;
  std::atomic<bool> is_abandoned_ = false;
  std::atomic<int64_t> pledges_ = 0;
  MemoryPool memory_;
  Ref<Storage> arena_;
};

}  // namespace relight::cuda
