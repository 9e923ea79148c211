#include "interpreter/function.h"

#include "compiler/deopt/baseline.h"
#include "compiler/deopt/continuation.h"
#include "compiler/ir/builder.h"
#include "compiler/passes/pipeline.h"
#include "interpreter/events.h"
#include "runtime/cuda/scope.h"
#include "runtime/error.h"

namespace relight {
namespace {

/// A copy of the graph in which each site has what the profile says of it.
std::unique_ptr<Graph> with_guesses(const Graph& graph, const Profile& profile) {
  std::unique_ptr<Graph> copy = clone_graph(graph);
  for (Node* node : copy->body()->nodes_recursively()) {
    node->is_blamed = profile.blames(node->site) > 0;
    if (node->is(NodeKind::profile)) node->attribute = profile.guess(node->site);
  }
  return copy;
}

std::unique_ptr<Graph> without_guesses(const Graph& graph) {
  std::unique_ptr<Graph> copy = clone_graph(graph);
  for (Node* node : copy->body()->nodes_recursively()) node->is_blamed = true;
  return copy;
}

}  // namespace

struct Function::Version {
  int number = 0;
  std::unique_ptr<Graph> graph;
  Bytecode code;
  /// Doubles with each version, so that a program that never settles is recompiled ever less often.
  int64_t tolerated_failures = 0;
  /// By exit.
  mutable std::vector<std::atomic<int64_t>> failures;
  /// A guard that failed too often. The version serves on until it has a successor.
  mutable std::atomic<const Node*> failing_guard = nullptr;
  /// Whether a run has stayed within the memory limit, if there is one.
  mutable std::atomic<bool> has_fitted = false;
};

struct Function::Unit {
  Unit(std::unique_ptr<Graph> unit_graph, bool profiling)
      : graph(std::move(unit_graph)), code(compile_baseline(*graph, profiling)) {}

