#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "compiler/frontend/program.h"
#include "interpreter/engine.h"

namespace relight {

/// One method in both tiers, and the policy that moves calls between them.
///
/// A call runs in a *unit*: the whole baseline graph, or the continuation from one of its resume
/// points. A unit is interpreted until it is hot, and then gets an optimized *version*. A failed
/// guard and a hot loop both end the run and hand its live values to the unit of their resume
/// point, so the stack never grows. A version whose guards keep failing is replaced by one from the
/// wider profile.
class Function {
 public:
  /// With these, a method is compiled at most ten times. The last version of a unit speculates on
  /// nothing, and so never fails.
  static constexpr int most_entry_versions = 6;
  static constexpr int most_continuation_versions = 4;

  Function(Method method, Engine& engine);
  ~Function();

  const Schema& signature() const { return signature_; }
  /// Consumes the arguments. `gpu` is null on the CPU, and `own` for a module without any.
  Value call(std::span<Value> arguments, CallStats& stats, GpuCall* gpu, const OwnSlots* own);

  /// The baseline graph or a continuation with the guesses so far, as the optimizer would get it.
  std::unique_ptr<Graph> profiled_graph(std::optional<size_t> resume_index = {});

 private:
  struct Version;
  struct Unit;

  Unit& continuation(uint32_t resume_index);
  const Version* version_to_enter(Unit& unit);
  void request_version(Unit& unit);
  void build_version(Unit& unit, std::unique_ptr<Graph> graph);
  CompiledKernel compile_kernel(const Kernel& kernel) const;
  std::variant<Value, Transfer> run(Unit& unit, const Version* version, std::span<Value> arguments,
                                    Context& context);
  std::variant<Value, Transfer> run_within_limit(Unit& unit, const Version* version,
                                                 std::span<Value> arguments, Context& context);
  std::variant<Value, Transfer> run_baseline(Unit& unit, std::span<Value> arguments,
                                             Context& context);
  static void count_failure(const Version& version, const Transfer& exit);

  Engine& engine_;
  /// Null if nobody listens.
  const Observer* const observer_;
  const Schema signature_;
  std::unique_ptr<Unit> entry_;
  std::vector<const Node*> resume_points_;

  /// By resume point, and null until first needed.
  std::vector<std::atomic<Unit*>> continuations_;
  std::mutex continuations_mutex_;
  std::deque<std::unique_ptr<Unit>> owned_continuations_;

  /// A thread that finds this taken goes without recording, and never waits.
  std::mutex profile_mutex_;
  Profile profile_;
  int continuation_versions_ = 0;

  std::atomic<bool> has_baseline_lacked_memory_ = false;
};

}  // namespace relight
