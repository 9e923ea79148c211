#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "interpreter/tiering/guard_stress.h"

namespace relight::stress {

/// The `number`th execution of a guard, counted from 1.
struct Execution {
  const Node* guard;
  int64_t number;
};

/// What is done to one call.
struct Plot {
  /// The guards to fail, in order. Each is counted from the failure before it.
  std::vector<Execution> failures;
  /// How many chances to move to optimized code are let pass.
  int64_t delay = 0;
  /// Every Nth check fails too, unless this is 0.
  int64_t period = 0;
};

/// Carries out a plot, and notes what else could be done to the call.
class Saboteur : public Interference {
 public:
  void begin(Plot plot) {
    auto graphs = std::move(graphs_);
    *this = {};
    graphs_ = std::move(graphs);
    plot_ = std::move(plot);
  }

  /// From now on it does nothing and keeps nothing, so that several threads may make calls.
  void stand_aside() { is_aside_ = true; }

  void meet(std::shared_ptr<const Graph> optimized) override {
    if (!is_aside_) graphs_.push_back(std::move(optimized));
  }

  bool fails(const Node* guard) override {
    if (is_aside_) return false;
    if (plot_.period > 0 && ++checks_ % plot_.period == 0) return true;
    const auto [place, is_new] = places_.try_emplace(guard, last_executions_.size());
    if (is_new) last_executions_.push_back({guard, 0});
    const int64_t number = ++last_executions_[place->second].number;

    if (done_.size() == plot_.failures.size()) return false;
    const Execution& due = plot_.failures[done_.size()];
    if (due.guard != guard || due.number != number) return false;
    done_.push_back(due);
    places_.clear();
    last_executions_.clear();
    return true;
  }

  bool withholds_code() override { return !is_aside_ && chances_++ < plot_.delay; }

  /// The failures that came about. Code that has been replaced meanwhile cuts them short.
  const std::vector<Execution>& done() const { return done_; }
  /// The last execution of each guard that held after the failures that came about.
  const std::vector<Execution>& last_executions() const { return last_executions_; }
  int64_t chances() const { return chances_; }

 private:
  /// Plots name guards, which must outlast their versions.
  std::vector<std::shared_ptr<const Graph>> graphs_;
  Plot plot_;
  std::vector<Execution> done_;
  std::vector<Execution> last_executions_;
  std::unordered_map<const Node*, size_t> places_;
  int64_t checks_ = 0;
  int64_t chances_ = 0;
  bool is_aside_ = false;
};

}  // namespace relight::stress
