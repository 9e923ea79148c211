#include "interpreter/tiering/function.h"

#include <algorithm>
#include <bit>

#include "compiler/deopt/baseline.h"
#include "compiler/deopt/continuation.h"
#include "compiler/ir/builder.h"
#include "compiler/passes/tape_operators.h"
#include "interpreter/bytecode/interpreted_tape.h"
#include "interpreter/bytecode/retreat.h"
#include "interpreter/module/own_slots.h"
#include "interpreter/tiering/policy.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

/// An interpreted loop shows this many iterations to the profiles that record it before it moves
/// on.
constexpr int64_t iterations_to_record = 2;
constexpr int64_t most_doublings_of_a_stay = 5;
/// Where there is no compiler, code that keeps failing is never replaced.
constexpr int64_t most_doublings_for_good = 20;
/// A loop that has become hot counts as this many runs of its continuation.
constexpr int64_t weight_of_hot_loop = 64;
/// An exit to the place where its run began may have undone all progress. After this many in a row,
/// the interpreter makes some.
constexpr int most_returns_to_the_start = 3;
/// Optimized runs tell the budget of themselves in batches.
constexpr int64_t runs_in_a_batch = 1024;

}  // namespace

/// One call on its way from run to run.
class Function::Call {
 public:
  Call(Function& function, Context& context, bool is_rehearsal)
      : function_(function),
        engine_(function.engine_),
        policy_(*function.policy_),
        context_(context),
        caller_{context.own_slots != nullptr ? context.own_slots->settings.get() : nullptr,
                is_rehearsal},
        unit_(function.entry_.get()) {}

  Value make(std::span<Value> arguments) {
    std::vector<Value> live;
    choose(arguments, {});
    while (true) {
      auto outcome = engine_.memory_limit == nullptr ? run(arguments) : run_within_limit(arguments);
      if (auto* result = std::get_if<Value>(&outcome)) {
        leave_version();
        return std::move(*result);
      }
      auto& transfer = std::get<Transfer>(outcome);
      live = std::move(transfer.live);
      arguments = live;
      follow(transfer, arguments);
    }
  }

 private:
  using Outcome = std::variant<Value, Transfer>;

  void choose(std::span<const Value> arguments, const Arrival& arrival) {
    if (engine_.options.jit == JitMode::off || engine_.stress.withholds_code()) return;
    version_ = policy_.choose(*unit_, arguments, caller_, arrival);
  }

  /// The last run to leave a retired version has it freed, but never frees it itself.
  void leave_version() {
    if (version_ == nullptr) return;
    const bool is_retired = version_->is_retired;
    version_ = nullptr;
    if (is_retired) policy_.request_sweep();
  }

  void follow(const Transfer& transfer, std::span<const Value> live) {
    const Unit* left = std::exchange(unit_, &function_.continuation(transfer.resume_index));
    if (transfer.cause == Transfer::Cause::hot_loop) {
      returns_to_the_start_ = 0;
      return choose(live, {caller_.learners.latest(), weight_of_hot_loop});
    }
    returns_to_the_start_ = unit_ == left ? returns_to_the_start_ + 1 : 0;
    Arrival arrival = {version_->track};
    bool chooses = returns_to_the_start_ == 0;
    if (transfer.cause == Transfer::Cause::failed_guard) {
      const std::optional<ClassKey> detour = policy_.note_failure(
          *version_, transfer, {context_.symbols.data(), context_.symbols.size()}, caller_);
      if (detour) caller_.learners.clear();
      if (!detour) ++failures_;
      chooses = detour && returns_to_the_start_ <= most_returns_to_the_start;
      arrival.detour = detour.value_or(0);
    }
    leave_version();
    if (chooses) choose(live, arrival);
  }

  Outcome run(std::span<Value> arguments) {
    const TimedEvent event(context_.observer,
                           Event::Ran{version_ ? version_->id() : CodeId{unit_->resume_point}});
    return version_ != nullptr ? run_optimized(arguments) : run_baseline(arguments);
  }

  Outcome run_optimized(std::span<Value> arguments) {
    context_.stats.optimized = true;
    caller_.learners.end_run();
    const int64_t run = version_->runs.fetch_add(1, std::memory_order_relaxed);
    if (run % runs_in_a_batch == runs_in_a_batch - 1) policy_.note_runs(runs_in_a_batch);
    Sampler& sampler = version_->sampler;
    if (!sampler.wants(run) || !engine_.may_compile || caller_.is_rehearsing)
      return interpret(version_->code, arguments, context_);

    SymbolValues of_arguments;
    sampler.read_arguments(arguments, of_arguments);
    Outcome outcome = interpret(version_->code, arguments, context_);
    if (std::holds_alternative<Value>(outcome)) {
      if (auto proposal = sampler.add(run, of_arguments, context_.symbols, caller_.settings))
        policy_.consider(*version_, std::move(*proposal));
    }
    return outcome;
  }

  Outcome run_baseline(std::span<Value> arguments) {
    ++context_.stats.interpreted_runs;
    if (engine_.options.jit == JitMode::off) return interpret(unit_->code, arguments, context_);
    iterations_ = 0;
    context_.leaves_loop = [this](uint32_t resume_index, const LiveValues& live) {
      return leaves_loop(resume_index, live);
    };
    context_.profiles = caller_.learners.begin_run();
    Outcome outcome = interpret(unit_->code, arguments, context_);
    caller_.learners.end_run();
    return outcome;
  }

