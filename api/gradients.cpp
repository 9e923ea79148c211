// Calls that also give gradients, at once or later.

#include "api/module_handle.h"
#include "interpreter/module/pullback.h"

using namespace relight;
using namespace relight::api;

namespace {

std::optional<void*> stream_at(void* const* cuda_stream) {
  return cuda_stream != nullptr ? std::optional(*cuda_stream) : std::nullopt;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): C's name for it.
struct relight_pullback : Pullback {
  using Pullback::Pullback;
};

relight_status relight_call_with_gradients(relight_module* module, const char* method,
                                           relight_value* const* arguments, size_t count,
                                           const relight_value* weights, void* const* cuda_stream,
                                           relight_value** result, relight_value** gradients) {
  return give_value(gradients, [&] {
    relight_module& handle = *required(module, "module");
    // The weights must reach the module's device just as the arguments do.
    Values all = values_of(arguments, count);
    all.push_back(value_of(weights));
    CallStats stats;
    const Value both =
        handle.visit(std::move(all), {}, stream_at(cuda_stream), [&](std::span<Value> given, auto) {
          return handle.module->call_with_gradients(handle.method(method), given.first(count),
                                                    given.back(), stats);
        });
    handle.record(stats);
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
    std::unique_ptr<relight_pullback> kept;
    CallStats stats;
    Value value = module->visit(
        values_of(arguments, count), {}, stream_at(cuda_stream), [&](std::span<Value> given, auto) {
          kept = std::make_unique<relight_pullback>(called, module->method(method), given);
          return called.call_detached(module->method(method), given, stats);
        });
    module->record(stats);
    if (result != nullptr) *result = handle_of(std::move(value));
    return kept.release();
  });
}

relight_status relight_pull_back(const relight_pullback* pullback, const relight_value* weights,
                                 void* const* cuda_stream, relight_value** gradients) {
  return give_value(gradients, [&] {
    return visit(required(pullback, "pullback")->module().stream(), {value_of(weights)}, {},
                 stream_at(cuda_stream),
                 [&](std::span<Value> given, auto) { return pullback->gradients(given.front()); });
  });
}

void relight_free_pullback(relight_pullback* pullback) { delete pullback; }
