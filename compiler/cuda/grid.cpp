#include "compiler/cuda/grid.h"

#include <algorithm>
#include <map>
#include <span>
#include <stdexcept>
#include <vector>

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include "compiler/cuda/sweep.h"
#include "compiler/cuda/team.h"
#include "compiler/llvm/accumulator.h"

namespace relight {
namespace {

namespace intrinsic = llvm::Intrinsic;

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

/// The entry states no launch bounds. Any number of registers fits a block, and with bounds ptxas
/// spills.
llvm::Function& declare_entry(const Kernel& kernel, const std::string& name, llvm::Module& module) {
  llvm::IRBuilder<> types(module.getContext());
  std::vector<llvm::Type*> parameters = slot_types(kernel, module.getContext());
  if (kernel.splits_loops)
    parameters.insert(parameters.end(), {types.getPtrTy(), types.getInt64Ty()});
  auto* signature = llvm::FunctionType::get(types.getVoidTy(), parameters, /*isVarArg=*/false);
  auto* entry = llvm::Function::Create(signature, llvm::Function::ExternalLinkage, name, module);
  entry->setCallingConv(llvm::CallingConv::PTX_Kernel);
  // An input that is both read-only and unaliased goes through the read-only cache.
  for (size_t number = 0; const Access& access : accesses_of(kernel)) {
    const bool is_input = number++ < kernel.inputs.size();
    if (access.is_number || access.is_in_place) continue;
    entry->addParamAttr(access.slot, llvm::Attribute::NoAlias);
    if (is_input) entry->addParamAttr(access.slot, llvm::Attribute::ReadOnly);
  }
  return *entry;
}

/// One thread's totals during one pass.
class Totals {
 public:
  /// Float sums move into float64 every `block_trips` trips round the loop, unless that is 0.
  Totals(Emitter& emitter, const Kernel& kernel, const LoopPass& pass, int64_t block_trips)
      : emitter_(emitter), kernel_(kernel), block_trips_(block_trips) {
    const auto is_sum = [&](uint32_t number) { return is_float_sum(kernel.reductions[number]); };
    const bool has_blocks = block_trips > 0 && std::ranges::any_of(pass.reductions, is_sum);
    for (const uint32_t number : pass.reductions) {
      accumulators_.try_emplace(number, emitter, kernel.reductions[number],
                                Accumulator::Shape{.has_blocks = has_blocks});
    }
    if (!has_blocks) return;
    trips_ = emitter.new_variable(emitter.getInt32Ty());
    emitter.CreateStore(emitter.getInt32(0), trips_);
  }

  void add(uint32_t reduction, llvm::Value* term, llvm::Value* factor = nullptr) {
    accumulators_.at(reduction).add(term, factor, std::nullopt, 0);
  }

  /// Adds the term of each lane to the reduction's total.
  void add_terms(uint32_t reduction, const Cursor& at) {
    const StepList steps = terms_of(kernel_, kernel_.reductions[reduction]);
    for (int64_t lane = 0; lane < (at.points() ? at.points()->count : 1); ++lane) {
      const auto operand = [&](size_t index) {
        return index < steps.size() ? emitter_.lane_of(at.value(steps[index]), lane) : nullptr;
      };
      add(reduction, operand(0), operand(1));
    }
  }

  void end_trip() {
    if (trips_ == nullptr) return;
    llvm::Value* trips = emitter_.CreateAdd(emitter_.read(trips_), emitter_.getInt32(1));
    emitter_.CreateStore(trips, trips_);
    emitter_.when(
        emitter_.CreateIsNull(emitter_.CreateURem(trips, emitter_.getInt32(block_trips_))), [&] {
          for (auto& [number, accumulator] : accumulators_) accumulator.end_block();
        });
  }

  /// Gives the totals of the whole team.
  std::vector<Total> finish(Team& team) {
    std::vector<Total> totals;
    for (auto& [number, accumulator] : accumulators_) {
      accumulator.end_block();
      totals.push_back({&kernel_.reductions[number], accumulator.total()});
    }
    team.combine(totals);
    return totals;
  }

