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

  ~CompileQueue() { stop(); }

  void submit(Job job);
  /// Returns once no job is queued or under way.
  void wait();
  /// Drops the queued jobs and waits for the one under way.
  void stop();
  /// A job calls this between its steps, so that `stop` waits only for one of them.
  void check_not_stopping() const;

  /// Runs a job on the calling thread instead. An `Error` or a lack of memory only goes
  /// into the statistics, but a fault of relight's own is thrown.
  void run(const Job& job);

  CompilerStats stats() const;

 private:
  void serve();
  void note_failure(std::string reason);

  mutable std::mutex mutex_;
  /// Held for the length of a job.
  std::mutex running_;
  std::condition_variable idle_;
  std::deque<Job> jobs_;
  CompilerStats stats_;
  bool is_stopping_ = false;
};

}  // namespace relight
