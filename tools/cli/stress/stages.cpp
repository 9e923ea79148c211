#include "tools/cli/stress/stages.h"

#include <algorithm>
#include <deque>
#include <set>

#include <fmt/core.h>

#include "runtime/support/error.h"
#include "tools/cli/stress/histories.h"
#include "tools/cli/stress/variations.h"
#include "tools/cli/wording.h"

namespace relight::stress {
namespace {

constexpr size_t most_varied_calls = 2;
/// Two attempts are profiled or fail a guard, and the third runs the new code.
constexpr int attempts_per_variation = 3;
/// This many calls with one set of weights bring about code that has folded them.
constexpr int attempts_to_refold = 48;
constexpr int64_t bouncing_period = 3;

bool has_pack(const Subject& subject) { return !subject.engine.precompiled.empty(); }

/// Each call is to meet optimized code. One that is alone in its class needs several rounds for
/// that. With a pack, those rounds still bring the state to other code.
bool needs_more_calls(const Duel& duel, const Subject& subject) {
  const int64_t round = duel.calls_made() / std::ssize(subject.calls);
  return (!duel.has_optimized_each() || has_pack(subject)) && round <= subject.engine.hot_after + 1;
}

std::string_view unless_cut_short(const Duel& duel) {
  return duel.may_attempt() ? "" : " (stopped by --trials)";
}

std::string try_calls(Duel& duel, const Subject& subject) {
  while (needs_more_calls(duel, subject)) duel.advance();
  return fmt::format("{} in order, {} of them optimized", counted(duel.calls_made(), "call"),
                     duel.tally().optimized);
}

/// Fails each guard at its first, a middle and its last execution. An exit may lead to optimized
/// code with further guards, which are reached by taking that exit again.
class GuardSearch {
 public:
  explicit GuardSearch(Duel& duel) : duel_(duel) {}

  void explore(const Scene& scene) {
    note(duel_.attempt(scene));
    for (; !plans_.empty() && duel_.may_attempt(); plans_.pop_front()) {
      const Plan& plan = plans_.front();
      const Saboteur& saboteur = duel_.attempt(scene, {plan.failures}, describe(plan.failures));
      if (saboteur.done().size() == plan.failures.size()) {
        failed_.insert(plan.goal.first);
        ++exits_;
      } else if (missed_.insert(plan.goal).second) {
        planned_.erase(plan.goal);
      }
      note(saboteur);
    }
  }

  std::string summary() const {
    int64_t guards = 0;
    for (const Graph* graph : graphs_)
      guards +=
          std::ranges::count(graph->body()->nodes_recursively(), NodeKind::bail_out, &Node::kind);
    return fmt::format("{} of {} failed in turn, at {}", failed_.size(), counted(guards, "guard"),
                       counted(exits_, "execution"));
  }

 private:
  enum class Position : uint8_t { first, middle, last };
  using Goal = std::pair<const Node*, Position>;
  struct Plan {
    Goal goal;
    std::vector<Execution> failures;
  };

  void note(const Saboteur& saboteur) {
    const auto plan = [&](const Node* guard, Position position, int64_t number) {
      if (!planned_.emplace(guard, position).second) return;
      plans_.push_back({{guard, position}, saboteur.done()});
      plans_.back().failures.push_back({guard, number});
    };
    for (const auto& [guard, count] : saboteur.last_executions()) {
      graphs_.insert(&guard->graph());
      plan(guard, Position::first, 1);
      if (count > 2) plan(guard, Position::middle, count / 2 + 1);
      if (count > 1) plan(guard, Position::last, count);
    }
  }

  static std::string describe(const std::vector<Execution>& failures) {
    std::string text = ", with a forced exit";
    for (const auto& [guard, number] : failures) {
      text +=
          fmt::format("\n  at execution {} of the guard for {}", number, expectation_text(guard));
      for (const auto& [place, line] : source_lines(guard))
        text += fmt::format("\n    {}  {}", place, line);
    }
    return text;
  }

