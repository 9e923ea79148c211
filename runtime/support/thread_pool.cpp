#include "runtime/support/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/support/usable_cores.h"
#include "runtime/support/wakeup.h"
#include "runtime/system/system.h"

namespace relight {
namespace {

/// Chunks are small enough that a slow thread delays the end of a loop by little.
constexpr int64_t chunks_per_thread = 8;
constexpr size_t cache_line = 64;

thread_local ThreadPool* current_pool = nullptr;
thread_local ThreadPool* overriding_pool = nullptr;

int64_t divide_up(int64_t a, int64_t b) { return (a - 1) / b + 1; }

}  // namespace

/// Runs one loop at a time. The caller waits for chunks, never for workers: a worker reads the
/// loop only while it holds a chunk, so one that comes late finds nothing, or the next loop.
class ThreadPool::Workers {
 public:
  explicit Workers(int threads) : thread_count_(threads), shares_(std::max(threads, 1)) {}

  ~Workers() {
    is_stopping_ = true;
    work_.notify();
    for (std::thread& thread : threads_) thread.join();
  }

  /// Returns false, having run nothing, if there is nobody to help.
  bool try_run(int64_t count, int64_t grain, RangeTask task) {
    if (thread_count_ <= 1 || is_busy_.exchange(true)) return false;
    const std::unique_ptr<std::atomic<bool>, Clear> turn(&is_busy_);
    // If this thread is pinned, the workers of all modules that share the pool would crowd there.
    while (std::ssize(threads_) < thread_count_ - 1)
      os::give_room(threads_.emplace_back(&Workers::serve, this, threads_.size() + 1),
                    thread_count_);

    const int64_t grains = divide_up(count, grain);
    const int64_t chunk_size = grain * divide_up(grains, chunks_per_thread * thread_count_);
    const auto chunks = static_cast<uint32_t>(divide_up(count, chunk_size));
    loop_ = {.task = &task, .count = count, .chunk_size = chunk_size};
    unfinished_ = chunks;
    const auto first_of = [&](int64_t thread) {
      return static_cast<uint32_t>((thread * chunks + thread_count_ - 1) / thread_count_);
    };
    for (int thread = thread_count_; thread-- > 0;)
      shares_[thread].unclaimed = Chunks{first_of(thread), first_of(thread + 1)};
    work_.notify();

    run_chunks(0);
    finish_.wait([this] { return unfinished_ == 0; });
    if (has_failed_) {
      has_failed_ = false;
      std::rethrow_exception(std::exchange(failure_, nullptr));
    }
    return true;
  }

 private:
  struct Clear {
    void operator()(std::atomic<bool>* flag) const { *flag = false; }
  };

  struct Loop {
    const RangeTask* task;
    int64_t count;
    int64_t chunk_size;
  };

  struct alignas(uint64_t) Chunks {
    uint32_t begin;
    uint32_t end;

    bool empty() const { return begin == end; }
  };

  /// Each thread has the same share of every loop, and so tends to get the elements that are in its
  /// cache. It runs them in order, which lets a kernel fetch ahead.
  struct alignas(cache_line) Share {
    std::atomic<Chunks> unclaimed = Chunks{0, 0};
  };

  void serve(size_t thread) {
    while (!is_stopping_) {
      run_chunks(thread);
      work_.wait([&] { return !shares_[thread].unclaimed.load().empty() || is_stopping_; });
    }
  }

  /// Runs the thread's own chunks from the front, and then those of the others from the back.
  void run_chunks(size_t thread) {
    uint32_t finished = 0;
    for (size_t turn = 0; turn < shares_.size(); ++turn) {
      std::atomic<Chunks>& unclaimed = shares_[(thread + turn) % shares_.size()].unclaimed;
      for (Chunks seen = unclaimed; !seen.empty(); seen = unclaimed) {
        Chunks rest = seen;
        const uint32_t chunk = turn == 0 ? rest.begin++ : --rest.end;
        if (!unclaimed.compare_exchange_weak(seen, rest)) continue;
        if (!has_failed_) run_chunk(chunk);
        ++finished;
      }
    }
    if (finished > 0 && unfinished_.fetch_sub(finished) == finished) finish_.notify();
  }

  void run_chunk(int64_t chunk) {
    const int64_t begin = chunk * loop_.chunk_size;
    try {
      (*loop_.task)(begin, begin + std::min(loop_.chunk_size, loop_.count - begin));
    } catch (...) {
      if (!has_failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  const int thread_count_;
  std::vector<std::thread> threads_;
  std::atomic<bool> is_busy_ = false;
  Wakeup work_;
  Wakeup finish_;

  Loop loop_ = {};
  std::vector<Share> shares_;
  std::atomic<uint32_t> unfinished_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::atomic<bool> is_stopping_ = false;
  std::exception_ptr failure_;
};

// A child cannot destroy the workers that it lacks, and so builds over them.
ThreadPool::ThreadPool(int threads)
    : threads_(threads),
      workers_(std::make_unique<Workers>(threads)),
      repair_([this] { std::construct_at(workers_.get(), threads_); }) {}

ThreadPool::~ThreadPool() = default;

std::shared_ptr<ThreadPool> ThreadPool::shared(int threads) {
  const ForkDelay delay;
  const int cores = usable_cores();
  if (threads == 0) threads = cores;

  static std::mutex mutex;
  // Never destroyed: a host may load a model while it exits.
  static auto& pools = *new std::vector<std::pair<int, std::weak_ptr<ThreadPool>>>();
  const std::lock_guard lock(mutex);
  std::erase_if(pools, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<ThreadPool> least_used;
  int count = 0;
  for (const auto& [size, pool] : pools) {
    if (size == threads && (count++ == 0 || pool.use_count() < least_used.use_count()))
      least_used = pool;
  }
  if (count >= cores / threads) {
    if (std::shared_ptr<ThreadPool> pool = least_used.lock()) return pool;
  }
  auto pool = std::make_shared<ThreadPool>(threads);
  pools.emplace_back(threads, pool);
  return pool;
}

ThreadPool::Scope::Scope(ThreadPool* pool)
    : outer_(std::exchange(current_pool, overriding_pool != nullptr ? overriding_pool : pool)) {}

ThreadPool::Scope::~Scope() { current_pool = outer_; }

ThreadPool::Override::Override(ThreadPool* pool)
    : outer_(std::exchange(overriding_pool, pool)), scope_(pool) {}

ThreadPool::Override::~Override() { overriding_pool = outer_; }

void parallel_for(int64_t count, int64_t grain, RangeTask task) {
  if (count <= 0) return;
  grain = std::max<int64_t>(grain, 1);
  const bool may_share = count > grain && current_pool != nullptr;
  if (!may_share || !current_pool->workers_->try_run(count, grain, task)) task(0, count);
}

}  // namespace relight
