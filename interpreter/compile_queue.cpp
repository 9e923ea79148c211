#include "interpreter/compile_queue.h"

#include "runtime/error.h"

namespace relight {

void CompileQueue::submit(Job job) {
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  stats_.is_busy = true;
  if (!thread_.joinable()) thread_ = std::thread(&CompileQueue::serve, this);
  changed_.notify_all();
}

void CompileQueue::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !stats_.is_busy; });
}

void CompileQueue::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
    changed_.notify_all();
  }
  if (thread_.joinable()) thread_.join();
}

void CompileQueue::check_not_stopping() const {
  const std::lock_guard lock(mutex_);
  check(!is_stopping_, "the compiler was stopped");
}

void CompileQueue::run(const Job& job) {
  const std::lock_guard one_at_a_time(running_);
  try {
    job();
  } catch (const Error& error) {
    const std::lock_guard lock(mutex_);
    stats_.failure = error.what();
    return;
  }
  const std::lock_guard lock(mutex_);
  ++stats_.compilations;
  stats_.last_finished = std::chrono::steady_clock::now();
}

CompilerStats CompileQueue::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

void CompileQueue::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return is_stopping_ || !jobs_.empty(); });
    if (is_stopping_) return;
    const Job job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    std::string failure;
    try {
      run(job);
    } catch (const std::exception& error) {
      failure = error.what();
    }
    lock.lock();
    if (!failure.empty()) stats_.failure = std::move(failure);
    stats_.is_busy = !jobs_.empty();
    changed_.notify_all();
  }
}

}  // namespace relight