  Duel& duel_;
  std::deque<Plan> plans_;
  std::set<Goal> planned_;
  /// Goals get a second chance, as new code may have come between a plan and its trial.
  std::set<Goal> missed_;
  std::set<const Node*> failed_;
  std::set<const Graph*> graphs_;
  int64_t exits_ = 0;
};

std::string try_guards(Duel& duel, const Subject& subject) {
  GuardSearch search(duel);
  while (duel.calls_made() < subject.engine.hot_after && !has_pack(subject)) duel.advance();
  while (needs_more_calls(duel, subject) && duel.may_attempt()) {
    search.explore(duel.next_scene());
    duel.advance();
  }
  return fmt::format("{}{}", search.summary(), unless_cut_short(duel));
}

/// The first code is thus compiled in the middle of a loop, from the profile of half a call.
std::string try_swaps(Duel& duel, const Subject& subject) {
  int64_t swaps = 0;
  int64_t bounces = 0;
  while (duel.calls_made() < std::ssize(subject.calls) && duel.may_attempt()) {
    const Scene scene = duel.next_scene();
    const int64_t chances = duel.attempt(scene, {.delay = INT64_MAX}).chances();
    std::vector<int64_t> delays;
    for (const int64_t delay : {chances / 2, chances - 1, int64_t{2}, int64_t{1}, int64_t{0}}) {
      if (delay < 0 || delay >= chances || std::ranges::count(delays, delay) > 0) continue;
      delays.push_back(delay);
    }
    for (const int64_t delay : delays) {
      const std::string what = fmt::format(
          ", with code swapped in at {}",
          delay == 0 ? "its start" : fmt::format("loop iteration {} of {}", delay, chances - 1));
      duel.attempt(scene, {.delay = delay}, what);
      ++swaps;
      if (delay != delays.front()) continue;
      const int64_t before = duel.tally().bailouts;
      duel.attempt(scene, {.delay = delay, .period = bouncing_period},
                   what + " and every third check failing");
      bounces += duel.tally().bailouts - before;
    }
    duel.advance();
  }
  return fmt::format("code swapped in at {}, and out again {}{}", counted(swaps, "moment"),
                     counted(bounces, "time"), unless_cut_short(duel));
}

template <std::vector<Variation> (*vary)(const Call&)>
std::string try_variations(Duel& duel, const Subject& subject) {
  while (duel.calls_made() <= subject.engine.hot_after) duel.advance();
  std::set<std::string> kinds;
  int64_t tried = 0;
  int64_t refused = 0;
  int64_t endless = 0;
  for (size_t index = 0; index < subject.calls.size() && kinds.size() < most_varied_calls;
       ++index) {
    if (!kinds.insert(kind_of(subject.calls[index])).second) continue;
    for (const auto& [name, arguments] : vary(subject.calls[index])) {
      if (!duel.may_attempt()) break;
      const std::optional<Scene> scene =
          duel.scene_if_brief(fmt::format("call {}, with {}", index + 1, name), arguments);
      endless += scene ? 0 : 1;
      if (!scene) continue;
      const bool is_refused = scene->expected.error.has_value();
      for (int left = is_refused ? 1 : attempts_per_variation; left > 0; --left) {
        const Tally before = duel.tally();
        duel.attempt(*scene);
        if (duel.tally().optimized > before.optimized && duel.tally().bailouts == before.bailouts)
          break;
      }
      ++tried;
      refused += is_refused ? 1 : 0;
    }
  }
  if (tried + endless == 0) return "nothing to vary";
  return fmt::format("{}{}{}{}", counted(tried, "variation"),
                     refused > 0 ? fmt::format(", {} refused alike", refused) : "",
                     endless > 0 ? fmt::format(", and {} given up as too slow", endless) : "",
                     unless_cut_short(duel));
}

/// A model's own writes mostly come before its first compilation, and so never outdate any code.
std::string try_weights(Duel& duel, const Subject& subject) {
  Attributes::Named weights = duel.attributes();
  std::erase_if(weights, [](const auto& named) {
    return !named.second.is_tensor() || !is_floating(named.second.as_tensor().dtype());
  });
  if (weights.empty()) return "nothing to vary";
  while (duel.calls_made() <= subject.engine.hot_after) duel.advance();

  const std::set<size_t> chosen = {0, weights.size() / 2, weights.size() - 1};
  for (const size_t index : chosen) {
    const auto& [name, weight] = weights[index];
    duel.set_attribute(name, halved(weight.as_tensor()));
    const Scene scene = duel.next_scene();
    const int attempts = index == *chosen.begin() ? attempts_to_refold : attempts_per_variation;
    for (int attempt = 0; attempt < attempts && duel.may_attempt(); ++attempt)
      duel.attempt(scene, {}, fmt::format(", after self.{} was set to half its value", name));
  }
  return fmt::format("{} of {} replaced under optimized code", chosen.size(), weights.size());
}

std::string try_facts(Duel& duel, const Subject& subject) {
  try_calls(duel, subject);
  try_variations<vary_sizes>(duel, subject);
  return fmt::format("the optimizer's proofs asserted in {}",
                     counted(duel.tally().optimized, "call"));
}

/// A pack's code has no assertions.
void assert_facts(Options& engine) {
  engine.check_facts = true;
  engine.precompiled.clear();
}

constexpr std::array<Stage, 11> stages = {{
    {"calls", try_calls},
    {"guards", try_guards},
    {"swaps", try_swaps, [](Options& engine) { engine.hot_after = engine.hot_loop_after = 0; }},
    {"sizes", try_variations<vary_sizes>},
    {"strides", try_variations<vary_strides>},
    {"overlap", try_variations<vary_overlap>},
    {"numbers", try_variations<vary_numbers>},
    {"weights", try_weights},
    {"histories", try_histories, keep_few_versions},
    {"threads", try_threads, keep_few_versions},
    {"facts", try_facts, assert_facts},
}};

}  // namespace

std::span<const Stage> all_stages() { return stages; }

const Stage& find_stage(std::string_view name) {
  std::string names;
  for (const Stage& stage : stages) {
    if (stage.name == name) return stage;
    names += fmt::format(", {}", stage.name);
  }
  fail("there is no stage '{}'; there are {}", name, names.substr(2));
}

Verdict run_stage(const Stage& stage, const Subject& subject, Duel::Watcher watcher) {
  Options engine = subject.engine;
  engine.jit = JitMode::blocking;
  engine.compile_share = 1;
  if (stage.adjust != nullptr) stage.adjust(engine);
  Duel duel(subject, std::move(engine), std::move(watcher));
  Verdict verdict;
  try {
    verdict.summary = stage.run(duel, subject);
  } catch (const Difference& difference) {
    verdict.difference = difference.what();
  }
  verdict.tally = duel.tally();
  return verdict;
}

}  // namespace relight::stress
