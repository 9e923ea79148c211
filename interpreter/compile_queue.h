#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "interpreter/options.h"

namespace relight {

/// Runs compilations one at a time, on a thread that lasts only while there are some. So a process
/// that forks in between can go on compiling on both sides.
class CompileQueue {
 public:
  using Job = std::function<void()>;

  /// A strict one lets a fault of relight's own out of `run`.
  explicit CompileQueue(bool is_strict) : is_strict_(is_strict) {}
  ~CompileQueue() { stop(); }

  void submit(Job job);
  /// Returns once no job is queued or under way.
  void wait();
  /// Drops the queued jobs and waits for the one under way.
  void stop();
  /// A job calls this between its steps, so that `stop` waits only for one of them.
  void check_not_stopping() const;

  /// Runs a job on the calling thread instead. A failure only goes into the statistics.
  void run(const Job& job);
  void note_failure(std::string reason);

  CompilerStats stats() const;

 private:
  void serve();

  const bool is_strict_;
  mutable std::mutex mutex_;
  /// Held for the length of a job.
  std::mutex running_;
  std::condition_variable idle_;
  std::deque<Job> jobs_;
  CompilerStats stats_;
  bool is_stopping_ = false;
};

}  // namespace relight
