#include "compiler/frontend/archive/pickler.h"

#include <bit>
#include <limits>
#include <unordered_map>
#include <utility>

#include "compiler/frontend/archive/pickle_opcode.h"
#include "runtime/containers.h"
#include "runtime/device.h"
#include "runtime/nested_values.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

using enum PickleOpcode;

class Pickler {
 public:
  Pickler() { emit(protocol, uint8_t{2}); }

  Pickle of_value(const Value& value) && {
    write(value);
    return finish();
  }

  Pickle of_instance(std::string_view class_name, const Value& state) && {
    write_global("__torch__", class_name);
    emit(empty_tuple);
    emit(new_object);
    write(state);
    emit(set_state);
    return finish();
  }

 private:
  Pickle finish() {
    emit(stop);
    return std::move(result_);
  }

  void emit(PickleOpcode opcode, auto... operands) {
    static_assert(std::endian::native == std::endian::little);
    result_.bytes += static_cast<char>(opcode);
    (result_.bytes.append(reinterpret_cast<const char*>(&operands), sizeof(operands)), ...);
  }

  void write(const Value& value) {
    const Descent descent;
    switch (value.tag()) {
      case Value::Tag::none:
        return emit(none);
      case Value::Tag::boolean:
        return emit(value.as_bool() ? true_value : false_value);
      case Value::Tag::integer:
        return write_integer(value.as_int());
      case Value::Tag::floating:
        return emit(floating, __builtin_bswap64(std::bit_cast<uint64_t>(value.as_float())));
      case Value::Tag::device:
        return write_device(value.as_device());
      case Value::Tag::tensor:
        return write_tensor(value.as_tensor());
      case Value::Tag::string:
        return write_string(value.as_string());
      case Value::Tag::tuple:
        return write_items(value.as_tuple(), tuple);
      case Value::Tag::list:
        emit(empty_list);
        return write_items(value.as_list().items, append_all);
      case Value::Tag::dict:
        return write_dict(value.as_dict());
      case Value::Tag::object:
        fail("an instance of {} cannot be saved", value.as_object().type()->name());
    }
  }

  void write_integer(int64_t number) {
    if (std::in_range<int32_t>(number)) return emit(signed4, static_cast<int32_t>(number));
    emit(long_integer, uint8_t{sizeof(number)}, number);
  }

  void write_string(std::string_view text) {
    check(std::in_range<int32_t>(text.size()), "a string is too long to be saved");
    emit(string4, static_cast<uint32_t>(text.size()));
    result_.bytes += text;
  }

  void write_global(std::string_view module, std::string_view name) {
    emit(global);
    result_.bytes += fmt::format("{}\n{}\n", module, name);
  }

  void write_items(const auto& items, PickleOpcode collector) {
    emit(mark);
    for (const auto& item : items) write(item);
    emit(collector);
  }

  void write_dict(const Dict& dict) {
    emit(empty_dict);
    for (const auto& [key, value] : dict.entries()) {
      write(key);
      write(value);
      emit(set_item);
    }
  }

  void write_device(Device device) {
    write_global("torch", "device");
    write_string(device_name(device));
    emit(single);
    emit(call);
  }

  void write_tensor(const Tensor& tensor) {
    const bool is_untyped = is_wide_unsigned(tensor.dtype());
    write_global("torch._utils", is_untyped ? "_rebuild_tensor_v3" : "_rebuild_tensor_v2");
    emit(mark);
    write_storage(tensor.storage(), tensor.dtype());
    write_integer(tensor.layout().offset);
    write_items(tensor.sizes(), tuple);
    write_items(tensor.strides(), tuple);
    emit(false_value);  // requires_grad
    emit(empty_dict);   // hooks
    if (is_untyped) write_global("torch", dtype_name(tensor.dtype()));
    emit(tuple);
    emit(call);
  }

  void write_storage(const Ref<Storage>& storage, DType dtype) {
    const auto [key, is_new] = keys_.try_emplace(storage.get(), keys_.size());
    if (is_new) result_.storages.push_back(storage);
    emit(mark);
    write_string("storage");
    // `torch.load` has no class for these, and counts such a storage in bytes.
    if (is_wide_unsigned(dtype)) {
      write_global("torch.storage", "UntypedStorage");
      dtype = DType::uint8;
    } else {
      write_global("torch", fmt::format("{}Storage", scalar_type_name(dtype)));
    }
    write_string(std::to_string(key->second));
    write_string("cpu");
    write_integer(static_cast<int64_t>(storage->size()) / item_size(dtype));
    emit(tuple);
    emit(persistent_id);
  }

  Pickle result_;
  std::unordered_map<const Storage*, size_t> keys_;
};

}  // namespace

Pickle pickle(const Value& value) { return Pickler().of_value(value); }

Pickle pickle_instance(std::string_view class_name, const Value& state) {
  return Pickler().of_instance(class_name, state);
}

}  // namespace relight
