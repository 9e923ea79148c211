#pragma once

// From libtorch's types to the arguments of an operator, and back from its results.

#include <initializer_list>
#include <optional>
#include <tuple>
#include <vector>

#include <relight/torch/array_ref.h>
#include <relight/torch/options.h>
#include <relight/torch/scalar.h>

namespace at {
inline namespace on_relight {

class Tensor;
using TensorList = ArrayRef<Tensor>;

/// None can be made. Random operators draw from the calling thread's generator.
class Generator {
  Generator() = default;
};

}  // namespace on_relight
}  // namespace at

namespace relight::libtorch {

/// A call takes a list of this one type, so that no operator instantiates a template of its own.
struct Argument : Value {
  Argument() = default;
  Argument(const Value& value) : Value(value) {}
  Argument(const at::Tensor& tensor);
  Argument(bool flag) : Value(flag) {}
  Argument(int number) : Value(number) {}
  Argument(int64_t number) : Value(number) {}
  Argument(double number) : Value(number) {}
  Argument(std::string_view text) : Value(text) {}
  Argument(const char* text) : Value(text) {}
  Argument(const c10::Scalar& number) : Value(number.value()) {}
  Argument(c10::ScalarType dtype) : Value(static_cast<int>(dtype)) {}
  Argument(c10::MemoryFormat format) : Value(static_cast<int>(format)) {}
  Argument(c10::Device device) : Value(c10::OptionalDeviceGuard::resolved(device).str()) {}
  Argument(const at::Generator&) {}
  template <class T>
  Argument(const std::optional<T>& item) : Value(item ? Argument(*item) : Argument()) {}
  template <class T>
  Argument(c10::ArrayRef<T> items) {
    const std::vector<Argument> all(items.begin(), items.end());
    Value::operator=(ask_value(relight_make_list, handles(all.data()), all.size()));
  }

  static relight_value* const* handles(const Argument* arguments) {
    return detail::handles({arguments, 0});
  }
};

/// `name` is as `relight_call_operator` takes it.
inline Value call(const char* name, std::initializer_list<Argument> arguments) {
  return ask_value(relight_call_operator, name, Argument::handles(arguments.begin()),
                   arguments.size());
}

template <class Result>
struct Reader {
  static Result read(const Value& value) {
    if constexpr (std::is_same_v<Result, at::Tensor>) {
      return Result(value);
    } else if constexpr (std::is_same_v<Result, c10::Scalar>) {
      return c10::Scalar::of(value);
    } else if constexpr (std::is_enum_v<Result>) {
      return static_cast<Result>(value.as_int());
    } else {
      return c10::Scalar::of(value).to<Result>();
    }
  }
};

template <class Item>
struct Reader<std::vector<Item>> {
  static std::vector<Item> read(const Value& list) {
    std::vector<Item> items(list.size());
    for (size_t index = 0; index < items.size(); ++index)
      items[index] = Reader<Item>::read(list[index]);
    return items;
  }
};

template <class... Items>
struct Reader<std::tuple<Items...>> {
  static std::tuple<Items...> read(const Value& tuple) {
    return read(tuple, std::index_sequence_for<Items...>());
  }
  template <size_t... indices>
  static std::tuple<Items...> read(const Value& tuple, std::index_sequence<indices...>) {
    return {Reader<Items>::read(tuple[indices])...};
  }
};

template <class Result>
Result call_for(const char* name, std::initializer_list<Argument> arguments) {
  return Reader<Result>::read(call(name, arguments));
}

/// Calls a factory, whose result may have to require a gradient.
inline at::Tensor create(const c10::TensorOptions& options, const char* name,
                         std::initializer_list<Argument> arguments);

}  // namespace relight::libtorch
