#pragma once

#include <algorithm>
#include <atomic>
#include <memory>

#include "api/boundary.h"
#include "api/visit.h"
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

  /// Gives `run` the values, which are on the module's device by then. `caller` is the host's
  /// stream, if it is not the module's.
  template <class Run>
  Value visit(Values arguments, Values outputs, std::optional<void*> caller, const Run& run) const {
    const std::span given(arguments.data(), arguments.size());
    const std::span targets(outputs.data(), outputs.size());
    relight::cuda::Stream* own = module->stream();
    if (own == nullptr) return run(given, targets);
    const bool is_own = !caller || *caller == own->handle();
    relight::api::Visit visit(*own, is_own ? *own : relight::cuda::Stream::get(own->gpu(), caller));
    return visit.complete([&] {
      visit.bring_in(given);
      visit.bring_in_outputs(targets);
      return run(given, targets);
    });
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
};
