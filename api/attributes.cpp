// Reading, setting and saving what a module holds.

#include "interpreter/module/attributes.h"

#include "api/module_handle.h"
#include "compiler/frontend/archive/saved_value.h"
#include "interpreter/module/detached.h"
#include "runtime/deep_copy.h"
#include "runtime/ops/quantized/packing.h"

using namespace relight;
using namespace relight::api;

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

relight_status relight_set_attributes(relight_module* module, const relight_value* dict) {
  return guarded([&] {
    Attributes::Named values;
    for (const auto& [name, value] : value_of(dict).as_dict().entries())
      values.emplace_back(name.as_string(), value);
    module_of(module).set_attributes(values);
  });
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

relight_status relight_attributes(const relight_module* module, relight_value** dict) {
  return give_value(dict, [&] {
    const Turn turn = module_of(module).turn_to_read();
    return detached(dict_of(module_of(module).attributes().all()));
  });
}
