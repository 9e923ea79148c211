#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace relight {

class Graph;
class Node;

/// Decides where calls change tiers, in place of the engine. No choice may change what a call does.
class Interference {
 public:
  virtual ~Interference() = default;

  /// The engine calls this with each version's graph, before any of its guards is checked.
  virtual void meet(std::shared_ptr<const Graph> optimized) = 0;
  /// Whether to fail a guard, which is asked whenever one holds.
  virtual bool fails(const Node* guard) = 0;
  /// Whether to keep a call in the interpreter, which is asked wherever it could move to optimized
  /// code: at its start, at each iteration of an interpreted loop, and after an exit.
  virtual bool withholds_code() = 0;
};

/// Makes every Nth guard check fail, counted over all calls, and those that an interference picks.
class GuardStress {
 public:
  explicit GuardStress(int64_t period, Interference* interference = nullptr)
      : is_on_(period > 0 || interference != nullptr),
        period_(period),
        interference_(interference) {}

  bool is_on() const { return is_on_; }
  /// Asked of a guard that holds, and only while it `is_on`.
  bool fails(const Node* guard);
  bool withholds_code() { return interference_ != nullptr && interference_->withholds_code(); }

 private:
  const bool is_on_;
  const int64_t period_;
  Interference* const interference_;
  std::atomic<int64_t> checks_ = 0;
};

}  // namespace relight
