#pragma once

#include <algorithm>
#include <atomic>
#include <memory>

#include "api/boundary.h"
#include "api/visit.h"
#include "interpreter/eager/recorded_call.h"
#include "interpreter/module/module.h"
#include "interpreter/module/outputs.h"
#include "interpreter/module/warm_up.h"
#include "runtime/cuda/stream.h"

// NOLINTNEXTLINE(readability-identifier-naming): C's name for it.
struct relight_module {
  using Module = relight::Module;
  using Value = relight::Value;
  using Values = relight::api::Values;
  using WarmUp = relight::WarmUp;

  explicit relight_module(std::unique_ptr<Module> loaded,
                          std::shared_ptr<WarmUp> shared = std::make_shared<WarmUp>())
      : module(std::move(loaded)),
        warm_up(std::move(shared)),
        default_method(std::ranges::count(module->method_names(), "__call__") > 0 ? "__call__"
                                                                                  : "forward") {}

  std::string_view method(const char* name) const {
    return name != nullptr ? name : default_method;
  }

  template <class Run>
  Value visit(Values arguments, Values outputs, std::optional<void*> caller, const Run& run) const {
    return relight::api::visit(module->stream(), std::move(arguments), std::move(outputs), caller,
                               run);
  }

  void call(const char* name, Values arguments, std::optional<void*> caller,
            relight_value** result) {
    relight::CallStats stats;
    Value value = visit(std::move(arguments), {}, caller, [&](std::span<Value> given, auto) {
      return module->call_detached(method(name), given, stats);
    });
    record(stats);
    if (result != nullptr) *result = relight::api::handle_of(std::move(value));
  }

  void call_into(const char* name, Values arguments, Values outputs) {
    relight::CallStats stats;
    visit(std::move(arguments), std::move(outputs), {}, [&](auto given, auto targets) {
      relight::check_outputs(targets, module->stream());
      module->call_into(method(name), given, targets, stats);
      return Value();
    });
    record(stats);
  }

  void record(const relight::CallStats& stats) {
    if (!stats.optimized) ++interpreted_calls;
    if (stats.bailouts > 0) bailouts += stats.bailouts;
  }

  const std::unique_ptr<Module> module;
  const std::shared_ptr<WarmUp> warm_up;
  const std::string_view default_method;
  std::atomic<int64_t> interpreted_calls = 0;
  std::atomic<int64_t> bailouts = 0;
  const std::shared_ptr<relight::GradientHabit> habit = std::make_shared<relight::GradientHabit>();
};

namespace relight::api {

inline Module& module_of(const relight_module* handle) {
  return *required(handle, "module")->module;
}

}  // namespace relight::api
