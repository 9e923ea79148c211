// A host's own arithmetic, and the calls of modules that it differentiates through.

#include "api/module_handle.h"
#include "interpreter/eager/eager_scope.h"
#include "interpreter/eager/operator_call.h"
#include "runtime/operator/registry.h"

using namespace relight;
using namespace relight::api;

namespace {

GradientSum* sum_of(const relight_value* tensor) {
  const History* history = History::find(value_of(tensor).as_tensor());
  return history != nullptr ? history->sum.get() : nullptr;
}

}  // namespace

relight_status relight_operators(relight_value** schemas) {
  return give_value(schemas, [] {
    std::vector<Value> all;
    for (const Operator& op : Registry::builtin().operators()) {
      if (!op.schema.name.starts_with("relight::")) all.emplace_back(op.schema.str());
    }
    return Value::list(std::move(all));
  });
}

relight_status relight_call_operator(const char* name, relight_value* const* arguments,
                                     size_t count, relight_value** result) {
  return guarded([&] {
    Values values = values_of(arguments, count);
    Value value = call_operator(required(name, "name"), {values.data(), values.size()});
    if (result != nullptr) *result = handle_of(std::move(value));
  });
}

relight_status relight_call_recorded(relight_module* module, const char* method,
                                     relight_value* const* arguments, size_t count,
                                     relight_value** result) {
  return guarded([&] {
    Module& called = *required(module, "module")->module;
    Values values = values_of(arguments, count);
    if (cuda::Gpu::is_open()) check_variables_are_on(called, {values.data(), values.size()});
    CallStats stats;
    Value value = module->visit(std::move(values), {}, {}, [&](std::span<Value> given, auto) {
      return call_recorded(called, module->method(method), given, module->habit, stats);
    });
    module->record(stats);
    if (result != nullptr) *result = handle_of(std::move(value));
  });
}

relight_status relight_get_grad(const relight_value* tensor, relight_value** grad) {
  return give_value(grad, [&] {
    const GradientSum* sum = sum_of(tensor);
    return sum != nullptr && sum->total ? Value(*sum->total) : Value();
  });
}

relight_status relight_clear_grad(relight_value* tensor) {
  return guarded([&] {
    if (GradientSum* sum = sum_of(tensor)) sum->total.reset();
  });
}

relight_status relight_set_eager_threads(int32_t threads) {
  return guarded([&] { set_eager_threads(threads); });
}

relight_status relight_get_eager_threads(int32_t* threads) {
  return give(threads, [] { return eager_pool().threads(); });
}
