#include "interpreter/module.h"

#include <atomic>
#include <deque>
#include <mutex>

#include "compiler/frontend/program.h"
#include "interpreter/function.h"
#include "interpreter/gpu_call.h"
#include "runtime/containers.h"
#include "runtime/cuda/stream.h"
#include "runtime/cuda/transfer.h"
#include "runtime/error.h"
#include "runtime/local_vector.h"

namespace relight {
namespace {

/// The conversions that PyTorch makes when Python calls a script: an int for a float, and a tuple
/// or a list for the other.
Value converted(const Value& value, const Type& type) {
  if (value.has_type(type)) return value;
  if (type.is(Type::Kind::floating) && value.is_number()) return value.to_double();
  const std::vector<TypePtr>& elements = type.elements();
  if (type.is(Type::Kind::one_of)) {
    for (const TypePtr& alternative : elements) {
      if (Value result = converted(value, *alternative); result.has_type(type)) return result;
    }
  }
  if (!value.is(Value::Tag::list) && !value.is(Value::Tag::tuple)) return value;
  std::vector<Value> items = value.is(Value::Tag::list) ? value.as_list().items : value.as_tuple();
  const bool to_list = type.is(Type::Kind::list);
  const bool to_tuple = type.is(Type::Kind::tuple) && items.size() == elements.size();
  if (!to_list && !to_tuple) return value;
  for (size_t index = 0; index < items.size(); ++index) {
    items[index] = converted(items[index], *elements[to_list ? 0 : index]);
  }
  return to_list ? Value::list(std::move(items)) : Value::tuple(std::move(items));
}

using CallArguments = LocalVector<Value, 8>;

/// Appends a value for each parameter: what was given, converted, or else its default.
void append_arguments(std::string_view name, const Schema& signature, std::span<Value> given,
                      CallArguments& arguments) {
  check(given.size() <= signature.arguments.size(),
        "{}() takes at most {} arguments, but was given {}", name, signature.arguments.size(),
        given.size());
  for (size_t index = 0; const Parameter& parameter : signature.arguments) {
    if (index < given.size()) {
      arguments.push_back(std::move(given[index++]));
    } else {
      check(parameter.default_value.has_value(), "{}() is missing the argument '{}'", name,
            parameter.name);
      arguments.push_back(*parameter.default_value);
    }
    Value& argument = arguments.back();
    if (argument.has_type(*parameter.type)) continue;
    argument = converted(argument, *parameter.type);
    check(argument.has_type(*parameter.type),
          "{}() expects a value of type {} for '{}', but was given {}", name, parameter.type->str(),
          parameter.name, argument.type()->str());
  }
}

/// A kernel would take the address of a tensor elsewhere for one of its own.
void check_devices(std::string_view name, std::span<const Value> arguments,
                   const cuda::Stream* stream) {
  for (const Value& argument : arguments) {
    for_each_tensor(argument, [&](const Tensor& tensor) {
      check(tensor.stream() == stream,
            "{}() was given a tensor that is not on the module's device and stream", name);
    });
  }
}

/// The methods compiled so far form a list that only grows, so that calls search it without a lock.
struct CompiledMethod {
  std::string name;
  std::unique_ptr<Function> function;
  const CompiledMethod* earlier;
};

}  // namespace

struct Module::State {
  State(std::unique_ptr<Program> loaded, Options options)
      : program(std::move(loaded)), engine(std::move(options)) {
    move_to_device(program->self());
  }
  // The compiler's thread refers to the functions.
  ~State() { engine.compiler.stop(); }

  Function* find(std::string_view name) const {
    for (const CompiledMethod* method = latest; method != nullptr; method = method->earlier) {
      if (method->name == name) return method->function.get();
    }
    return nullptr;
  }

  Function& compile(std::string_view name) {
    const std::lock_guard lock(compiling);
    if (Function* function = find(name)) return *function;
    const DeviceScope scope(engine.options.device);
    Method method = program->compile(name);
    move_constants_to_device(method);
    auto function = std::make_unique<Function>(std::move(method), engine);
    methods.push_back({std::string(name), std::move(function), latest});
    latest = &methods.back();
    return *methods.back().function;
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

  std::unique_ptr<Program> program;
  Engine engine;
  std::mutex compiling;
  std::deque<CompiledMethod> methods;
  std::atomic<const CompiledMethod*> latest = nullptr;
};

Module::Module(const std::filesystem::path& path, Options options)
    : state_(std::make_unique<State>(
          load_program(path, evaluate_graph, options.map_weights && options.device == Device::cpu),
          std::move(options))) {}

Module::Module(Source source, Options options)
    : state_(std::make_unique<State>(parse_program(std::move(source)), std::move(options))) {}

Module::~Module() = default;

std::vector<std::string> Module::method_names() const { return state_->program->method_names(); }

Function& Module::method(std::string_view name) {
  Function* function = state_->find(name);
  return function != nullptr ? *function : state_->compile(name);
}

const Schema& Module::signature(std::string_view name) { return method(name).signature(); }

Value Module::call(std::string_view name, std::vector<Value> arguments, CallStats* stats) {
  CallStats unwanted;
  CallStats& call_stats = stats != nullptr ? *stats : unwanted;
  call_stats = {};

  Function& function = method(name);
  Engine& engine = state_->engine;
  if (cuda::Gpu::is_open()) check_devices(name, arguments, engine.backend.stream);
  CallArguments all;
  if (const Value& self = state_->program->self(); !self.is_none()) all.push_back(self);
  append_arguments(name, function.signature(), arguments, all);
  const ThreadPool::Scope scope(&engine.pool);
  if (engine.gpu_operators == nullptr)
    return function.call({all.data(), all.size()}, call_stats, nullptr);
  GpuCall gpu(*engine.gpu_operators, call_stats);
  return gpu.complete([&] { return function.call({all.data(), all.size()}, call_stats, &gpu); });
}

void Module::move_to_device(const Value& value) {
  move_tensors(value, state_->engine.backend.stream);
}

void Module::synchronize() {
  if (cuda::Stream* stream = state_->engine.backend.stream) stream->synchronize();
}

CompilerStats Module::compiler_stats() const {
  const Engine& engine = state_->engine;
  CompilerStats stats = engine.compiler.stats();
  stats.kernels_compiled = engine.cache.misses();
  stats.kernels_cached = engine.cache.hits();
  return stats;
}

void Module::wait_for_compiler() { state_->engine.compiler.wait(); }

}  // namespace relight