 private:
  Emitter& emitter_;
  const Kernel& kernel_;
  int64_t block_trips_;
  std::map<uint32_t, Accumulator> accumulators_;
  /// The count of trips round the loop, or null unless sums go in blocks.
  llvm::AllocaInst* trips_ = nullptr;
};

class Grid {
 public:
  Grid(const Kernel& kernel, llvm::Function& entry)
      : kernel_(kernel),
        lanes_(std::max<int64_t>(kernel.lanes, 1)),
        order_(order_without_buffers(kernel)),
        emitter_(entry, Target::gpu(), libdevice_prefix),
        team_(emitter_, kernel.team),
        part_(emitter_.getInt64(0)),
        parts_(emitter_.getInt64(1)) {
    std::vector<llvm::Value*> slots;
    for (llvm::Argument& slot : entry.args()) slots.push_back(&slot);
    emitter_.set_slots(std::move(slots));
    if (!kernel.splits_loops) return;
    part_ = special_register(emitter_, intrinsic::nvvm_read_ptx_sreg_ctaid_y);
    parts_ = special_register(emitter_, intrinsic::nvvm_read_ptx_sreg_nctaid_y);
  }

  void emit() {
    const Cursor outside(emitter_, kernel_);
    Sweep sweep(emitter_, kernel_, std::nullopt, outside);
    points_ = sweep.point_count();
    const std::vector<Action> actions = flattened(order_.depths);
    const auto emit_point = [&](Cursor at, llvm::Value* number) {
      point_ = number;
      emit_from(actions, at, 0);
    };
    if (kernel_.loops.empty()) {
      sweep.quickly(share_of_points(), lanes_, emit_point);
    } else {
      sweep.plainly(share_of_points(), emit_point);
    }
    emitter_.CreateRetVoid();
  }

 private:
  Share share_of_points() {
    llvm::Value* block = special_register(emitter_, intrinsic::nvvm_read_ptx_sreg_ctaid_x);
    llvm::Value* blocks = special_register(emitter_, intrinsic::nvvm_read_ptx_sreg_nctaid_x);
    llvm::Value* thread = special_register(emitter_, intrinsic::nvvm_read_ptx_sreg_tid_x);
    llvm::Value* threads = special_register(emitter_, intrinsic::nvvm_read_ptx_sreg_ntid_x);
    llvm::Value* team = emitter_.getInt64(kernel_.team);
    return {
        emitter_.CreateUDiv(emitter_.CreateAdd(emitter_.CreateMul(block, threads), thread), team),
        emitter_.CreateUDiv(emitter_.CreateMul(blocks, threads), team)};
  }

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
                      [&] { at.store(action.index); });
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

  /// Gives the team's totals.
  std::vector<Total> run_pass(const LoopPass& pass, Cursor outside) {
    outside.start_scans(pass.loop);
    Sweep sweep(emitter_, kernel_, pass.loop, outside);
    Totals totals(emitter_, kernel_, pass,
                  is_short(sweep.point_count()) ? 0 : block_terms / lanes_);
    const std::vector<Action> actions = flattened(pass.levels);
    sweep.quickly(share_of_loops(), lanes_, [&](Cursor at, llvm::Value*) {
      for (const Action& action : actions) {
        if (action.kind == Action::Kind::compute) at.compute(action.index);
        if (action.kind == Action::Kind::store) at.store(action.index);
        if (action.kind == Action::Kind::accumulate) totals.add_terms(action.index, at);
      }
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

  const Kernel& kernel_;
  const int64_t lanes_;
  const ActionOrder order_;
  Emitter emitter_;
  Team team_;
  /// Which of the teams that share a point this is, and how many there are.
  llvm::Value* part_;
  llvm::Value* parts_;
  /// The number of the current point of the axes, and how many points there are.
  llvm::Value* point_ = nullptr;
  llvm::Value* points_ = nullptr;
};

}  // namespace

void emit_grid(const Kernel& kernel, const std::string& name, llvm::Module& module) {
  const auto would_race = [](const Access& input) { return input.is_in_place && !input.loop; };
  if ((kernel.team > 1 || kernel.splits_loops) && std::ranges::any_of(kernel.inputs, would_race)) {
    throw std::logic_error("one thread of a team would overwrite what the others have yet to read");
  }
  Grid(kernel, declare_entry(kernel, name, module)).emit();
}

int phase_count(const Kernel& kernel) {
  if (!kernel.splits_loops) return 1;
  const auto reduces = [](const LoopPass& pass) { return !pass.reductions.empty(); };
  return 1 + std::ranges::count_if(order_without_buffers(kernel).passes, reduces);
}

}  // namespace relight
