#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "interpreter/module/module.h"
#include "runtime/support/fork_safety.h"

namespace relight {

struct RehearsedCall {
  /// Whether it stayed in optimized code from start to end.
  bool is_settled = true;
  std::optional<std::string> error;
};

/// Makes a sequence of calls on clones of the module, again and again until more would bring no
/// better code. Tells how each call went the last time.
std::vector<RehearsedCall> rehearse_in_order(Module& module, std::string_view method,
                                             std::span<const std::vector<Value>> calls);

/// Brings compiled code about for example calls, by making them on clones and on copies of the
/// arguments. It keeps the latest examples, since the code for a new one of their class replaces
/// theirs. A module and its clones share one.
class WarmUp {
 public:
  /// Returns once this call and the earlier ones stay in optimized code, if the module may compile.
  /// Fails if this call or a compilation does.
  void add(Module& module, std::string_view method, std::span<const Value> arguments);

  /// Makes the method's calls again, for the sake of the memory that this thread then holds.
  void repeat(Module& module, std::string_view method);

 private:
  struct Example {
    std::string method;
    std::vector<Value> arguments;
  };

  /// Returns whether all the examples stayed in optimized code.
  bool rehearse_each(Module& module, std::string_view method);
  void settle(Module& module, std::string_view method);

  std::mutex mutex_;
  /// The examples, with the newest first.
  std::deque<Example> examples_;
  /// A thread that stayed in the parent process may have been changing the examples.
  const ForkRepair repair_{[this] {
    if (reclaim(mutex_)) std::construct_at(&examples_);
  }};
};

}  // namespace relight
