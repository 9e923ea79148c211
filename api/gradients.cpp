// Calls that also give gradients, at once or later.

#include "api/module_handle.h"
#include "runtime/deep_copy.h"
#include "runtime/random.h"

using namespace relight;
using namespace relight::api;

namespace {

std::optional<void*> stream_at(void* const* cuda_stream) {
  return cuda_stream != nullptr ? std::optional(*cuda_stream) : std::nullopt;
}

Value copy_of(const Value& arguments, const Module& module) {
  return DeepCopier(module.stream()).copy(arguments);
}

/// Gives `(result, gradients)`.
Value call_with_gradients(relight_module& handle, std::string_view method, Values arguments,
                          const relight_value* weights, void* const* cuda_stream) {
  // The weights must reach the module's device just as the arguments do.
  arguments.push_back(weights != nullptr ? value_of(weights) : Value());
  CallStats stats;
  Value both = handle.visit(std::move(arguments), {}, stream_at(cuda_stream),
                            [&](std::span<Value> given, auto) {
                              return handle.module->call_with_gradients(
                                  method, given.first(given.size() - 1), given.back(), stats);
                            });
  handle.record(stats);
  return both;
}

}  // namespace

/// All that is needed to repeat a call. That is faster than keeping a tape of it, which would leave
/// both the call and its backward pass to the interpreter.
// NOLINTNEXTLINE(readability-identifier-naming): C's name for it.
struct relight_pullback {
  std::unique_ptr<Module> module;
  std::string method;
  Generator generator;
  Value arguments;
};

relight_status relight_call_with_gradients(relight_module* module, const char* method,
                                           relight_value* const* arguments, size_t count,
                                           const relight_value* weights, void* const* cuda_stream,
                                           relight_value** result, relight_value** gradients) {
  return give_value(gradients, [&] {
    relight_module& handle = *required(module, "module");
    const Value both = call_with_gradients(handle, handle.method(method),
                                           values_of(arguments, count), weights, cuda_stream);
    if (result != nullptr) *result = handle_of(both.as_tuple()[0]);
    return both.as_tuple()[1];
  });
}

relight_status relight_call_with_pullback(relight_module* module, const char* method,
                                          relight_value* const* arguments, size_t count,
                                          void* const* cuda_stream, relight_value** result,
                                          relight_pullback** pullback) {
  return give(pullback, [&] {
    Module& called = *required(module, "module")->module;
    auto kept = std::make_unique<relight_pullback>(
        called.clone_apart(), std::string(module->method(method)), random_generator());
    CallStats stats;
    Value value = module->visit(
        values_of(arguments, count), {}, stream_at(cuda_stream), [&](std::span<Value> given, auto) {
          kept->arguments = copy_of(Value::tuple({given.begin(), given.end()}), called);
          return called.call_detached(kept->method, given, stats);
        });
    module->record(stats);
    if (result != nullptr) *result = handle_of(std::move(value));
    return kept.release();
  });
}

relight_status relight_pull_back(const relight_pullback* pullback, const relight_value* weights,
                                 void* const* cuda_stream, relight_value** gradients) {
  return give_value(gradients, [&] {
    relight_module copy(required(pullback, "pullback")->module->clone_apart());
    const Value arguments = copy_of(pullback->arguments, *copy.module);
    const KeptGenerator hosts_generator;
    random_generator() = pullback->generator;
    const Value both = call_with_gradients(
        copy, pullback->method, {arguments.as_tuple().begin(), arguments.as_tuple().end()}, weights,
        cuda_stream);
    return both.as_tuple()[1];
  });
}

void relight_free_pullback(relight_pullback* pullback) { delete pullback; }
