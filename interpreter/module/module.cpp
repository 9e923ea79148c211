#include "interpreter/module/module.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>

#include "compiler/deopt/baseline.h"
#include "compiler/frontend/program.h"
#include "compiler/ir/builder.h"
#include "compiler/passes/constants.h"
#include "interpreter/gpu/gpu_call.h"
#include "interpreter/module/arguments.h"
#include "interpreter/module/attributes.h"
#include "interpreter/module/detached.h"
#include "interpreter/module/gradient_method.h"
#include "interpreter/module/members.h"
#include "interpreter/module/mutable_attributes.h"
#include "interpreter/module/outputs.h"
#include "interpreter/pack/versions.h"
#include "interpreter/tiering/function.h"
#include "interpreter/tiering/policy.h"
#include "runtime/autograd/history.h"
#include "runtime/cuda/stream.h"
#include "runtime/device.h"
#include "runtime/memory/allocator.h"
#include "runtime/nested_values.h"
#include "runtime/operator/registry.h"
#include "runtime/support/error.h"
#include "runtime/support/fork_safety.h"

namespace relight {
namespace {

/// A trace has such a tensor for each Python number. It stays on the CPU, with the sizes that it
/// meets.
bool is_wrapped_number(const Value& value) {
  return value.is_tensor() && value.as_tensor().rank() == 0 &&
         (value.as_tensor().dtype() == DType::int64 || value.as_tensor().dtype() == DType::float64);
}

bool is_of_submodule(std::string_view method) { return method.find('.') != std::string_view::npos; }

/// The methods compiled so far form a list that only grows, so that calls search it without a lock.
struct CompiledMethod {
  CompiledMethod(std::string_view method_name, std::string_view source_name,
                 std::unique_ptr<Function> compiled, const CompiledMethod* previous,
                 StateAccess first_access)
      : name(method_name),
        source(source_name),
        function(std::move(compiled)),
        earlier(previous),
        access(first_access) {}

  std::string name;
  /// The model's own method, which is another if this one adds gradients to it.
  std::string source;
  std::unique_ptr<Function> function;
  const CompiledMethod* earlier;
  /// A `reads` may change once all methods are known, which is before any call writes.
  std::atomic<StateAccess> access;
  std::atomic<StateAccess> access_in_eval_mode = access.load();
};

}  // namespace

struct Module::Shared {
  /// While it lives, this thread has the frontend to itself.
  class Frontend {
   public:
    explicit Frontend(Shared& shared)
        : lock_(shared.frontend_mutex),
          operators_(shared.engine.options.operators.get()),
          device_(shared.engine.device_scope()) {}

   private:
    ForkDelay delay_;
    std::lock_guard<std::mutex> lock_;
    Registry::Extension operators_;
    DeviceScope device_;
  };

  Shared(Options options, const Loader& load) : engine(std::move(options)) {
    const ForkDelay delay(ForkDelay::Length::lengthy);
    const Registry::Extension operators(engine.options.operators.get());
    const MemoryLimit::Scope limit(engine.memory_limit.get());
    const Interrupter interrupter(engine.options.time_limit);
    const Watch watch(interrupter);
    program = load(engine.options);
    move_to_device(program->self());
    for_each_tensor(program->self(),
                    [&](const Tensor& weight) { engine.weight_count += stored_elements(weight); });
  }
  // The compiler's thread refers to the functions.
  ~Shared() { engine.compiler.stop(); }

  const CompiledMethod* find(std::string_view name) const {
    for (const CompiledMethod* method = latest; method != nullptr; method = method->earlier) {
      if (method->name == name) return method;
    }
    return nullptr;
  }

  template <class Visit>
  void for_each_policy(const Visit& visit) const {
    for (const CompiledMethod* method = latest; method != nullptr; method = method->earlier)
      visit(method->function->policy());
  }

  const CompiledMethod& method(std::string_view name) {
    const CompiledMethod* found = find(name);
    return found != nullptr ? *found : compile(name, name);
  }

  /// Compiles the method `source`, or the one that a request makes of it, under this name.
  const CompiledMethod& compile(std::string_view name, std::string_view source,
                                const GradientRequest* request = nullptr) {
    const Frontend frontend(*this);
    if (const CompiledMethod* found = find(name)) return *found;
    if (source == "forward" && forward_error) std::rethrow_exception(forward_error);
    Method method = program->compile(source);
    if (request != nullptr) method = request->extend(method);
    move_constants_to_device(method);
    tidy_baseline(*method.graph);
    compact_graph(*method.graph);
    const StateAccess access = access_of(source, method);
    auto function = std::make_unique<Function>(std::string(name), std::move(method), engine);
    learn_eval_access(methods.emplace_back(name, source, std::move(function), latest, access));
    latest = &methods.back();
    return methods.back();
  }