  const std::unique_ptr<Graph> graph;
  const Bytecode code;
  /// Null for the whole method.
  const Node* resume_point = nullptr;
  /// Interpreted runs so far.
  std::atomic<int64_t> heat = 0;
  std::atomic<const Version*> current = nullptr;
  /// Set while a version is being built, and for good once no more will be.
  std::atomic<bool> is_closed = false;
  /// Earlier versions stay, as other threads may be running them. There are few.
  std::vector<std::unique_ptr<Version>> versions;
};

Function::Function(Method method, Engine& engine)
    : engine_(engine),
      observer_(engine.options.observer ? &engine.options.observer : nullptr),
      signature_(std::move(method.signature)) {
  const bool optimizes = engine.options.jit != JitMode::off;
  tidy_baseline(*method.graph);
  if (optimizes) instrument_baseline(*method.graph);
  entry_ = std::make_unique<Unit>(std::move(method.graph), optimizes);
  entry_->is_closed = !optimizes;
  resume_points_ = resume_points(*entry_->graph);
  continuations_ = std::vector<std::atomic<Unit*>>(resume_points_.size());
}

Function::~Function() = default;

std::unique_ptr<Graph> Function::profiled_graph(std::optional<size_t> resume_index) {
  check(resume_index < resume_points_.size(), "the resume points of this method are 0 to {}",
        resume_points_.size() - 1);
  const Unit& unit = resume_index ? continuation(*resume_index) : *entry_;
  const std::lock_guard lock(profile_mutex_);
  return with_guesses(*unit.graph, profile_);
}

Value Function::call(std::span<Value> arguments, CallStats& stats, GpuCall* gpu,
                     const OwnSlots* own) {
  std::vector<Value> live;
  Unit* unit = entry_.get();
  const Version* version = version_to_enter(*unit);
  while (true) {
    stats.optimized = stats.optimized || version != nullptr;
    Context context{stats, gpu, &engine_.stress, observer_};
    context.own_slots = own;
    auto outcome = engine_.memory_limit == nullptr
                       ? run(*unit, version, arguments, context)
                       : run_within_limit(*unit, version, arguments, context);
    if (auto* result = std::get_if<Value>(&outcome)) return std::move(*result);

    auto& transfer = std::get<Transfer>(outcome);
    Unit& next = continuation(transfer.resume_index);
    if (transfer.cause == Transfer::Cause::hot_loop) {
      next.heat += engine_.options.hot_after;
      version = version_to_enter(next);
    } else {
      if (transfer.cause == Transfer::Cause::failed_guard) count_failure(*version, transfer);
      // The interpreter takes over where the exit may have undone all progress, and where the
      // profile must learn what went wrong for the next version.
      const bool interprets = &next == unit || version->failing_guard != nullptr;
      version = interprets ? nullptr : version_to_enter(next);
    }
    unit = &next;
    live = std::move(transfer.live);
    arguments = live;
  }
}

inline std::variant<Value, Transfer> Function::run(Unit& unit, const Version* version,
                                                   std::span<Value> arguments, Context& context) {
  const TimedEvent event(observer_,
                         Event::Ran{{unit.resume_point, version != nullptr ? version->number : 0}});
  return version != nullptr ? interpret(version->code, arguments, context)
                            : run_baseline(unit, arguments, context);
}

// Optimized code keeps its buffers for the length of a call, and so may need more than the
// interpreter. A limit that lies between the two must not fail every call from then on.
std::variant<Value, Transfer> Function::run_within_limit(Unit& unit, const Version* version,
                                                         std::span<Value> arguments,
                                                         Context& context) {
  try {
    auto outcome = run(unit, version, arguments, context);
    if (version != nullptr && !version->has_fitted && std::holds_alternative<Value>(outcome))
      version->has_fitted = true;
    return outcome;
  } catch (const OutOfMemory&) {
    if (version == nullptr) {
      has_baseline_lacked_memory_ = true;
    } else if (!version->has_fitted && !has_baseline_lacked_memory_ &&
               !unit.is_closed.exchange(true)) {
      unit.current = nullptr;
      engine_.compiler.note_failure("optimized code needs more memory than the limit allows");
    }
    throw;
  }
}

std::variant<Value, Transfer> Function::run_baseline(Unit& unit, std::span<Value> arguments,
                                                     Context& context) {
  if (engine_.options.jit == JitMode::off) return interpret(unit.code, arguments, context);

  const std::unique_lock recording(profile_mutex_, std::try_to_lock);
  if (recording.owns_lock()) context.profile = &profile_;
  int64_t iterations = 0;
  context.leaves_loop = [this, &iterations](uint32_t resume_index) {
    if (engine_.stress.withholds_code()) return false;
    const Unit* header = continuations_[resume_index].load(std::memory_order_acquire);
    const Version* version = header != nullptr ? header->current.load() : nullptr;
    const bool has_sound_version = version != nullptr && version->failing_guard == nullptr;
    return has_sound_version || ++iterations > engine_.options.hot_loop_after;
  };
  return interpret(unit.code, arguments, context);
}

Function::Unit& Function::continuation(uint32_t resume_index) {
  std::atomic<Unit*>& slot = continuations_[resume_index];
  if (Unit* unit = slot.load(std::memory_order_acquire)) return *unit;
  const std::lock_guard lock(continuations_mutex_);
  if (slot == nullptr) {
    const Node* start = resume_points_[resume_index];
    auto unit = std::make_unique<Unit>(build_continuation(start), true);
    unit->resume_point = start;
    slot = owned_continuations_.emplace_back(std::move(unit)).get();
  }
  return *slot;
}

const Function::Version* Function::version_to_enter(Unit& unit) {
  if (engine_.stress.withholds_code()) return nullptr;
  const Version* version = unit.current.load(std::memory_order_acquire);
  if (version != nullptr && version->failing_guard == nullptr) return version;
  if (!unit.is_closed && (version != nullptr || unit.heat++ >= engine_.options.hot_after)) {
    request_version(unit);
  }
  return unit.current;
}

void Function::count_failure(const Version& version, const Transfer& exit) {
  if (++version.failures[exit.exit] > version.tolerated_failures) version.failing_guard = exit.node;
}

void Function::request_version(Unit& unit) {
  if (!engine_.may_compile) return;
  std::unique_lock lock(profile_mutex_, std::try_to_lock);
  if (!lock.owns_lock() || unit.is_closed.exchange(true)) return;
  const bool is_entry = &unit == entry_.get();
  if (!is_entry && continuation_versions_ == most_continuation_versions) return;

  if (const Version* failing = unit.current) {
    const Node* guard = failing->failing_guard;
    if (guard == nullptr) {
      // Another thread's request has been served meanwhile.
      unit.is_closed = false;
      return;
    }
    // Constancy that has ended is not guessed again, so it needs no blame.
    if (guard->check<Unchanged>() == nullptr) profile_.blame(guard->site);
  }
  const int number = static_cast<int>(unit.versions.size()) + 1;
  const bool is_last = is_entry
                           ? number == most_entry_versions
                           : ++continuation_versions_ == most_continuation_versions && number > 1;
  const CompileQueue::Job job = [this, &unit, is_last, profile = profile_] {
    build_version(unit,
                  is_last ? without_guesses(*unit.graph) : with_guesses(*unit.graph, profile));
    unit.is_closed = is_last;
  };
  lock.unlock();

  if (engine_.options.jit == JitMode::blocking) {
    engine_.compiler.run(job);
  } else {
    engine_.compiler.submit(job);
  }
}

void Function::build_version(Unit& unit, std::unique_ptr<Graph> graph) {
  const Options& options = engine_.options;
  const DeviceScope scope(options.device);
  const CodeId code = {unit.resume_point, static_cast<int>(unit.versions.size()) + 1};
  report(observer_, Event::BeganCompiling{code, graph.get()});
  const Event::Clock::time_point start = Event::Clock::now();

  const auto after_pass = [&, pass_start = start](std::string_view pass, const Graph&) mutable {
    report(observer_, Event::RanPass{pass}, pass_start);
    engine_.compiler.check_not_stopping();
    pass_start = Event::Clock::now();
  };
  optimize(*graph, {options.device, options.disabled_passes, options.verify, after_pass,
                    options.check_facts});

  Backend backend = engine_.backend;
  backend.compile = [this](const Kernel& kernel) { return compile_kernel(kernel); };
  auto version = std::make_unique<Version>();
  version->number = code.version;
  version->code = compile_optimized(*graph, backend);
  version->graph = std::move(graph);
  version->tolerated_failures = int64_t{1} << unit.versions.size();
  version->failures = std::vector<std::atomic<int64_t>>(version->code.exit_count());
  report(observer_, Event::Compiled{code, version->graph.get()}, start);
  unit.current = unit.versions.emplace_back(std::move(version)).get();
}

CompiledKernel Function::compile_kernel(const Kernel& kernel) const {
  engine_.compiler.check_not_stopping();
  const KernelCache& cache = engine_.cache;
  const int64_t hits = cache.hits();
  const int64_t misses = cache.misses();
  const Event::Clock::time_point start = Event::Clock::now();
  const CompiledKernel compiled = engine_.backend.compile(kernel);
  if (const bool was_cached = cache.hits() > hits; was_cached || cache.misses() > misses) {
    report(observer_, Event::LoadedKernel{&kernel, was_cached}, start);
  }
  return compiled;
}

}  // namespace relight
