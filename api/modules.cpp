#include <algorithm>
#include <array>
#include <atomic>
#include <memory>

#include "api/boundary.h"
#include "api/module_handle.h"
#include "api/options.h"
#include "api/recycling.h"
#include "api/visit.h"
#include "compiler/frontend/archive/saved_value.h"
#include "interpreter/module/attributes.h"
#include "interpreter/module/detached.h"
#include "interpreter/module/module.h"
#include "interpreter/module/outputs.h"
#include "interpreter/module/warm_up.h"
#include "runtime/containers.h"
#include "runtime/cuda/stream.h"
#include "runtime/deep_copy.h"
#include "runtime/ops/quantized/packing.h"
#include "runtime/random.h"

using namespace relight;
using namespace relight::api;

namespace {

Module& module_of(const relight_module* handle) { return *required(handle, "module")->module; }

/// Leaves memory in the thread's cache for the handles that a host makes around a call.
void reserve_handles() {
  std::array<Ref<relight_value>, 32> handles;
  for (Ref<relight_value>& handle : handles) handle = make_ref<relight_value>(Value());
}

template <class Entries>
Value dict_of(const Entries& entries) {
  const Ref<Dict> dict = make_ref<Dict>();
  for (const auto& [name, value] : entries) dict->set(name, value);
  return dict;
}

using Fields = std::initializer_list<std::pair<const char*, Value>>;

Value list_of(std::span<const VersionReport> versions) {
  std::vector<Value> items;
  for (const VersionReport& version : versions) {
    items.push_back(dict_of(Fields{
        {"method", version.method},
        {"number", version.number},
        {"resume_point", version.resume_index ? Value(int64_t{*version.resume_index}) : Value()},
        {"class", version.call_class},
        {"calls", version.calls},
        {"compile_seconds", version.compile_seconds},
        {"why_built", std::string(version.why_built)},
        {"why_freed", version.why_freed.empty() ? Value() : std::string(version.why_freed)}}));
  }
  return Value::list(std::move(items));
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

relight_status relight_set_time_limit(relight_module* module, double seconds) {
  return guarded([&] { module_of(module).interrupter().set_time_limit(seconds); });
}

void relight_manual_seed(uint64_t seed) { seed_random_generator(seed); }

relight_status relight_eval(relight_module* module) {
  return guarded([&] { module_of(module).eval(); });
}

relight_status relight_get_attribute(const relight_module* module, const char* name,
                                     relight_value** value) {
  return give_value(value, [&] {
    const Turn turn = module_of(module).turn_to_read();
    return detached(module_of(module).attributes().get(required(name, "name")));
  });
}

relight_status relight_set_attribute(relight_module* module, const char* name,
                                     const relight_value* value) {
  return guarded(
      [&] { module_of(module).set_attributes({{required(name, "name"), value_of(value)}}); });
}

relight_status relight_save_state(const relight_module* module, relight_value** bytes) {
  return give_value(bytes, [&] {
    const Value state = dict_of(module_of(module).clone()->attributes().own());
    const auto is_on_host = [](const Storage& storage) { return storage.stream() == nullptr; };
    return save_value(DeepCopier(nullptr, is_on_host).copy(state));
  });
}

/// A saved state may have a quantized linear layer as the pair of its float weight and its bias.
static Value migrated(std::string_view name, const Value& value) {
  const bool is_pair = value.is(Value::Tag::tuple) && value.as_tuple().size() == 2;
  return is_pair && name.ends_with("_packed_params._packed_params")
             ? pack_weights(value.as_tuple()[0].as_tensor(), value.as_tuple()[1])
             : value;
}

relight_status relight_load_state(relight_module* module, const void* bytes, size_t size) {
  return guarded([&] {
    if (size > 0) required(bytes, "bytes");
    const Value state = load_value_from_memory({static_cast<const char*>(bytes), size});
    Attributes::Named values;
    for (const auto& [name, value] : state.as_dict().entries()) {
      values.emplace_back(name.as_string(), migrated(name.as_string(), value));
    }
    module_of(module).set_attributes(values);
  });
}

relight_status relight_methods(const relight_module* module, relight_value** names) {
  return give_value(names, [&] {
    const std::vector<std::string> all = module_of(module).method_names();
    return Value::list({all.begin(), all.end()});
  });
}

relight_status relight_parameters(const relight_module* module, const char* method,
                                  relight_value** parameters) {
  return give_value(parameters, [&] {
    std::vector<Value> all;
    for (const Parameter& each : module_of(module).signature(module->method(method)).arguments) {
      std::vector<Value> fields = {each.name, each.type->str()};
      if (each.default_value) {
        const Turn turn = module_of(module).turn_to_read();
        fields.push_back(DeepCopier(module->module->stream()).copy(*each.default_value));
      }
      all.push_back(Value::tuple(std::move(fields)));
    }
    return Value::list(std::move(all));
  });
}

relight_status relight_attributes(const relight_module* module, relight_value** dict) {
  return give_value(dict, [&] {
    const Turn turn = module_of(module).turn_to_read();
    return detached(dict_of(module_of(module).attributes().all()));
  });
}

relight_status relight_extra_files(const relight_module* module, relight_value** dict) {
  return give_value(dict, [&] { return dict_of(module_of(module).extra_files()); });
}

relight_status relight_statistics(const relight_module* module, relight_value** dict) {
  return give_value(dict, [&] {
    const CompilerStats compiler = module_of(module).compiler_stats();
    return dict_of(Fields{{"compilations", compiler.compilations},
                          {"failed_compilations", compiler.failures},
                          {"interpreted_calls", module->interpreted_calls.load()},
                          {"bailouts", module->bailouts.load()},
                          {"compile_seconds", compiler.seconds},
                          {"versions", list_of(module_of(module).versions())}});
  });
}
