// Loading modules, and calling them.

#include <array>
#include <memory>

#include "api/module_handle.h"
#include "api/options.h"
#include "runtime/memory/recycling.h"
#include "runtime/random.h"

using namespace relight;
using namespace relight::api;

namespace {

/// Leaves memory in the thread's cache for the handles that a host makes around a call.
void reserve_handles() {
  std::array<Ref<relight_value>, 32> handles;
  for (Ref<relight_value>& handle : handles) handle = make_ref<relight_value>(Value());
}

}  // namespace

relight_status relight_load(const char* path, const relight_options* options,
                            relight_module** module) {
  return give(module, [&] {
    return new relight_module(std::make_unique<Module>(
        std::filesystem::path(required(path, "path")), engine_options(options)));
  });
}

relight_status relight_load_memory(const void* bytes, size_t size, const relight_options* options,
                                   relight_module** module) {
  return give(module, [&] {
    if (size > 0) required(bytes, "bytes");
    return new relight_module(std::make_unique<Module>(
        std::span(static_cast<const std::byte*>(bytes), size), engine_options(options)));
  });
}

relight_status relight_clone(const relight_module* module, relight_module** clone) {
  return give(clone, [&] {
    std::unique_ptr<Module> copy = module_of(module).clone();
    return new relight_module(std::move(copy), module->warm_up);
  });
}

relight_status relight_copy(const relight_module* module, const relight_options* options,
                            relight_dtype dtype, relight_module** copy) {
  return give(copy, [&] {
    return new relight_module(module_of(module).copy(
        engine_options(options),
        dtype == RELIGHT_SAME_DTYPE ? std::nullopt : std::optional(dtype_from_code(dtype))));
  });
}

void relight_unload(relight_module* module) { delete module; }

relight_status relight_call(relight_module* module, const char* method,
                            relight_value* const* arguments, size_t count, relight_value** result) {
  return guarded([&] {
    const Recycling recycling(module_of(module).is_compilation_forbidden());
    module->call(method, values_of(arguments, count), {}, result);
  });
}

relight_status relight_call_on_stream(relight_module* module, const char* method,
                                      relight_value* const* arguments, size_t count,
                                      void* cuda_stream, relight_value** result) {
  return guarded([&] {
    const Recycling recycling(module_of(module).is_compilation_forbidden());
    module->call(method, values_of(arguments, count), cuda_stream, result);
  });
}

relight_status relight_synchronize(relight_module* module) {
  return guarded([&] { module_of(module).synchronize(); });
}

relight_status relight_call_into(relight_module* module, const char* method,
                                 relight_value* const* arguments, size_t count,
                                 relight_value* const* outputs, size_t output_count) {
  return guarded([&] {
    const Recycling recycling(module_of(module).is_compilation_forbidden());
    module->call_into(method, values_of(arguments, count), values_of(outputs, output_count));
  });
}

relight_status relight_write_outputs(relight_module* module, const relight_value* result,
                                     relight_value* const* outputs, size_t count) {
  return guarded([&] {
    Module& owner = module_of(module);
    module->visit({value_of(result)}, values_of(outputs, count), {}, [&](auto given, auto targets) {
      check_outputs(targets, owner.stream());
      owner.write_result(given.front(), targets);
      return Value();
    });
  });
}

relight_status relight_warm_up(relight_module* module, const char* method,
                               relight_value* const* arguments, size_t count) {
  return guarded([&] {
    const KeptGenerator generator;
    required(module, "module")
        ->visit(values_of(arguments, count), {}, {}, [&](auto examples, auto) {
          module->warm_up->add(*module->module, module->method(method), examples);
          return Value();
        });
    // Only what the settled code needs is worth keeping.
    const Recycling recycling(true);
    module->warm_up->repeat(*module->module, module->method(method));
    reserve_handles();
  });
}

relight_status relight_allow_compilation(relight_module* module, bool allowed) {
  return guarded([&] { module_of(module).allow_compilation(allowed); });
}

relight_status relight_cancel(relight_module* module) {
  return guarded([&] { module_of(module).interrupter().cancel(); });
}

void relight_set_thread_check(bool (*may_go_on)(void*), void* context) {
  Watch::set_check({may_go_on, context});
}

relight_status relight_set_time_limit(relight_module* module, double seconds) {
  return guarded([&] { module_of(module).interrupter().set_time_limit(seconds); });
}

void relight_manual_seed(uint64_t seed) { seed_random_generator(seed); }
