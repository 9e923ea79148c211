#include "interpreter/compile_queue.h"

#include <new>
#include <thread>

#include <pthread.h>
#include <unistd.h>

#include "runtime/error.h"
#include "runtime/memory_limit.h"

namespace relight {
namespace {

/// A new thread is scheduled as its maker is, and compiling must not take a real-time thread's
/// core.
void make_ordinary(std::thread& thread) {
  int policy = SCHED_OTHER;
  sched_param priority = {};
  pthread_getschedparam(thread.native_handle(), &policy, &priority);
  if (policy == SCHED_FIFO || policy == SCHED_RR) {
    priority.sched_priority = 0;
    pthread_setschedparam(thread.native_handle(), SCHED_OTHER, &priority);
  }
  if (cpu_set_t cores; sched_getaffinity(getpid(), sizeof(cores), &cores) == 0)
    pthread_setaffinity_np(thread.native_handle(), sizeof(cores), &cores);
}

}  // namespace

void CompileQueue::submit(Job job) {
  const std::lock_guard lock(mutex_);
  if (!stats_.is_busy) {
    std::thread thread(&CompileQueue::serve, this);
    make_ordinary(thread);
    thread.detach();
  }
  stats_.is_busy = true;
  jobs_.push_back(std::move(job));
}

void CompileQueue::wait() {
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
  const std::lock_guard one_at_a_time(running_);
  // Whichever thread compiles, the constants that it makes are no part of a call.
  const MemoryLimit::Scope unlimited(nullptr);
  try {
    job();
  } catch (const Error& error) {
    return note_failure(error.what());
  } catch (const std::bad_alloc&) {
    return note_failure("out of memory");
  } catch (const std::exception& fault) {
    if (is_strict_) throw;
    return note_failure(fmt::format("internal error: {}", fault.what()));
  }
  const std::lock_guard lock(mutex_);
  ++stats_.compilations;
  stats_.last_finished = std::chrono::steady_clock::now();
}

void CompileQueue::note_failure(std::string reason) {
  const std::lock_guard lock(mutex_);
  ++stats_.failures;
  stats_.failure = std::move(reason);
}

CompilerStats CompileQueue::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

void CompileQueue::serve() {
  std::unique_lock lock(mutex_);
  while (!is_stopping_ && !jobs_.empty()) {
    const Job job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    try {
      run(job);
    } catch (const std::exception& error) {
      note_failure(error.what());
    }
    lock.lock();
  }
  stats_.is_busy = false;
  idle_.notify_all();
}

}  // namespace relight