  bool leaves_loop(uint32_t resume_index, const LiveValues& live) {
    if (stays_interpreted_ || engine_.stress.withholds_code()) return false;
    if (++iterations_ > engine_.options.hot_loop_after) return true;
    // Without a compiler, code that was not there a moment ago is unlikely to fit now.
    if (!engine_.has_compiler && !std::has_single_bit<uint64_t>(iterations_)) return false;
    Unit* header = function_.continuations_[resume_index].load(std::memory_order_acquire);
    return header != nullptr && header->has_been_compiled && iterations_ > iterations_to_stay() &&
           policy_.has_code(*header, live(), caller_);
  }

  /// A loop whose code keeps failing goes back to it ever more rarely.
  int64_t iterations_to_stay() const {
    if (failures_ == 0 && context_.profiles.empty()) return 0;
    const int64_t most = engine_.has_compiler ? most_doublings_of_a_stay : most_doublings_for_good;
    return iterations_to_record << std::clamp<int64_t>(failures_ - 2, 0, most);
  }

  Outcome run_within_limit(std::span<Value> arguments) {
    if (version_ == nullptr) return run(arguments);
    Retreat retreat(arguments);
    context_.retreat = &retreat;
    try {
      Outcome outcome = run(arguments);
      context_.retreat = nullptr;
      if (retreat.has_overdrawn()) {
        abandon_version();
      } else if (!version_->has_fitted && std::holds_alternative<Value>(outcome)) {
        version_->has_fitted = true;
      }
      return outcome;
    } catch (const OutOfMemory&) {
      context_.retreat = nullptr;
      if (!retreat.is_open()) throw;
    }

    ++context_.stats.bailouts;
    stays_interpreted_ = true;
    Outcome outcome = run_baseline(retreat.arguments());
    // Code that has served smaller calls is kept for those.
    if (!version_->has_fitted) abandon_version();
    return outcome;
  }

  void abandon_version() {
    policy_.abandon(*version_, "optimized code needs more memory than the limit allows");
  }

  Function& function_;
  Engine& engine_;
  Policy& policy_;
  Context& context_;
  Caller caller_;
  Unit* unit_;
  /// The version that is running, or null while the unit is interpreted.
  std::shared_ptr<Version> version_;
  /// The iterations of all loops in the interpreted run that is under way.
  int64_t iterations_ = 0;
  int returns_to_the_start_ = 0;
  int64_t failures_ = 0;
  /// Whether optimized code has lacked memory, so that no hot loop moves there again.
  bool stays_interpreted_ = false;
};

Function::Function(std::string name, Method method, Engine& engine)
    : engine_(engine),
      signature_(std::move(method.signature)),
      has_tape_(uses_tape(*method.graph)),
      policy_(std::make_unique<Policy>(std::move(name), engine)) {
  const bool optimizes = engine.options.jit != JitMode::off;
  if (optimizes) instrument_baseline(*method.graph);
  entry_ = std::make_unique<Unit>(std::move(method.graph), nullptr, optimizes);
  resume_points_ = resume_points(*entry_->graph);
  continuations_ = std::vector<std::atomic<Unit*>>(resume_points_.size());
}

Function::~Function() = default;

std::unique_ptr<Graph> Function::profiled_graph(std::optional<size_t> resume_index) {
  check(resume_index < resume_points_.size(), "the resume points of this method are 0 to {}",
        resume_points_.size() - 1);
  const Graph& graph = *(resume_index ? continuation(*resume_index) : *entry_).graph;
  const std::optional<Profile> profile = policy_->latest_profile();
  return profile ? with_guesses(graph, *profile) : clone_graph(graph);
}

Value Function::call(std::span<Value> arguments, CallStats& stats, GpuCall* gpu,
                     const OwnSlots* own, bool is_rehearsal) {
  Context context{stats, gpu, &engine_.stress, engine_.observer()};
  context.own_slots = own;
  std::optional<InterpretedTape> tape;
  if (has_tape_) tape.emplace(context);
  return Call(*this, context, is_rehearsal).make(arguments);
}

uint64_t Function::fingerprint() const {
  uint64_t hash = 0;
  for_each_within(entry_->graph->body(), [&](const Node* node) {
    hash = with_feature(with_feature(hash, static_cast<uint64_t>(node->kind())), node->site);
  });
  return hash;
}

void Function::restore(SavedTrack saved, const Backend* packed) {
  Unit& unit = saved.resume_index ? continuation(*saved.resume_index) : *entry_;
  policy_->restore(unit, std::move(saved), packed);
}

Unit& Function::continuation(uint32_t resume_index) {
  std::atomic<Unit*>& slot = continuations_[resume_index];
  if (Unit* unit = slot.load(std::memory_order_acquire)) return *unit;
  const ForkDelay delay;
  const std::lock_guard lock(continuations_mutex_);
  if (slot == nullptr) {
    const Node* start = resume_points_[resume_index];
    auto unit = std::make_unique<Unit>(build_continuation(start), start, true);
    slot = owned_continuations_.emplace_back(std::move(unit)).get();
  }
  return *slot;
}

}  // namespace relight
