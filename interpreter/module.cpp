#include "interpreter/module.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>

#include "compiler/frontend/program.h"
#include "interpreter/arguments.h"
#include "interpreter/attributes.h"
#include "interpreter/function.h"
#include "interpreter/gpu_call.h"
#include "interpreter/outputs.h"
#include "interpreter/state.h"
#include "runtime/allocator.h"
#include "runtime/cuda/stream.h"
#include "runtime/cuda/transfer.h"
#include "runtime/error.h"
#include "runtime/operator/registry.h"

namespace relight {
namespace {

/// The methods compiled so far form a list that only grows, so that calls search it without a lock.
struct CompiledMethod {
  std::string name;
  std::unique_ptr<Function> function;
  const CompiledMethod* earlier;
};

}  // namespace

struct Module::Shared {
  /// While it lives, this thread has the frontend to itself.
  class Frontend {
   public:
    explicit Frontend(Shared& shared)
        : lock_(shared.frontend_mutex),
          operators_(shared.engine.options.operators.get()),
          device_(shared.engine.options.device) {}

   private:
    std::lock_guard<std::mutex> lock_;
    Registry::Extension operators_;
    DeviceScope device_;
  };

  Shared(Options options, const Loader& load) : engine(std::move(options)) {
    const Registry::Extension operators(engine.options.operators.get());
    const MemoryLimit::Scope limit(engine.memory_limit.get());
    const Interrupter interrupter(engine.options.time_limit);
    const Watch watch(interrupter);
    program = load(engine.options);
    move_to_device(program->self());
  }
  // The compiler's thread refers to the functions.
  ~Shared() { engine.compiler.stop(); }

  Function* find(std::string_view name) const {
    for (const CompiledMethod* method = latest; method != nullptr; method = method->earlier) {
      if (method->name == name) return method->function.get();
    }
    return nullptr;
  }

  Function& compile(std::string_view name) {
    const Frontend frontend(*this);
    if (Function* function = find(name)) return *function;
    if (name == "forward" && forward_error) std::rethrow_exception(forward_error);
    Method method = program->compile(name);
    move_constants_to_device(method);
    auto function = std::make_unique<Function>(std::move(method), engine);
    methods.push_back({std::string(name), std::move(function), latest});
    latest = &methods.back();
    return *methods.back().function;
  }

  /// So that the first call does not stall.
  void prepare_forward() {
    try {
      if (std::ranges::count(program->method_names(), "forward") > 0) compile("forward");
    } catch (const Error&) {
      forward_error = std::current_exception();
    }
  }

  const AttributeWrites& state() {
    const Frontend frontend(*this);
    if (!writes) writes = find_state(*program);
    return *writes;
  }

  void move_to_device(const Value& value) const {
    if (engine.backend.stream != nullptr) move_tensors(value, engine.backend.stream);
  }

  void move_constants_to_device(const Method& method) const {
    for (const Parameter& parameter : method.signature.arguments)
      move_to_device(parameter.default_value.value_or(Value()));
    for_each_within(method.graph->body(), [&](const Node* node) {
      if (node->is(NodeKind::constant)) move_to_device(node->get<Value>());
    });
  }

  Engine engine;
  std::unique_ptr<Program> program;
  std::mutex frontend_mutex;
  /// For its calls to report.
  std::exception_ptr forward_error;
  std::optional<AttributeWrites> writes;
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
}

Module::Module(std::shared_ptr<Shared> shared, std::unique_ptr<const OwnSlots> own,
               double time_limit)
    : shared_(std::move(shared)),
      attributes_(std::make_unique<Attributes>(shared_->program->self(), std::move(own))),
      interrupter_(time_limit) {}

Module::~Module() {
  const std::weak_ptr<Shared> model = shared_;
  attributes_ = nullptr;
  shared_ = nullptr;
  // What the compiler's thread made would otherwise pile up here, model after model.
  if (model.expired()) empty_thread_cache();
}

std::unique_ptr<Module> Module::clone() const {
  const AttributeWrites& written = writes();
  const MemoryLimit::Scope limit(shared_->engine.memory_limit.get());
  const Attributes::Snapshot own = attributes_->snapshot();
  return std::unique_ptr<Module>(
      new Module(shared_, copy_state(shared_->program->self(), own.get(), written, stream()),
                 interrupter_.time_limit()));
}

bool Module::has_state() const { return !writes().assigned.empty() || !writes().modified.empty(); }

const AttributeWrites& Module::writes() const { return shared_->state(); }

std::vector<std::string> Module::method_names() const {
  const Shared::Frontend frontend(*shared_);
  return shared_->program->method_names();
}

Function& Module::method(std::string_view name) {
  Function* function = shared_->find(name);
  return function != nullptr ? *function : shared_->compile(name);
}

const Schema& Module::signature(std::string_view name) { return method(name).signature(); }

Value Module::call(std::string_view name, std::vector<Value> arguments, CallStats* stats) {
  CallStats unwanted;
  CallStats& call_stats = stats != nullptr ? *stats : unwanted;
  call_stats = {};
  return call_consuming(name, arguments, call_stats);
}

Value Module::call_consuming(std::string_view name, std::span<Value> arguments, CallStats& stats) {
  const Watch watch(interrupter_);
  Function& function = method(name);
  Engine& engine = shared_->engine;
  if (cuda::Gpu::is_open()) check_devices(name, arguments, engine.backend.stream);
  CallArguments all;
  if (const Value& self = shared_->program->self(); !self.is_none()) all.push_back(self);
  append_arguments(name, function.signature(), arguments, all);

  const ThreadPool::Scope threads(&engine.pool);
  const MemoryLimit::Scope limit(engine.memory_limit.get());
  const Attributes::Snapshot own = attributes_->snapshot();
  if (engine.gpu_operators == nullptr)
    return function.call({all.data(), all.size()}, stats, nullptr, own.get());
  GpuCall gpu(*engine.gpu_operators, stats);
  return gpu.complete(
      [&] { return function.call({all.data(), all.size()}, stats, &gpu, own.get()); });
}

void Module::write_result(const Value& result, std::span<const Value> outputs) {
  if (shared_->engine.gpu_operators == nullptr) return write_outputs(result, outputs);
  CallStats unwanted;
  GpuCall(*shared_->engine.gpu_operators, unwanted).complete([&] {
    write_outputs(result, outputs);
    return Value();
  });
}

void Module::set_attributes(const Attributes::Named& values) {
  const AttributeWrites& written = writes();
  const MemoryLimit::Scope limit(shared_->engine.memory_limit.get());
  attributes_->set(values, written, stream());
}

std::map<std::string, std::string> Module::extra_files() const {
  return shared_->program->accessories().extra_files;
}

void Module::move_to_device(const Value& value) { move_tensors(value, stream()); }

void Module::synchronize() {
  if (stream() != nullptr) stream()->synchronize();
}

cuda::Stream* Module::stream() const { return shared_->engine.backend.stream; }

const Options& Module::options() const { return shared_->engine.options; }

CompilerStats Module::compiler_stats() const {
  const Engine& engine = shared_->engine;
  CompilerStats stats = engine.compiler.stats();
  stats.kernels_compiled = engine.cache.misses();
  stats.kernels_cached = engine.cache.hits();
  return stats;
}

void Module::wait_for_compiler() { shared_->engine.compiler.wait(); }

void Module::allow_compilation(bool allowed) {
  shared_->engine.may_compile = allowed;
  if (!allowed) wait_for_compiler();
}

bool Module::is_compilation_forbidden() const { return !shared_->engine.may_compile; }

}  // namespace relight
