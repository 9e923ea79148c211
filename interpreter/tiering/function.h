#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "compiler/frontend/program.h"
#include "interpreter/tiering/engine.h"

namespace relight {

class Policy;
struct SavedTrack;
struct Unit;

/// One method in both tiers.
///
/// A call is a series of *runs*, each in a *unit*: the whole baseline graph, or the continuation
/// from one of its resume points. The `Policy` gives a run an optimized version of its unit, or
/// leaves it to the interpreter. A failed guard and a hot loop both end the run and hand its live
/// values to the unit of their resume point, so the stack never grows.
class Function {
 public:
  /// The method's graph has been through `tidy_baseline`.
  Function(std::string name, Method method, Engine& engine);
  ~Function();

  const Schema& signature() const { return signature_; }
  /// Whether its calls record what they compute, in order to differentiate it.
  bool has_tape() const { return has_tape_; }
  /// Consumes the arguments. `gpu` is null on the CPU, and `own` for a module without any.
  Value call(std::span<Value> arguments, CallStats& stats, GpuCall* gpu, const OwnSlots* own,
             bool is_rehearsal = false);

  /// The baseline graph or a continuation as the optimizer would get it, with the guesses for the
  /// class of call that was last interpreted.
  std::unique_ptr<Graph> profiled_graph(std::optional<size_t> resume_index = {});

  /// A hash of the baseline graph's structure, which is the same on every machine.
  uint64_t fingerprint() const;
  /// See `Policy::restore`.
  void restore(SavedTrack saved, const Backend* packed);

  Policy& policy() const { return *policy_; }

 private:
  class Call;

  Unit& continuation(uint32_t resume_index);

  Engine& engine_;
  const Schema signature_;
  const bool has_tape_;
  std::unique_ptr<Unit> entry_;
  std::vector<const Node*> resume_points_;

  /// The continuation from each resume point, which is null until first needed.
  std::vector<std::atomic<Unit*>> continuations_;
  std::mutex continuations_mutex_;
  std::deque<std::unique_ptr<Unit>> owned_continuations_;

  const std::unique_ptr<Policy> policy_;
};

}  // namespace relight
