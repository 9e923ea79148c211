#include "interpreter/tiering/compile_queue.h"

#include <memory>
#include <new>
#include <thread>

#include "runtime/memory/memory_limit.h"
#include "runtime/support/error.h"
#include "runtime/system/system.h"

namespace relight {

void CompileQueue::submit(Job job) {
  const ForkDelay delay;
  const std::lock_guard lock(mutex_);
  start_thread();
  jobs_.push_back(std::move(job));
}

void CompileQueue::start_thread() {
  if (stats_.is_busy) return;
  std::thread thread(&CompileQueue::serve, this);
  // Compiling must not take a real-time thread's core.
  os::make_ordinary(thread);
  thread.detach();
  stats_.is_busy = true;
  is_orphaned_ = false;
}

void CompileQueue::adopt_jobs() {
  const ForkDelay delay;
  const std::lock_guard lock(mutex_);
  if (is_orphaned_ && !is_stopping_) start_thread();
}

void CompileQueue::forget_threads() {
  reclaim(mutex_);
  reclaim(running_);
  std::construct_at(&idle_);
  stats_.is_busy = false;
  is_orphaned_ = !jobs_.empty();
}

void CompileQueue::wait() {
  resume();
  std::unique_lock lock(mutex_);
  idle_.wait(lock, [&] { return !stats_.is_busy; });
  lock.unlock();
  // A calling thread may be running one.
  const std::lock_guard after_that(running_);
}

void CompileQueue::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  wait();
}

void CompileQueue::check_not_stopping() const {
  const std::lock_guard lock(mutex_);
  check(!is_stopping_, "the compiler was stopped");
}

void CompileQueue::run(const Job& job) {
  const ForkDelay delay(ForkDelay::Length::lengthy);
  const std::lock_guard one_at_a_time(running_);
  // Whichever thread compiles, the constants that it makes are no part of a call.
  const MemoryLimit::Scope unlimited(nullptr);
  try {
    job();
  } catch (const Error& error) {
    note_failure(error.what());
  } catch (const std::bad_alloc&) {
    note_failure("out of memory");
  } catch (const std::exception& fault) {
    if (is_strict_) throw;
    note_failure(fmt::format("internal error: {}", fault.what()));
  }
}

void CompileQueue::note_compilation(std::chrono::duration<double> time) {
  const std::lock_guard lock(mutex_);
  ++stats_.compilations;
  stats_.seconds += time.count();
  stats_.last_finished = std::chrono::steady_clock::now();
}

void CompileQueue::note_failure(std::string reason) {
  const ForkDelay delay;
  const std::lock_guard lock(mutex_);
  ++stats_.failures;
  stats_.failure = std::move(reason);
}

CompilerStats CompileQueue::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

void CompileQueue::serve() {
  while (true) {
    // A job that has left the queue would be lost to a child.
    const ForkDelay delay(ForkDelay::Length::lengthy);
    std::unique_lock lock(mutex_);
    if (is_stopping_ || jobs_.empty()) {
      stats_.is_busy = false;
      idle_.notify_all();
      return;
    }
    const Job job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    try {
      run(job);
    } catch (const std::exception& error) {
      note_failure(error.what());
    }
  }
}

}  // namespace relight
