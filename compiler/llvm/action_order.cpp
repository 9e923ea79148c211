#include "compiler/llvm/action_order.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <stdexcept>
#include <tuple>
#include <utility>

namespace relight {
namespace {

using Kind = Action::Kind;

/// The cost, in simple instructions, from which a value is saved and not computed again. Saving and
/// restoring a value take one each.
constexpr int cost_worth_saving = 4;

int own_cost(const Kernel& kernel, const Step& step) {
  const Access* input = access_of(kernel, step);
  const bool is_slow = step.primitive == Primitive::divide || step.primitive == Primitive::sqrt ||
                       info(step.primitive).kind >= PrimitiveKind::elementary ||
                       (input != nullptr && input->lookup);
  return is_slow ? cost_worth_saving : 1;
}

/// What is left to do in one loop at one depth.
struct Backlog {
  uint32_t loop;
  size_t depth;
  /// The steps that are the reductions' results.
  std::vector<uint32_t> results;
  std::vector<uint32_t> outputs;
};

class Scheduler {
 public:
  Scheduler(const Kernel& kernel, std::span<const Placement> placements, BufferBudget budget)
      : kernel_(kernel),
        steps_(kernel.body.steps),
        placements_(placements),
        budget_(budget),
        is_known_(steps_.size()),
        is_reduced_(kernel.reductions.size()),
        computing_pass_(steps_.size()) {}

  ActionOrder run() && {
    order_.depths.resize(kernel_.axes.size() + 1);
    const std::vector<uint32_t> plain_outputs = collect_work();
    while (!backlogs_.empty()) add_next_pass();
    add_stores(plain_outputs, order_.depths.back());
    return std::move(order_);
  }

 private:
  /// Fills the backlogs, and returns the outputs that are in no loop.
  std::vector<uint32_t> collect_work() {
    std::vector<uint32_t> plain_outputs;
    StepList stored;
    for (uint32_t number = 0; number < kernel_.outputs.size(); ++number) {
      const std::optional<uint32_t> loop = kernel_.outputs[number].loop;
      stored.push_back(kernel_.body.outputs.at(number));
      if (const auto own = placements_[stored.back()].loop; own && own != loop) {
        throw std::logic_error("a step is stored outside its loop");
      }
      (loop ? backlog(*loop, kernel_.axes.size()).outputs : plain_outputs).push_back(number);
    }
    for (const uint32_t step : needed_for(stored, [](uint32_t) { return true; })) {
      if (const auto reduction = reduction_of(kernel_, steps_[step])) {
        backlog(kernel_.reductions[*reduction].loop, placements_[step].depth)
            .results.push_back(step);
      }
    }
    return plain_outputs;
  }

  Backlog& backlog(uint32_t loop, size_t depth) {
    for (Backlog& backlog : backlogs_) {
      if (backlog.loop == loop && backlog.depth == depth) return backlog;
    }
    return backlogs_.emplace_back(Backlog{loop, depth});
  }

  /// The roots and what they depend on, in order, looking only behind the steps that `descends`.
  template <class Predicate>
  std::vector<uint32_t> needed_for(const StepList& roots, const Predicate& descends) const {
    std::vector<bool> is_needed(steps_.size());
    for (const uint32_t root : roots) is_needed[root] = true;
    std::vector<uint32_t> needed;
    for (uint32_t step = steps_.size(); step-- > 0;) {
      if (!is_needed[step]) continue;
      needed.push_back(step);
      if (!descends(step)) continue;
      for (const uint32_t source : sources_of(kernel_, steps_[step])) is_needed[source] = true;
    }
    std::ranges::reverse(needed);
    return needed;
  }

  /// Whether all the reductions that each step needs, other than its own, have run.
  std::vector<bool> readiness() const {
    std::vector<bool> is_ready;
    is_ready.reserve(steps_.size());
    for (const Step& step : steps_) {
      is_ready.push_back(std::ranges::all_of(sources_of(kernel_, step), [&](uint32_t source) {
        return is_ready[source] && !is_pending(source);
      }));
    }
    return is_ready;
  }

  bool is_pending(uint32_t step) const {
    const auto reduction = reduction_of(kernel_, steps_[step]);
    return reduction && !is_reduced_[*reduction];
  }

  /// Prefers a pass that finishes its backlog, since that loop then never runs again.
  void add_next_pass() {
    const std::vector<bool> readies = readiness();
    const auto is_ready = [&](uint32_t step) { return readies[step]; };
    const auto can_finish = [&](const Backlog& backlog) {
      return std::ranges::all_of(backlog.results, is_ready) &&
             std::ranges::all_of(backlog.outputs, [&](uint32_t output) {
               const uint32_t step = kernel_.body.outputs[output];
               return is_ready(step) && !is_pending(step);
             });
    };
    const auto next = std::ranges::min_element(backlogs_, {}, [&](const Backlog& backlog) {
      return std::tuple(backlog.depth, !can_finish(backlog),
                        std::ranges::none_of(backlog.results, is_ready));
    });

    if (can_finish(*next)) {
      add_pass(*next);
      backlogs_.erase(next);
      return;
    }
    Backlog part = {next->loop, next->depth};
    std::ranges::copy_if(next->results, std::back_inserter(part.results), is_ready);
    std::erase_if(next->results, is_ready);
    add_pass(part);
  }