  /// Knowing the state takes compiling every method, so that is put off until one may write. Those
  /// before it count as readers meanwhile, which lets its first call wait for theirs.
  StateAccess access_of(std::string_view name, const Method& method) {
    if (!known_state && writes_nothing(method, program->self()))
      return program->method_names().size() > 1 || is_of_submodule(name) ? StateAccess::reads
                                                                         : StateAccess::none;
    if (is_of_submodule(name))
      return access_of_submodules(name, method, learn_state(), program->self());
    const auto& accesses = learn_state().accesses;
    const auto found = accesses.find(name);
    return found != accesses.end() ? found->second : StateAccess::writes;
  }

  /// The caller has the frontend.
  const State& learn_state() {
    if (known_state) return *known_state;
    known_state = find_state(*program);
    for (CompiledMethod& each : methods) {
      const auto found = known_state->accesses.find(each.source);
      if (found != known_state->accesses.end())
        each.access = each.access_in_eval_mode = found->second;
      learn_eval_access(each);
    }
    return *known_state;
  }

  void learn_eval_access(CompiledMethod& method) const {
    if (!known_state || !known_state->in_eval_mode) return;
    const auto& accesses = known_state->in_eval_mode->accesses;
    if (const auto found = accesses.find(method.source); found != accesses.end())
      method.access_in_eval_mode = found->second;
  }

  /// Compiles `forward` at load, so that the first call does not stall.
  void prepare_forward() {
    try {
      if (std::ranges::count(program->method_names(), "forward") > 0) compile("forward", "forward");
    } catch (const Error&) {
      forward_error = std::current_exception();
    }
  }

  const State& state() {
    const Frontend frontend(*this);
    return learn_state();
  }

  /// Does work outside a call that copies elements, for which a GPU needs kernels.
  template <class Work>
  void on_device(const Work& work) const {
    if (engine.gpu_operators == nullptr) return work();
    CallStats unwanted;
    GpuCall(*engine.gpu_operators, unwanted).complete([&] {
      work();
      return Value();
    });
  }

  void move_to_device(const Value& value) const {
    const cuda::Aside aside(engine.backend.stream);
    if (engine.backend.stream != nullptr) move_tensors(value, engine.backend.stream);
  }

  void move_constants_to_device(const Method& method) const {
    for (const Parameter& parameter : method.signature.arguments)
      move_to_device(parameter.default_value.value_or(Value()));
    for_each_within(method.graph->body(), [&](const Node* node) {
      if (node->is(NodeKind::constant) && !is_wrapped_number(node->get<Value>()))
        move_to_device(node->get<Value>());
    });
  }

