#include "runtime/cuda/queue.h"

#include <bit>
#include <mutex>

#include "runtime/cuda/blas.h"
#include "runtime/cuda/recording.h"
#include "runtime/memory/memory_limit.h"

namespace relight::cuda {
namespace {

constinit thread_local Queue* current_queue = nullptr;

/// Pinned memory for some words. A copy into it does not hold the host up, and so can share the
/// wait of another.
class PinnedWords {
 public:
  explicit PinnedWords(const Driver& driver) {
    constexpr unsigned for_all_contexts = 1;
    constexpr size_t count = 4096 / sizeof(Queue::Words);
    const std::lock_guard lock(spare().mutex);
    std::vector<Queue::Words*>& free = spare().free;
    if (free.empty()) {
      void* page = nullptr;
      driver.allocate_pinned(&page, count * sizeof(Queue::Words), for_all_contexts);
      for (Queue::Words& each : std::span(static_cast<Queue::Words*>(page), count))
        free.push_back(&each);
    }
    words = free.back();
    free.pop_back();
  }
  PinnedWords(const PinnedWords&) = delete;
  PinnedWords& operator=(const PinnedWords&) = delete;
  ~PinnedWords() {
    const std::lock_guard lock(spare().mutex);
    spare().free.push_back(words);
  }

  Queue::Words* words;

 private:
  struct Spare {
    std::mutex mutex;
    std::vector<Queue::Words*> free;
  };
  static Spare& spare() {
    static auto& all = *new Spare();
    return all;
  }
};

}  // namespace

Queue::Queue(Stream& stream, StreamHandle handle)
    : stream_(stream), gpu_(stream.gpu()), handle_(handle) {
  if (const GraphHandle graph = is_aside() ? nullptr : gpu_.capture_on(handle)) {
    captured_ = &resources_kept_by(gpu_, graph);
  } else {
    release_finished_captures();
  }
  outer_ = std::exchange(current_queue, this);
}

Queue::~Queue() { current_queue = outer_; }

Queue* Queue::current_on(const Stream& stream) {
  return current_queue != nullptr && &current_queue->stream_ == &stream ? current_queue : nullptr;
}

void Queue::use(Stream& stream, const std::function<void(Queue&)>& work) {
  if (Queue* current = current_on(stream)) return work(*current);
  Queue brief(stream);
  work(brief);
  brief.flush();
}

void Queue::submit(Command command) {
  auto* launch = std::get_if<KernelLaunch>(&command);
  if (launch != nullptr && joins_waiting(*launch)) {
    // The parameters of the stages that a launch leaves out are 0.
    for (size_t index = 0; index < launch->arguments.size(); ++index)
      waiting_->arguments[index] |= launch->arguments[index];
    return;
  }
  flush();
  const bool waits = launch != nullptr && launch->function->is_sequence;
  if (launch != nullptr && (waits || is_captured()))
    kept().codes.push_back(launch->function->code->shared_from_this());
  if (waits) {
    waiting_ = std::move(*launch);
  } else {
    issue(command);
  }
}

bool Queue::joins_waiting(const KernelLaunch& stages) const {
  return waiting_ && waiting_->function == stages.function &&
         std::cmp_less_equal(std::bit_width<uint64_t>(waiting_->arguments.front()),
                             std::countr_zero<uint64_t>(stages.arguments.front()));
}

void Queue::flush() {
  if (!waiting_) return;
  Command command = *std::exchange(waiting_, std::nullopt);
  // Freeing these may call the host, which may use the stream.
  const Resources used = std::exchange(kept_, {});
  issue(command);
}

void Queue::issue(Command& command) {
  if (const Gemm* gemm = std::get_if<Gemm>(&command)) {
    const std::span scratch = workspace();
    Stream::with_room([&] { issue_gemm(gpu_, *gemm, handle_, scratch); });
  } else {
    const LaunchParameters parameters(std::get<KernelLaunch>(command));
    const auto& [function, grid, block, shared_bytes, arguments, extra] = parameters.node;
    gpu_.driver().launch_kernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                                shared_bytes, handle_, arguments, extra);
  }
  ++launches_;
  if (recorder_ != nullptr) recorder_->add(command);
}

std::span<std::byte> Queue::workspace() {
  if (workspace_ == nullptr) {
    // It is no tensor of the module's.
    const MemoryLimit::Scope unlimited(nullptr);
    workspace_ = make_ref<Storage>(blas_workspace_size(gpu_), &stream_);
    keep(workspace_);
  }
  return {workspace_->data(), workspace_->size()};
}

void Queue::launch_graph(ExecutableHandle graph, int64_t kernels) {
  begin_transfer();
  gpu_.driver().launch_graph(graph, handle_);
  launches_ += kernels;
}

void Queue::begin_transfer() {
  flush();
  if (recorder_ != nullptr) recorder_->spoil();
}

void Queue::upload(std::byte* to, std::span<const std::byte> from) {
  if (from.empty()) return;
  check(!is_captured(), "a CUDA graph that is being captured cannot take data from the CPU");
  begin_transfer();
  gpu_.driver().upload(to, from.data(), from.size(), handle_);
  if (is_aside()) wait();
}

void Queue::copy(std::byte* to, std::span<const std::byte> from) {
  if (from.empty()) return;
  begin_transfer();
  gpu_.driver().copy(to, from.data(), from.size(), handle_);
  if (is_aside()) wait();
}

void Queue::fill(std::span<std::byte> to, uint8_t value) {
  begin_transfer();
  gpu_.driver().fill(to.data(), value, to.size(), handle_);
}

void Queue::download(std::span<std::byte> to, const std::byte* from) {
  check(!is_captured(),
        "the call needs a result on the CPU, which a CUDA graph that is being "
        "captured cannot wait for");
  begin_transfer();
  const Driver& driver = gpu_.driver();
  std::optional<PinnedWords> seen;
  if (watched_ != nullptr)
    driver.download(seen.emplace(driver).words, watched_, sizeof(Words), handle_);
  if (!to.empty()) driver.download(to.data(), from, to.size(), handle_);
  driver.synchronize(handle_);
  ++waits_;
  if (std::exchange(watched_, nullptr) != nullptr) inspect_(*seen->words);
}

void Queue::watch(const std::byte* words, std::function<void(const Words&)> inspect) {
  watched_ = words;
  inspect_ = std::move(inspect);
}

void Queue::note_allocation(const std::byte* block, size_t bytes) {
  if (recorder_ != nullptr) recorder_->add_block(address_of(block), bytes);
}

}  // namespace relight::cuda
