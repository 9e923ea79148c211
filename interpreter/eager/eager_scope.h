#pragma once

// *Eager* work is what a host computes between its calls of modules, one operator at a time.

#include "interpreter/bytecode/interpreted_tape.h"
#include "runtime/support/thread_pool.h"

namespace relight {

/// Sets how many threads a kernel of eager work may use, in the whole process. 0 means one for each
/// usable core.
void set_eager_threads(int threads);
ThreadPool& eager_pool();

/// While it lives, this thread does eager work, which the host's tape records.
class EagerScope {
 public:
  EagerScope();
  EagerScope(const EagerScope&) = delete;
  EagerScope& operator=(const EagerScope&) = delete;
  ~EagerScope();

  Context& context() { return context_; }
  Tape& tape() const { return *context_.tape; }

 private:
  const ThreadPool::Override threads_{&eager_pool()};
  CallStats stats_;
  Context context_{stats_};
  InterpretedTape tape_{context_, hosts_tape};
  const bool was_recording_;
};

}  // namespace relight
