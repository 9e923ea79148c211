#include "compiler/cuda/grid.h"

#include <algorithm>
#include <span>
#include <stdexcept>
#include <vector>

#include <llvm/Support/SaveAndRestore.h>

#include "compiler/cuda/accruals.h"
#include "compiler/cuda/team.h"

namespace relight {
namespace {

/// A GPU's stack is slower than computing a value again.
ActionOrder order_without_buffers(const Kernel& kernel) {
  return order_actions(kernel, place_steps(kernel), {});
}

/// A thread has few points, far apart, so it gains nothing from the nesting.
std::vector<Action> flattened(const NestedActions& nested) {
  std::vector<Action> actions;
  for (const std::vector<Action>& level : nested)
    actions.insert(actions.end(), level.begin(), level.end());
  return actions;
}

class Grid {
 public:
  Grid(GpuEmitter& emitter, const Kernel& kernel)
      : emitter_(emitter),
        kernel_(kernel),
        lanes_(std::max<int64_t>(kernel.lanes, 1)),
        order_(order_without_buffers(kernel)),
        team_(emitter, kernel.team),
        part_(kernel.splits_loops ? emitter.block_along_y() : emitter.getInt64(0)),
        parts_(kernel.splits_loops ? emitter.blocks_along_y() : emitter.getInt64(1)) {}

  void emit(Share threads) {
    const Cursor outside(emitter_, kernel_);
    Sweep sweep(emitter_, kernel_, std::nullopt, outside);
    points_ = sweep.point_count();
    llvm::Value* team = emitter_.getInt64(kernel_.team);
    const Share teams = {emitter_.CreateUDiv(threads.first, team),
                         emitter_.CreateUDiv(threads.threads, team)};
    const std::vector<Action> actions = flattened(order_.depths);
    const auto emit_point = [&](Cursor at, llvm::Value* number) {
      point_ = number;
      kernel_.keeps_rows ? emit_row(actions, at) : emit_from(actions, at, 0);
    };
    if (kernel_.loops.empty()) return sweep.quickly(teams, lanes_, emit_point);
    sweep.plainly(teams, emit_point);
  }

 private:
  Share share_of_loops() {
    llvm::Value* team = emitter_.getInt64(kernel_.team);
    return {emitter_.CreateAdd(emitter_.CreateMul(part_, team), team_.member()),
            emitter_.CreateMul(parts_, team)};
  }

  llvm::Value* compare_phase(llvm::CmpInst::Predicate predicate, int64_t phase) {
    return emitter_.CreateICmp(predicate, emitter_.slot(kernel_.slot_count + 1),
                               emitter_.getInt64(phase));
  }

  /// The rest of a point's actions, which only this phase and later ones reach.
  void emit_from(std::span<const Action> actions, Cursor& at, int64_t phase) {
    for (; !actions.empty(); actions = actions.subspan(1)) {
      const Action& action = actions.front();
      if (action.kind == Action::Kind::compute) {
        at.compute(action.index);
      } else if (action.kind == Action::Kind::store) {
        emitter_.when(emitter_.CreateIsNull(share_of_loops().first),
                      [&] { store(action.index, at); });
      } else if (const LoopPass& pass = order_.passes[action.index]; !kernel_.splits_loops) {
        set_totals(run_pass(pass, at), at);
      } else {
        emitter_.when(compare_phase(llvm::CmpInst::ICMP_EQ, phase),
                      [&] { store_partials(run_pass(pass, at)); });
        if (pass.reductions.empty()) continue;
        emitter_.when(compare_phase(llvm::CmpInst::ICMP_SGT, phase), [&] {
          set_totals(combine_partials(pass), at);
          emit_from(actions.subspan(1), at, phase + 1);
        });
        return;
      }
    }
  }

  void store(uint32_t output, Cursor& at) {
    if (!kernel_.has_collisions || !kernel_.outputs[output].accrual) return at.store(output);
    accrue_atomically(emitter_, kernel_, output, at);
  }

  /// A row whose address does not suit vectors is read again in each pass.
  void emit_row(std::span<const Action> actions, const Cursor& at) {
    llvm::Value* is_aligned = Sweep(emitter_, kernel_, 0, at).allows_vectors(lanes_);
    emitter_.when(is_aligned, [&] { emit_row_in_registers(actions, at); });
    emitter_.when(emitter_.CreateNot(is_aligned), [&] {
      Cursor unaligned = at;
      const llvm::SaveAndRestore one_by_one(lanes_, int64_t{1});
      emit_from(actions, unaligned, 0);
    });
  }

