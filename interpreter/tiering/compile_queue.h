#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "interpreter/options.h"
#include "runtime/support/fork_safety.h"

namespace relight {

/// Runs compilations one at a time, on a thread that lasts only while there are some. A fork waits
/// for the one under way, and both processes go on with those that are queued.
class CompileQueue {
 public:
  using Job = std::function<void()>;

  /// A strict queue lets a fault of relight's own out of `run`.
  explicit CompileQueue(bool is_strict) : is_strict_(is_strict) {}
  ~CompileQueue() { stop(); }

  void submit(Job job);
  /// Starts a thread for the jobs that a forked child has inherited. That is left until the child
  /// uses the module, as most only run another program.
  void resume() {
    if (is_orphaned_.load(std::memory_order_relaxed)) [[unlikely]] {
      adopt_jobs();
    }
  }
  /// Returns once no job is queued or under way.
  void wait();
  /// Drops the queued jobs and waits for the one under way.
  void stop();
  /// A job calls this between its steps, so that `stop` waits only for one of them.
  void check_not_stopping() const;

  /// Runs a job on the calling thread instead of the queue's. A failure only goes into the
  /// statistics.
  void run(const Job& job);
  void note_compilation(std::chrono::duration<double> time);
  void note_failure(std::string reason);

  CompilerStats stats() const;

 private:
  /// The caller holds `mutex_`.
  void start_thread();
  void serve();
  void adopt_jobs();
  void forget_threads();

  const bool is_strict_;
  mutable std::mutex mutex_;
  /// This mutex is held for the length of a job.
  std::mutex running_;
  std::condition_variable idle_;
  std::deque<Job> jobs_;
  CompilerStats stats_;
  bool is_stopping_ = false;
  /// Whether there are jobs, but the thread for them stayed in the parent process.
  std::atomic<bool> is_orphaned_ = false;
  const ForkRepair repair_{[this] { forget_threads(); }};
};

}  // namespace relight