  void add_pass(const Backlog& work) {
    const auto number = static_cast<uint32_t>(order_.passes.size());
    LoopPass& pass = order_.passes.emplace_back(LoopPass{work.loop, work.depth});
    pass.levels.resize(kernel_.loops.at(work.loop).extents.size() + 1);
    for (const uint32_t result : work.results) {
      const uint32_t reduction = steps_[result].immediate - kernel_.inputs.size();
      if (is_reduced_[reduction]) continue;
      make_known(terms_of(kernel_, kernel_.reductions[reduction]));
      pass.levels.back().push_back({Kind::accumulate, reduction});
      pass.reductions.push_back(reduction);
      is_reduced_[reduction] = true;
    }
    add_stores(work.outputs, pass.levels.back());
    order_.depths[work.depth].push_back({Kind::run_pass, number});

    for (uint32_t step = 0; step < steps_.size(); ++step) {
      if (placements_[step].loop) is_known_[step] = false;
    }
  }

  void add_stores(std::span<const uint32_t> outputs, std::vector<Action>& actions) {
    StepList stored;
    for (const uint32_t output : outputs) {
      stored.push_back(kernel_.body.outputs[output]);
      if (const auto lookup = kernel_.outputs[output].lookup)
        stored.push_back(kernel_.body.outputs[*lookup]);
    }
    make_known(stored);
    for (const uint32_t output : outputs) actions.push_back({Kind::store, output});
  }

  /// The steps that belong to a loop go into the latest pass.
  void make_known(const StepList& roots) {
    const std::vector<int> costs = recomputing_costs();
    const auto needs_sources = [&](uint32_t step) {
      if (is_known_[step] || reduction_of(kernel_, steps_[step])) return false;
      if (costs[step] >= cost_worth_saving) try_to_save(step);
      return !is_restorable(step);
    };
    for (const uint32_t step : needed_for(roots, needs_sources)) {
      if (is_known_[step]) continue;
      is_known_[step] = true;
      const Placement& place = placements_[step];
      if (!place.loop) {
        order_.depths[place.depth].push_back({Kind::compute, step});
        continue;
      }
      const Kind kind = is_restorable(step) ? Kind::restore : Kind::compute;
      order_.passes.back().levels[place.level].push_back({kind, step});
      if (kind == Kind::compute && !is_saved(step)) {
        computing_pass_[step] = order_.passes.size() - 1;
      }
    }
  }

  /// The cost of computing each step again at one point of its loop, capped at `cost_worth_saving`.
  std::vector<int> recomputing_costs() const {
    std::vector<int> costs(steps_.size());
    for (uint32_t step = 0; step < steps_.size(); ++step) {
      const Placement& place = placements_[step];
      if (!place.loop || place.level < kernel_.loops[*place.loop].extents.size()) continue;
      int cost = own_cost(kernel_, steps_[step]);
      for (const uint32_t source : sources_of(kernel_, steps_[step])) cost += costs[source];
      costs[step] = is_saved(step) ? 1 : std::min(cost, cost_worth_saving);
    }
    return costs;
  }

  bool is_saved(uint32_t step) const { return order_.buffer_bytes.contains(step); }
  bool is_restorable(uint32_t step) const { return is_saved(step) && earlier_pass(step); }

  /// The pass that computed `step`, if it ran at the depth of the latest pass.
  std::optional<size_t> earlier_pass(uint32_t step) const {
    const std::optional<size_t> pass = computing_pass_[step];
    if (pass && order_.passes[*pass].depth == order_.passes.back().depth) return pass;
    return std::nullopt;
  }

  void try_to_save(uint32_t step) {
    const std::optional<size_t> earlier = earlier_pass(step);
    if (!earlier) return;
    LoopPass& pass = order_.passes[*earlier];
    int64_t bytes = item_size(steps_[step].dtype);
    if (placements_[step].depth == kernel_.axes.size()) bytes *= budget_.lanes;
    for (const Index& extent : kernel_.loops[pass.loop].extents) {
      if (extent.is_slot || extent.value * bytes > budget_.bytes) return;
      bytes *= extent.value;
    }
    budget_.bytes -= bytes;
    order_.buffer_bytes[step] = bytes;
    std::vector<Action>& body = pass.levels.back();
    body.insert(std::ranges::find(body, Action{Kind::compute, step}) + 1, {Kind::save, step});
  }

  const Kernel& kernel_;
  const std::vector<Step>& steps_;
  const std::span<const Placement> placements_;
  BufferBudget budget_;
  std::vector<Backlog> backlogs_;
  /// Whether the actions so far have left each step's value at hand.
  std::vector<bool> is_known_;
  std::vector<bool> is_reduced_;
  std::vector<std::optional<size_t>> computing_pass_;
  ActionOrder order_;
};

}  // namespace

ActionOrder order_actions(const Kernel& kernel, std::span<const Placement> placements,
                          BufferBudget budget) {
  return Scheduler(kernel, placements, budget).run();
}

}  // namespace relight
