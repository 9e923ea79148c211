#include "runtime/cuda/stream.h"

#include <map>

#include "runtime/support/error.h"

namespace relight::cuda {
namespace {

/// A longer queue is flushed, which keeps the GPU busy while the call goes on.
constexpr size_t longest_queue = 256;
constexpr intptr_t per_thread_stream = 2;

}  // namespace

class Stream::Flushed {
 public:
  explicit Flushed(Stream& stream) : lock_(stream.mutex_), current_(stream.gpu_) {
    stream.issue_queue();
  }

 private:
  std::lock_guard<std::mutex> lock_;
  Gpu::Current current_;
};

Stream& Stream::get(std::optional<void*> handle) {
  static std::mutex mutex;
  static auto& streams = *new std::map<std::optional<void*>, Stream*>();
  check(reinterpret_cast<intptr_t>(handle.value_or(nullptr)) != per_thread_stream,
        "a module cannot use the per-thread CUDA stream, as its compiler has a thread of its own");
  const Gpu& gpu = Gpu::get();
  const std::lock_guard lock(mutex);
  Stream*& stream = streams[handle];
  if (stream == nullptr) {
    auto* native = static_cast<StreamHandle>(handle.value_or(nullptr));
    const Gpu::Current current(gpu);
    if (!handle) gpu.driver().create_stream(&native, non_blocking_stream);
    stream = new Stream(gpu, native);
  }
  return *stream;
}

Stream::Stream(const Gpu& gpu, StreamHandle handle)
    : gpu_(gpu), handle_(handle), memory_(gpu), replays_(gpu.driver()) {}

std::byte* Stream::allocate(size_t bytes) {
  if (bytes == 0) return nullptr;
  std::byte* block = nullptr;
  try {
    with_room([&] {
      const std::lock_guard lock(mutex_);
      block = memory_.allocate(bytes);
    });
  } catch (const OutOfMemory&) {
    throw OutOfMemory(fmt::format("out of memory: cannot allocate {} bytes on the GPU", bytes));
  }
  return block;
}

void Stream::with_room(const std::function<void()>& work) {
  try {
    return work();
  } catch (const OutOfMemory&) {
    const Flushed flushed(*this);
    gpu_.driver().synchronize(handle_);
    memory_.release();
  }
  work();
}

void Stream::free(std::byte* block, size_t bytes) noexcept {
  const std::lock_guard lock(mutex_);
  memory_.free(block, bytes);
}

void Stream::enqueue(Command command) {
  if (std::holds_alternative<Gemm>(command)) {
    with_room([&] {
      const std::lock_guard lock(mutex_);
      if (blas_) return;
      const Gpu::Current current(gpu_);
      blas_.emplace(gpu_);
    });
  }
  std::unique_lock lock(mutex_);
  queue_.push_back(std::move(command));
  if (queue_.size() < longest_queue) return;
  lock.unlock();
  flush();
}

void Stream::flush() { const Flushed flushed(*this); }

void Stream::synchronize() {
  flush();
  const Gpu::Current current(gpu_);
  gpu_.driver().synchronize(handle_);
}

void Stream::upload(std::byte* to, std::span<const std::byte> from) {
  if (from.empty()) return;
  const Flushed flushed(*this);
  gpu_.driver().upload(to, from.data(), from.size(), handle_);
}

void Stream::download(std::span<std::byte> to, const std::byte* from) {
  if (to.empty()) return;
  flush();
  const Gpu::Current current(gpu_);
  gpu_.driver().download(to.data(), from, to.size(), handle_);
  gpu_.driver().synchronize(handle_);
}

void Stream::issue_queue() {
  const auto issue_all = [&](StreamHandle stream) {
    for (Command& command : queue_) issue(command, stream);
  };
  try {
    if (!failure_.empty()) throw Error(failure_);
    if (const ExecutableHandle graph = replays_.find(queue_, issue_all)) {
      gpu_.driver().launch_graph(graph, handle_);
    } else {
      issue_all(handle_);
    }
  } catch (const Error& error) {
    failure_ = error.what();
    queue_.clear();
    throw;
  }
  queue_.clear();
}

void Stream::issue(Command& command, StreamHandle stream) {
  if (const Gemm* gemm = std::get_if<Gemm>(&command)) return blas_->issue(*gemm, stream);
  auto& launch = std::get<KernelLaunch>(command);
  SmallVector<void*, 32> parameters;
  for (int64_t& argument : launch.arguments) parameters.push_back(&argument);
  gpu_.driver().launch_kernel(launch.function, launch.blocks_x, launch.blocks_y, 1, launch.threads,
                              1, 1, 0, stream, parameters.data(), nullptr);
}

}  // namespace relight::cuda
