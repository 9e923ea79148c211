#include "interpreter/eager/eager_scope.h"

#include <map>
#include <mutex>

#include "runtime/support/error.h"
#include "runtime/support/fork_safety.h"

namespace relight {
namespace {

constinit std::atomic<ThreadPool*> chosen_pool = nullptr;
/// This is PyTorch's grad mode.
constinit thread_local bool is_recording = true;

ThreadPool* pool_of(int threads) {
  static std::mutex mutex;
  // Another thread may still be using the last choice, so no pool is freed.
  static std::map<int, std::shared_ptr<ThreadPool>> pools;
  const ForkDelay delay;
  const std::lock_guard lock(mutex);
  std::shared_ptr<ThreadPool>& pool = pools[threads];
  if (pool == nullptr) pool = ThreadPool::shared(threads);
  return pool.get();
}

}  // namespace

void set_eager_threads(int threads) {
  check(threads >= 0, "the number of threads cannot be negative");
  // Some hosts say it again before each call.
  if (const ThreadPool* pool = chosen_pool; pool == nullptr || pool->threads() != threads)
    chosen_pool = pool_of(threads);
}

ThreadPool& eager_pool() {
  if (ThreadPool* none = nullptr; chosen_pool == nullptr)
    chosen_pool.compare_exchange_strong(none, pool_of(0));
  return *chosen_pool;
}

EagerScope::EagerScope() : was_recording_(is_recording) { tape().is_enabled = is_recording; }

EagerScope::~EagerScope() {
  if (tape().is_enabled != was_recording_) is_recording = tape().is_enabled;
}

}  // namespace relight