  /// Each of a thread's trips round the loop has code and a cursor of its own, which all passes
  /// share. So nothing is loaded or computed twice.
  void emit_row_in_registers(std::span<const Action> actions, Cursor at) {
    struct Trip {
      Cursor at;
      llvm::Value* exists;
    };
    const int64_t vectors = kernel_.loops.front().extents.front().value / lanes_;
    std::vector<Trip> trips;
    for (int64_t first = 0; first < vectors; first += kernel_.team) {
      llvm::Value* own = emitter_.CreateAdd(team_.member(), emitter_.getInt64(first));
      llvm::Value* last = emitter_.getInt64(vectors - 1);
      const bool is_full = first + kernel_.team <= vectors;
      // A trip beyond the end repeats the last, but neither adds nor stores.
      llvm::Value* number =
          emitter_.CreateMul(is_full ? own : emitter_.least(own, last), emitter_.getInt64(lanes_));
      trips.push_back({Sweep(emitter_, kernel_, 0, at).locate(number, lanes_),
                       is_full ? emitter_.getTrue() : emitter_.CreateICmpSLE(own, last)});
    }
    for (const Action& action : actions) {
      if (action.kind != Action::Kind::run_pass) {
        emit_from({&action, 1}, at, 0);
        continue;
      }
      const LoopPass& pass = order_.passes[action.index];
      Totals totals(emitter_, kernel_, pass, /*block_trips=*/0);
      for (Trip& trip : trips) {
        trip.at.catch_up_with(at);
        for (const Action& inner : flattened(pass.levels)) {
          if (inner.kind == Action::Kind::compute) {
            trip.at.demand(inner.index);
          } else {
            emitter_.when(trip.exists, [&] { act(inner, trip.at, totals); });
          }
        }
      }
      set_totals(totals.finish(team_), at);
    }
  }

  static void act(const Action& action, Cursor& at, Totals& totals) {
    if (action.kind == Action::Kind::compute) at.compute(action.index);
    if (action.kind == Action::Kind::store) at.store(action.index);
    if (action.kind == Action::Kind::accumulate) totals.add_terms(action.index, at);
  }

  /// Gives the team's totals.
  std::vector<Total> run_pass(const LoopPass& pass, Cursor outside) {
    Sweep sweep(emitter_, kernel_, pass.loop, outside);
    if (kernel_.team > 1 && pass.reductions.empty() && is_ordered(kernel_)) {
      scan_in_warp(emitter_, kernel_, sweep, team_.member());
      return {};
    }
    outside.start_scans(pass.loop);
    Totals totals(emitter_, kernel_, pass,
                  is_short(sweep.point_count()) ? 0 : block_terms / lanes_);
    const std::vector<Action> actions = flattened(pass.levels);
    sweep.quickly(share_of_loops(), lanes_, [&](Cursor at, llvm::Value*) {
      for (const Action& action : actions) act(action, at, totals);
      totals.end_trip();
    });
    return totals.finish(team_);
  }

  bool is_short(llvm::Value* loop_points) const {
    const auto* count = llvm::dyn_cast<llvm::ConstantInt>(loop_points);
    return count != nullptr && count->getSExtValue() <= block_terms * kernel_.team;
  }

  size_t number_of(const Reduction* reduction) const {
    return reduction - kernel_.reductions.data();
  }

  void set_totals(std::span<const Total> totals, Cursor& at) const {
    for (const auto& [reduction, value] : totals) at.set_total(number_of(reduction), value);
  }

  llvm::Value* partial_address(size_t reduction, llvm::Value* part) {
    llvm::Value* row =
        emitter_.CreateAdd(emitter_.CreateMul(emitter_.getInt64(reduction), parts_), part);
    return emitter_.CreateGEP(emitter_.getInt64Ty(), emitter_.slot(kernel_.slot_count),
                              emitter_.CreateAdd(emitter_.CreateMul(row, points_), point_));
  }

  void store_partials(std::span<const Total> totals) {
    emitter_.when(emitter_.CreateIsNull(team_.member()), [&] {
      for (const auto& [reduction, value] : totals)
        emitter_.store_element(value, partial_address(number_of(reduction), part_),
                               reduction->dtype);
    });
  }

  std::vector<Total> combine_partials(const LoopPass& pass) {
    Totals totals(emitter_, kernel_, pass, /*block_trips=*/1);
    emitter_.loop(team_.member(), parts_, emitter_.getInt64(kernel_.team), [&](llvm::Value* part) {
      for (const uint32_t number : pass.reductions) {
        totals.add(number, emitter_.load_element(partial_address(number, part),
                                                 kernel_.reductions[number].dtype));
      }
      totals.end_trip();
    });
    return totals.finish(team_);
  }

  GpuEmitter& emitter_;
  const Kernel& kernel_;
  int64_t lanes_;
  const ActionOrder order_;
  Team team_;
  /// Which of the teams that share a point this is, and how many there are.
  llvm::Value* part_;
  llvm::Value* parts_;
  /// The number of the current point of the axes, and how many points there are.
  llvm::Value* point_ = nullptr;
  llvm::Value* points_ = nullptr;
};

}  // namespace

void emit_grid(GpuEmitter& emitter, const Kernel& kernel, Share threads) {
  const auto would_race = [](const Access& input) { return input.is_in_place && !input.loop; };
  if ((kernel.team > 1 || kernel.splits_loops) && std::ranges::any_of(kernel.inputs, would_race)) {
    throw std::logic_error("one thread of a team would overwrite what the others have yet to read");
  }
  Grid(emitter, kernel).emit(threads);
}

int phase_count(const Kernel& kernel) {
  if (!kernel.splits_loops) return 1;
  const auto reduces = [](const LoopPass& pass) { return !pass.reductions.empty(); };
  return 1 + std::ranges::count_if(order_without_buffers(kernel).passes, reduces);
}

}  // namespace relight
