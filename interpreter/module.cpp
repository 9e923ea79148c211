#include "interpreter/module.h"

#include <map>
#include <mutex>
#include <shared_mutex>

#include "compiler/frontend/program.h"
#include "interpreter/function.h"
#include "runtime/containers.h"
#include "runtime/error.h"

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
  if (!to_list && !(type.is(Type::Kind::tuple) && items.size() == elements.size())) return value;
  for (size_t index = 0; index < items.size(); ++index) {
    items[index] = converted(items[index], *elements[to_list ? 0 : index]);
  }
  return to_list ? Value::list(std::move(items)) : Value::tuple(std::move(items));
}

void complete_arguments(std::string_view name, const Schema& signature,
                        std::vector<Value>& arguments) {
  check(arguments.size() <= signature.arguments.size(),
        "{}() takes at most {} arguments, but was given {}", name, signature.arguments.size(),
        arguments.size());
  for (size_t index = 0; const Parameter& parameter : signature.arguments) {
    if (index == arguments.size()) {
      check(parameter.default_value.has_value(), "{}() is missing the argument '{}'", name,
            parameter.name);
      arguments.push_back(*parameter.default_value);
    }
    Value& argument = arguments[index++];
    if (argument.has_type(*parameter.type)) continue;
    argument = converted(argument, *parameter.type);
    check(argument.has_type(*parameter.type),
          "{}() expects a value of type {} for '{}', but was given {}", name, parameter.type->str(),
          parameter.name, argument.type()->str());
  }
}

}  // namespace

struct Module::State {
  State(std::unique_ptr<Program> loaded, Options options)
      : program(std::move(loaded)), engine(std::move(options)) {}
  // The compiler's thread refers to the functions.
  ~State() { engine.compiler.stop(); }

  std::unique_ptr<Program> program;
  Engine engine;
  std::shared_mutex mutex;
  std::map<std::string, std::unique_ptr<Function>, std::less<>> functions;
};

Module::Module(const std::filesystem::path& path, Options options)
    : state_(std::make_unique<State>(load_program(path, evaluate_graph), std::move(options))) {}

Module::Module(Source source, Options options)
    : state_(std::make_unique<State>(parse_program(std::move(source)), std::move(options))) {}

Module::~Module() = default;

std::vector<std::string> Module::method_names() const { return state_->program->method_names(); }

Function& Module::method(std::string_view name) {
  auto& functions = state_->functions;
  {
    const std::shared_lock reading(state_->mutex);
    if (const auto found = functions.find(name); found != functions.end()) return *found->second;
  }
  const std::unique_lock writing(state_->mutex);
  if (!functions.contains(name)) {
    functions.emplace(name,
                      std::make_unique<Function>(state_->program->compile(name), state_->engine));
  }
  return *functions.find(name)->second;
}

const Schema& Module::signature(std::string_view name) { return method(name).signature(); }

Value Module::call(std::string_view name, std::vector<Value> arguments, CallStats* stats) {
  CallStats unwanted;
  CallStats& call_stats = stats != nullptr ? *stats : unwanted;
  call_stats = {};

  Function& function = method(name);
  complete_arguments(name, function.signature(), arguments);
  if (const Value& self = state_->program->self(); !self.is_none()) {
    arguments.insert(arguments.begin(), self);
  }
  const ThreadPool::Scope scope(&state_->engine.pool);
  return function.call(std::move(arguments), call_stats);
}

CompilerStats Module::compiler_stats() const { return state_->engine.compiler.stats(); }

void Module::wait_for_compiler() { state_->engine.compiler.wait(); }

}  // namespace relight
