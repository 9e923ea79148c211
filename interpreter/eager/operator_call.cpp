#include "interpreter/eager/operator_call.h"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <unordered_map>

#include "interpreter/eager/eager_scope.h"
#include "interpreter/gpu/gpu_call.h"
#include "interpreter/module/arguments.h"
#include "interpreter/tiering/engine.h"
#include "runtime/containers.h"
#include "runtime/cuda/stream.h"
#include "runtime/operator/registry.h"
#include "runtime/support/error.h"
#include "runtime/support/fork_safety.h"

namespace relight {
namespace {

bool takes(const Schema& schema, std::span<const Value> arguments, bool converts) {
  if (arguments.size() > schema.arguments.size() && !schema.is_variadic) return false;
  for (size_t index = 0; const Parameter& parameter : schema.arguments) {
    if (index == arguments.size()) {
      if (!parameter.default_value) return false;
      continue;
    }
    const Value& argument = arguments[index++];
    if (!(converts ? converted(argument, *parameter.type) : argument).has_type(*parameter.type))
      return false;
  }
  return true;
}

/// Finding an operator in the registry would take as long as running a small one.
const Operator& named_overload(std::string_view name) {
  static std::deque<std::string> names;
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Operator*> all;
    for (const Operator& op : Registry::builtin().operators())
      all.emplace(names.emplace_back(op.schema.name + "." + op.schema.overload), &op);
    return all;
  }();
  const auto found = by_name.find(name);
  check(found != by_name.end(), "relight has no operator {}", name);
  return *found->second;
}

const Operator& fitting_overload(std::string_view name, std::span<const Value> arguments) {
  const auto overloads = Registry::builtin().overloads(name);
  check(!overloads.empty(), "relight has no operator {}", name);
  for (const bool converts : {false, true}) {
    for (const Operator* op : overloads) {
      if (takes(op->schema, arguments, converts)) return *op;
    }
  }
  fail("no overload of {} takes {}", name,
       Value::tuple({arguments.begin(), arguments.end()}).type()->str());
}

/// Finds the GPU that the arguments are on, or that they ask for.
class GpuSearch {
 public:
  void add(const Value& value) {
    if (value.is(Value::Tag::list)) {
      for (const Value& item : value.as_list().items) {
        if (item.is_tensor()) add(item);
      }
    } else if (value.is_tensor() && value.as_tensor().stream() != nullptr) {
      const cuda::Stream& stream = *value.as_tensor().stream();
      check(stream.handle() == nullptr, "an operator takes only tensors of a GPU's default stream");
      add(stream.gpu());
    } else if (value.is(Value::Tag::device) && value.as_device() != Device::cpu) {
      add(cuda::Gpu::get(static_cast<int>(device_index(value.as_device()).value_or(0))));
    }
  }

  const cuda::Gpu* found = nullptr;

 private:
  void add(const cuda::Gpu& gpu) {
    check(found == nullptr || found == &gpu, "an operator cannot work on two GPUs");
    found = &gpu;
  }
};

GpuOperators& operators_on(const cuda::Gpu& gpu) {
  static std::mutex mutex;
  static auto& engines = *new std::map<int, Engine>();
  const ForkDelay delay(ForkDelay::Length::lengthy);
  const std::lock_guard lock(mutex);
  const Options options = {.jit = JitMode::off,
                           .threads = 1,
                           .device = Device::cuda,
                           .cuda_device = gpu.ordinal(),
                           .cuda_stream = nullptr};
  return *engines.try_emplace(gpu.ordinal(), options).first->second.gpu_operators;
}

/// A backward pass may reach a GPU although it starts and ends on the CPU.
const cuda::Gpu* gpu_for(const Operator& op, std::span<const Value> arguments) {
  GpuSearch search;
  for (const Value& argument : arguments) search.add(argument);
  const bool goes_backward = op.schema.name == "aten::backward" || op.schema.name == "aten::grad";
  return search.found == nullptr && goes_backward && cuda::Gpu::is_open() ? &cuda::Gpu::any()
                                                                          : search.found;
}

}  // namespace

Value call_operator(std::string_view name, std::span<Value> arguments) {
  const Operator& op = name.find('.') != std::string_view::npos ? named_overload(name)
                                                                : fitting_overload(name, arguments);
  const size_t declared = op.schema.is_variadic
                              ? std::min(arguments.size(), op.schema.arguments.size())
                              : arguments.size();
  CallArguments all;
  append_arguments(op.schema.name, op.schema, arguments.first(declared), all);
  for (Value& further : arguments.subspan(declared)) all.push_back(std::move(further));
  const std::span row(all.data(), all.size());

  EagerScope scope;
  const auto interpret = [&] { return interpret_operator(op, row, scope.context()); };
  const cuda::Gpu* gpu = op.schema.is_variadic ? nullptr : gpu_for(op, row);
  if (gpu == nullptr && op.form == Form::composite) return interpret();
  if (gpu == nullptr) {
    const ArgumentRow given(row);
    const auto run = [&] { return op.run(given); };
    return scope.tape().call(op, given, std::cref(run));
  }
  GpuCall call(operators_on(*gpu), scope.context().stats);
  scope.context().gpu = &call;
  return call.complete(interpret);
}

}  // namespace relight
