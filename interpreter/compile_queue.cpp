#include "interpreter/compile_queue.h"

#include <new>
#include <thread>

#include "runtime/error.h"
#include "runtime/memory_limit.h"

namespace relight {

void CompileQueue::submit(Job job) {
  const std::lock_guard lock(mutex_);
  if (!stats_.is_busy) std::thread(&CompileQueue::serve, this).detach();
  stats_.is_busy = true;
  jobs_.push_back(std::move(job));
}

void CompileQueue::wait() {
  std::unique_lock lock(mutex_);
  idle_.wait(lock, [&] { return !stats_.is_busy; });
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
