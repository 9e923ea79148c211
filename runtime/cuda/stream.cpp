#include "runtime/cuda/stream.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "runtime/cuda/capture.h"
#include "runtime/cuda/queue.h"
#include "runtime/tensor.h"

namespace relight::cuda {
namespace {

constexpr intptr_t per_thread_stream = 2;

struct AllStreams {
  std::vector<Stream*> snapshot() {
    const std::lock_guard lock(mutex);
    std::vector<Stream*> streams;
    for (const auto& [key, stream] : by_device_and_handle) {
      if (stream != nullptr) streams.push_back(stream);
    }
    return streams;
  }

  std::mutex mutex;
  std::map<std::pair<int, std::optional<void*>>, Stream*> by_device_and_handle;
};

AllStreams& all_streams() {
  static auto& streams = *new AllStreams();
  return streams;
}

}  // namespace

Stream& Stream::get(const Gpu& gpu, std::optional<void*> handle) {
  check(reinterpret_cast<intptr_t>(handle.value_or(nullptr)) != per_thread_stream,
        "a module cannot use the per-thread CUDA stream, as many threads may call it");
  auto* native = static_cast<StreamHandle>(handle.value_or(nullptr));
  if (native != nullptr) {
    const Gpu::Current current(gpu);
    check(gpu.owns(native), "the CUDA stream does not belong to the primary context of GPU {}",
          gpu.ordinal());
  }
  const std::lock_guard lock(all_streams().mutex);
  Stream*& stream = all_streams().by_device_and_handle[{gpu.ordinal(), handle}];
  if (stream == nullptr) {
    const Gpu::Current current(gpu);
    if (!handle) gpu.driver().create_stream(&native, non_blocking_stream);
    stream = new Stream(gpu, native);
  }
  stream->is_abandoned_ = false;
  return *stream;
}

void Stream::trim_all() {
  release_finished_captures();
  for (Stream* stream : all_streams().snapshot()) stream->trim();
}

void Stream::wait_for_all(const Gpu& gpu) noexcept {
  for (Stream* stream : all_streams().snapshot()) {
    // The lock keeps the last module, and so the stream, from going meanwhile.
    const std::lock_guard lock(stream->mutex_);
    if (&stream->gpu_ == &gpu && stream->users_ > 0 && !stream->may_be_capturing())
      std::ignore = gpu.driver().synchronize.attempt(stream->handle_);
  }
}

Stream::Stream(const Gpu& gpu, StreamHandle handle) : gpu_(gpu), handle_(handle) {}

bool Stream::may_be_capturing() const noexcept {
  CaptureStatus status = CaptureStatus::none;
  const int failure =
      gpu_.driver().get_capture.attempt(handle_, &status, nullptr, nullptr, nullptr, nullptr);
  return failure != 0 || status != CaptureStatus::none;
}

Stream::Use::Use(Stream* stream) : stream_(stream) {
  if (stream_ == nullptr) return;
  const std::lock_guard lock(stream_->mutex_);
  ++stream_->users_;
}

Stream::Use::~Use() {
  if (stream_ == nullptr) return;
  stream_->trim();
  release_finished_captures();
  {
    const std::lock_guard lock(stream_->mutex_);
    if (--stream_->users_ > 0) return;
    stream_->memory_.retire_all();
  }
  // The tensors that outlive the module are then freed without the stream.
  const Gpu& gpu = stream_->gpu_;
  const Gpu::Current current(gpu);
  if (!stream_->may_be_capturing())
    std::ignore = gpu.driver().synchronize.attempt(stream_->handle_);
  stream_->give_back_unused(/*is_idle=*/true);
  // Nothing ever destroys the default stream.
  stream_->is_abandoned_ = stream_->handle_ != nullptr;
}

std::byte* Stream::allocate(size_t bytes) {
  if (bytes == 0) return nullptr;
  Queue* queue = Queue::current_on(*this);
  std::byte* block = nullptr;
  if (queue != nullptr && queue->handle() != handle_) {
    // The stream's earlier work may still use any block of the pool.
    return allocate_in_new_segment(bytes, MemoryPool::block_size(bytes), queue->handle());
  }
  {
    const std::lock_guard lock(mutex_);
    block = memory_.allocate(bytes);
  }
  if (block == nullptr) {
    // Those that are left are all too small, and would pile up while sizes grow.
    if (queue == nullptr || !queue->is_captured()) give_back_unused(/*is_idle=*/false);
    block = allocate_in_new_segment(bytes, MemoryPool::segment_size(bytes), handle_);
  }
  if (queue != nullptr) queue->note_allocation(block, bytes);
  return block;
}

std::byte* Stream::allocate_in_new_segment(size_t bytes, size_t segment_size,
                                           StreamHandle first_user) {
  const Gpu::Current current(gpu_);
  Segment segment{};
  try {
    with_room([&] { segment = Segment::take(gpu_, segment_size, first_user); });
  } catch (const OutOfMemory&) {
    throw OutOfMemory(fmt::format("out of memory: cannot allocate {} bytes on the GPU", bytes));
  }
  const std::lock_guard lock(mutex_);
  return memory_.allocate_in(segment, bytes);
}

void Stream::free(std::byte* block) noexcept {
  {
    const std::lock_guard lock(mutex_);
    memory_.free(block);
    if (users_ > 0) return;
  }
  give_back_unused(/*is_idle=*/true);
}

Ref<Storage> Stream::arena(size_t bytes) {
  std::unique_lock lock(mutex_);
  const bool is_free = arena_ == nullptr || arena_->is_unique();
  if (is_free && arena_ != nullptr && arena_->size() >= bytes) return arena_;
  Ref<Storage> outgrown = is_free ? std::exchange(arena_, nullptr) : nullptr;
  lock.unlock();

  outgrown = nullptr;
  Ref<Storage> arena = make_ref<Storage>(bytes, this);
  lock.lock();
  if (arena_ == nullptr) arena_ = arena;
  return arena;
}

void Stream::with_room(const std::function<void()>& work) {
  try {
    return work();
  } catch (const OutOfMemory&) {
    trim_all();
  }
  work();
}

void Stream::trim() {
  std::unique_lock lock(mutex_);
  if (users_ == 0) return;
  Ref<Storage> arena = std::exchange(arena_, nullptr);
  lock.unlock();
  arena = nullptr;
  give_back_unused(/*is_idle=*/false);
}

/// Without a module, the stream may be gone, but then relight has no work on it either.
void Stream::give_back_unused(bool is_idle) noexcept {
  const Gpu::Current current(gpu_);
  // Waiting would spoil the host's capture.
  if (!is_idle && may_be_capturing()) return;
  std::unique_lock lock(mutex_);
  // Another thread may have loaded a module meanwhile.
  if (is_idle && users_ > 0) return;
  const std::vector<Segment> unused = memory_.take_unused();
  lock.unlock();
  if (!is_idle && !unused.empty()) std::ignore = gpu_.driver().synchronize.attempt(handle_);
  for (const Segment& segment : unused) segment.give_back(gpu_);
}

}  // namespace relight::cuda
