#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <stdexcept>
#include <string>

#include "tools/cli/stress/comparison.h"
#include "tools/cli/stress/saboteur.h"
#include "tools/cli/stress/subject.h"

namespace relight::stress {

/// Ends a stage. The message says what was done, and what came of it.
class Difference : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Tally {
  /// Calls that were compared, and those of them that entered optimized code.
  int64_t trials = 0;
  int64_t optimized = 0;
  int64_t bailouts = 0;
  int64_t compilations = 0;
  double largest_deviation = 0;

  Tally& operator+=(const Tally& other);
};

/// A call and what the interpreter makes of it, to be tried again and again from one state.
struct Scene {
  /// A name for reports, such as `call 3`.
  std::string name;
  Call arguments;
  Outcome expected;
};

/// Scenes in the order in which they are to be tried.
using History = std::vector<const Scene*>;

/// A model loaded twice: once for the interpreter alone, and once to be optimized and sabotaged.
/// While it lives, standard output is collected for comparison.
class Duel {
 public:
  using Watcher = std::function<void(const Tally&)>;

  /// `engine` is for the optimized side. `watcher` is told after each trial, and may be null.
  Duel(const Subject& subject, Options engine, Watcher watcher);
  ~Duel();

  /// Makes the subject's next call on both sides, and starts over after its last.
  void advance();
  int64_t calls_made() const { return calls_made_; }
  /// Whether each of the subject's calls has entered optimized code.
  bool has_optimized_each() const { return optimized_calls_.size() == subject_.calls.size(); }

  Attributes::Named attributes() const { return interpreted_.module->attributes().all(); }
  /// Sets the attribute on both sides, as a host would.
  void set_attribute(const std::string& name, const Value& value);

  /// The call that `advance` would make.
  Scene next_scene();
  /// A scene serves until the next `advance`.
  Scene scene(std::string name, const Call& arguments);
  /// Gives nothing if the call takes far longer than any so far: a loop may never end on such
  /// arguments.
  std::optional<Scene> scene_if_brief(std::string name, const Call& arguments);
  /// Leaves both sides' state as it is. `what` tells of the plot, to follow the scene's name.
  const Saboteur& attempt(const Scene& scene, Plot plot = {}, std::string_view what = "");

  /// Tries each history on a thread of its own, all at once. Their printed text is not compared, as
  /// it mingles.
  void race(std::span<const History> histories);
  bool may_race() const;

  std::vector<VersionReport> versions() const { return optimized_.module->versions(); }
  bool may_attempt() const { return tally_.trials - calls_made_ < subject_.most_trials; }
  const Tally& tally() const { return tally_; }

 private:
  class CollectedOutput;
  struct Side {
    std::unique_ptr<Module> module;
    /// This side's arguments, with what the calls so far have written to them.
    std::vector<Call> calls;
  };

  Side load(Options engine) const;
  /// Leaves what was printed to `output_`, so any thread may use it.
  Outcome call_silently(Module& module, const Call& arguments, CallStats& stats) const;
  Outcome call(Module& module, const Call& arguments, CallStats& stats);
  Outcome call_on_copies(Module& module, const Call& arguments, CallStats& stats);
  void judge(const std::string& situation, const Outcome& expected,
             const std::function<Outcome(CallStats&)>& make_call);
  size_t next_index() const { return calls_made_ % subject_.calls.size(); }
  std::string next_name() const;

  const Subject& subject_;
  const Watcher watcher_;
  Saboteur saboteur_;
  Side interpreted_;
  Side optimized_;
  const std::unique_ptr<CollectedOutput> output_;
  Comparison comparison_;
  Tally tally_;
  int64_t calls_made_ = 0;
  std::set<size_t> optimized_calls_;
  /// The seconds of the slowest call that `advance` made in the interpreter.
  double slowest_call_ = 0;
};

}  // namespace relight::stress
