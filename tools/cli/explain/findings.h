#pragma once

// What `explain` learns from the engine's events. Compilation is on the calling thread.

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "interpreter/events.h"
#include "tools/cli/explain/demand.h"

namespace relight {

/// A value as the profile had it when a version was compiled.
struct ProfiledValue {
  std::string name;
  /// The guess in words, which is empty if no guess covers what was seen.
  std::string guess;
  bool is_argument;
};

struct VersionFindings {
  CodeId code;
  /// The optimized graph, or null if the compilation failed.
  std::shared_ptr<const Graph> graph;
  /// The version's report, whose calls and end `Findings::update` brings up to date.
  VersionReport report;
  /// The profiled values, by their sites.
  std::map<uint32_t, ProfiledValue> profile;
};

struct GuardFindings {
  struct Sighting {
    std::string text;
    /// Where the first call that brought it stands among those given, from 1.
    size_t call;
    int64_t count = 0;
  };

  /// What the guard met until the code had settled, in the order of first appearance.
  std::vector<Sighting> sightings;
  int64_t settled_failures = 0;
};

/// The totals of one step over the settled passes.
struct StepFindings {
  int64_t runs = 0;
  int64_t launches = 0;
  double seconds = 0;
  Demand demand;
};

class Findings {
 public:
  Findings();

  void observe(const Event& event);
  void update(std::span<const VersionReport> reports);
  void begin_call(size_t number) { call_ = number; }
  /// Passes are timed only from the first call of this on.
  void begin_settled_pass() { ++passes_; }

  int64_t passes() const { return passes_; }
  /// The time of the settled passes, less what observing them took.
  double seconds() const;
  /// The time that the settled passes spent without optimized code, with what observing took.
  double interpreted_seconds() const { return interpreted_seconds_; }
  bool runs_when_settled(CodeId code) const { return settled_code_.contains(code); }

  const std::deque<VersionFindings>& versions() const { return versions_; }
  const std::unordered_map<const Node*, StepFindings>& steps() const { return steps_; }
  const std::unordered_map<const Node*, GuardFindings>& failed_guards() const { return guards_; }

 private:
  void add_step(const Event::Stepped& step, const Event& event);
  void add_bailout(const Event::BailedOut& bailout);

  /// What reading the clock takes.
  const double tick_seconds_;
  size_t call_ = 0;
  int64_t passes_ = 0;
  double running_seconds_ = 0;
  double interpreted_seconds_ = 0;
  double observing_seconds_ = 0;
  std::set<CodeId> settled_code_;
  std::deque<VersionFindings> versions_;
  std::unordered_map<const Node*, StepFindings> steps_;
  std::unordered_map<const Node*, GuardFindings> guards_;
  std::unordered_map<const Node*, DemandFormula> demands_;
};

}  // namespace relight