  Engine engine;
  std::atomic<bool> is_compilation_forbidden = false;
  std::unique_ptr<Program> program;
  std::mutex frontend_mutex;
  /// The error from compiling `forward`, which is kept for its calls to report.
  std::exception_ptr forward_error;
  std::optional<State> known_state;
  std::deque<CompiledMethod> methods;
  std::atomic<const CompiledMethod*> latest = nullptr;
};

Module::Module(const std::filesystem::path& path, Options options)
    : Module(std::move(options), [&](const Options& chosen) {
        return load_program(path, evaluate_graph,
                            chosen.map_weights && chosen.device == Device::cpu);
      }) {}

Module::Module(std::span<const std::byte> contents, Options options)
    : Module(std::move(options), [&](const Options&) {
        const auto* first = reinterpret_cast<const char*>(contents.data());
        return load_program_from_memory({first, contents.size()}, evaluate_graph);
      }) {}

Module::Module(Source source, Options options)
    : Module(std::move(options), [&](const Options&) { return parse_program(std::move(source)); }) {
}

Module::Module(Options options, const Loader& load)
    : Module(std::make_shared<Shared>(std::move(options), load), nullptr, 0) {
  interrupter_.set_time_limit(shared_->engine.options.time_limit);
  shared_->prepare_forward();
  if (shared_->engine.options.eval) eval();
  if (const auto& pack = shared_->engine.options.precompiled; !pack.empty()) load_pack(*this, pack);
}

Module::Module(std::shared_ptr<Shared> shared, std::unique_ptr<const OwnSlots> own,
               double time_limit)
    : shared_(std::move(shared)),
      attributes_(std::make_unique<Attributes>(shared_->program->self(), std::move(own))),
      interrupter_(time_limit) {}

Module::~Module() {
  if (Turn::is_torn(*turns_)) {
    // A half-written list cannot be freed, so both owners of the state are forgotten.
    std::construct_at(&attributes_);
    std::construct_at(&shared_);
  }
  const std::weak_ptr<Shared> model = shared_;
  attributes_ = nullptr;
  shared_ = nullptr;
  // What the compiler's thread made would otherwise pile up here, model after model.
  if (model.expired()) empty_thread_cache();
}

std::unique_ptr<Module> Module::clone() const {
  return clone_with_state_in(shared_->program->self());
}

std::unique_ptr<Module> Module::clone_apart() const {
  return clone_with_state_in(
      Value::tuple({shared_->program->self(), shared_->state().code_constants}));
}

std::unique_ptr<Module> Module::clone_with_state_in(const Value& roots) const {
  const State& state = shared_->state();
  const MemoryLimit::Scope limit(shared_->engine.memory_limit.get());
  const Turn turn = turn_to_read();
  const Attributes::Snapshot own = attributes_->snapshot();
  const AttributeWrites& written = state.for_mode(attributes_->is_in_eval_mode()).writes;
  std::unique_ptr<Module> copy(new Module(shared_, copy_state(roots, own.get(), written, stream()),
                                          interrupter_.time_limit()));
  if (state.is_shared_by_clones) copy->turns_ = turns_;
  return copy;
}

std::unique_ptr<Module> Module::clone_for_rehearsal() const {
  std::unique_ptr<Module> stand_in = clone_apart();
  stand_in->is_rehearsing_ = true;
  return stand_in;
}

std::unique_ptr<Module> Module::copy(Options options, std::optional<DType> dtype) const {
  check(!dtype || is_floating(*dtype), "a module can only be converted to a dtype of floats");
  check(options.precompiled.empty(), "a pack is for a model's file, and not for a module's copy");
  return std::unique_ptr<Module>(new Module(std::move(options), [&](const Options&) {
    const Turn turn = turn_to_read();
    const Shared::Frontend frontend(*shared_);
    return copy_program(*shared_->program, attributes_->snapshot().get(), dtype);
  }));
}

bool Module::has_state() const { return !writes().assigned.empty() || !writes().modified.empty(); }

const AttributeWrites& Module::writes() const {
  return shared_->state().for_mode(attributes_->is_in_eval_mode()).writes;
}

const std::string& Module::identity() const { return shared_->program->identity; }

Value Module::as_loaded() const {
  return Value::tuple(
      {shared_->program->self(), Value::tuple(shared_->program->accessories().constants)});
}

std::vector<std::string> Module::method_names() const {
  const Shared::Frontend frontend(*shared_);
  return shared_->program->method_names();
}

std::vector<Member> Module::members() const {
  const Turn turn = turn_to_read();
  const Shared::Frontend frontend(*shared_);
  return list_members(*shared_->program, attributes_->snapshot().get());
}

Function& Module::method(std::string_view name) { return *shared_->method(name).function; }

const Schema& Module::signature(std::string_view name) { return method(name).signature(); }

template <class Finish>
auto Module::call_and(std::string_view name, std::span<Value> arguments, CallStats& stats,
                      const Finish& finish) {
  const Watch watch(interrupter_);
  const CompiledMethod& called = shared_->method(name);
  Function& function = *called.function;
  Engine& engine = shared_->engine;
  engine.compiler.resume();
  const std::atomic<StateAccess>& known_access =
      attributes_->is_in_eval_mode() ? called.access_in_eval_mode : called.access;
  const StateAccess access = known_access;
  const Turn turn(*turns_, access);
  // A method that sets a training flag may have had its first call meanwhile.
  const Turn raised_turn(*turns_, known_access > access ? StateAccess::writes : StateAccess::none);
  if (cuda::Gpu::is_open()) check_devices(name, arguments, engine.backend.stream);
  CallArguments all;
  if (const Value& self = shared_->program->self(); !self.is_none()) all.push_back(self);
  append_arguments(name, function.signature(), arguments, all);

  const auto run = [&] {
    const ThreadPool::Scope threads(engine.pool.get());
    const MemoryLimit::Scope limit(engine.memory_limit.get());
    const Attributes::Snapshot own = attributes_->snapshot();
    if (engine.gpu_operators == nullptr)
      return function.call({all.data(), all.size()}, stats, nullptr, own.get(), is_rehearsing_);
    GpuCall gpu(*engine.gpu_operators, stats);
    return gpu.complete([&] {
      return function.call({all.data(), all.size()}, stats, &gpu, own.get(), is_rehearsing_);
    });
  };
  if (!function.has_tape()) return finish(run(), access);

  // A history ends with its call. The module's state keeps a trace of it, to refuse a later pass.
  const size_t given = function.signature().arguments.size();
  const Value kept = Value::tuple({all.end() - static_cast<std::ptrdiff_t>(given), all.end()});
  Value result = run();
  forget_history(kept);
  if (access == StateAccess::none) forget_history(result);
  return finish(std::move(result), access);
}

Value Module::call(std::string_view name, std::vector<Value> arguments, CallStats* stats) {
  CallStats unwanted;
  CallStats& call_stats = stats != nullptr ? *stats : unwanted;
  call_stats = {};
  return call_and(name, arguments, call_stats, [](Value result, StateAccess) { return result; });
}

Value Module::call_detached(std::string_view name, std::span<Value> arguments, CallStats& stats) {
  return call_and(name, arguments, stats, [](Value result, StateAccess access) {
    return access == StateAccess::none ? std::move(result) : detached(result);
  });
}

Value Module::call_with_gradients(std::string_view name, std::span<Value> arguments,
                                  const Value& weights, CallStats& stats) {
  CallArguments all;
  append_arguments(name, signature(name), arguments, all);
  const GradientRequest request({all.data(), all.size()}, weights);
  all.insert(all.end(), request.weights().begin(), request.weights().end());
  const std::string extended = fmt::format("{} with {}", name, request.text());
  if (shared_->find(extended) == nullptr) shared_->compile(extended, name, &request);
  return call_detached(extended, {all.data(), all.size()}, stats);
}

void Module::call_into(std::string_view name, std::span<Value> arguments,
                       std::span<const Value> outputs, CallStats& stats) {
  call_and(name, arguments, stats,
           [&](const Value& result, StateAccess) { write_result(result, outputs); });
}

void Module::write_result(const Value& result, std::span<const Value> outputs) {
  shared_->on_device([&] { write_outputs(result, outputs); });
}

void Module::set_attributes(const Attributes::Named& values) {
  const State& state = shared_->state();
  const MemoryLimit::Scope limit(shared_->engine.memory_limit.get());
  shared_->on_device([&] { attributes_->set(values, state, *turns_, stream()); });
  shared_->for_each_policy([](Policy& policy) { policy.forget_old_settings(); });
}

void Module::eval() {
  Attributes::Named flags;
  for (const std::string& name : shared_->state().training_flags) {
    const Turn turn = turn_to_read();
    if (!attributes_->get(name).is_same(false)) flags.emplace_back(name, false);
  }
  if (!flags.empty()) set_attributes(flags);
}

std::map<std::string, std::string> Module::extra_files() const {
  return shared_->program->accessories().extra_files;
}

void Module::move_to_device(const Value& value) { move_tensors(value, stream()); }

void Module::synchronize() {
  if (stream() == nullptr) return;
  CallStats unwanted;
  GpuCall(*shared_->engine.gpu_operators, unwanted).synchronize();
}

cuda::Stream* Module::stream() const { return shared_->engine.backend.stream; }

const Options& Module::options() const { return shared_->engine.options; }

CompilerStats Module::compiler_stats() const {
  Engine& engine = shared_->engine;
  engine.compiler.resume();
  CompilerStats stats = engine.compiler.stats();
  stats.kernels_compiled = engine.cache.misses();
  stats.kernels_cached = engine.cache.hits();
  shared_->for_each_policy(
      [&](const Policy& policy) { stats.heating_runs += policy.heating_runs(); });
  return stats;
}

std::vector<VersionReport> Module::versions() const {
  std::vector<VersionReport> all;
  shared_->for_each_policy([&](const Policy& policy) {
    std::ranges::move(policy.reports(), std::inserter(all, all.begin()));
  });
  return all;
}

void Module::wait_for_compiler() { shared_->engine.compiler.wait(); }

void Module::allow_compilation(bool allowed) {
  shared_->is_compilation_forbidden = !allowed;
  shared_->engine.may_compile = allowed && shared_->engine.has_compiler;
  if (!allowed) wait_for_compiler();
}

bool Module::is_compilation_forbidden() const { return shared_->is_compilation_forbidden; }

bool Module::may_compile() const { return shared_->engine.may_compile; }

}  // namespace relight
