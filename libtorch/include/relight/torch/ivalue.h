#pragma once

// `c10::IValue`. It holds its containers itself, since hosts keep references into them.

#include <memory>
#include <string>
#include <tuple>
#include <unordered_map>
#include <variant>
#include <vector>

#include <relight/torch/tensor.h>

namespace torch::jit {
inline namespace on_relight {
struct Module;
}
}  // namespace torch::jit

namespace relight::libtorch {
struct ListBody;
struct DictBody;
template <class T>
struct Unpacker;
}  // namespace relight::libtorch

namespace c10 {
inline namespace on_relight {

template <class T>
using intrusive_ptr = std::shared_ptr<T>;
template <class T>
class List;
template <class Key, class Item>
class Dict;
namespace ivalue {
struct Tuple;
}

struct IValue {
  using String = std::shared_ptr<const std::string>;
  using TupleBody = std::shared_ptr<ivalue::Tuple>;
  using ListBody = std::shared_ptr<relight::libtorch::ListBody>;
  using DictBody = std::shared_ptr<relight::libtorch::DictBody>;
  using Module = std::shared_ptr<const torch::jit::Module>;
  /// An instance of a script's class, which can only be passed back.
  using Object = relight::Value;

  IValue() = default;
  IValue(std::nullopt_t) {}
  IValue(at::Tensor tensor) : held(std::move(tensor)) {}
  IValue(const Scalar& number) {
    if (number.isBoolean()) held.emplace<bool>(number.toBool());
    if (number.isIntegral(false)) held.emplace<int64_t>(number.toLong());
    if (number.isFloatingPoint()) held.emplace<double>(number.toDouble());
  }
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  IValue(Number number) : IValue(Scalar(number)) {}
  IValue(std::string text) : held(std::make_shared<const std::string>(std::move(text))) {}
  IValue(std::string_view text) : IValue(std::string(text)) {}
  IValue(const char* text) : IValue(std::string(text)) {}
  IValue(ScalarType dtype) : IValue(static_cast<int>(dtype)) {}
  IValue(Device device) : IValue(device.str()) {}
  IValue(TupleBody tuple) : held(std::move(tuple)) {}
  inline IValue(const torch::jit::Module& module);
  template <class T>
  IValue(const std::optional<T>& item) : IValue(item ? IValue(*item) : IValue()) {}
  template <class T>
  IValue(const List<T>& list) : held(list.body) {}
  template <class T>
  IValue(ArrayRef<T> items) : IValue(List<T>(items)) {}
  template <class T>
  IValue(const std::vector<T>& items) : IValue(List<T>(items)) {}
  template <class Key, class Item>
  IValue(const Dict<Key, Item>& dict) : held(dict.body) {}
  template <class Key, class Item>
  IValue(const std::unordered_map<Key, Item>& entries);
  template <class... Items>
  IValue(const std::tuple<Items...>& items);

  bool isNone() const { return is<std::monostate>(); }
  bool isBool() const { return is<bool>(); }
  bool isInt() const { return is<int64_t>(); }
  bool isDouble() const { return is<double>(); }
  bool isScalar() const { return isBool() || isInt() || isDouble(); }
  bool isString() const { return is<String>(); }
  bool isTensor() const { return is<at::Tensor>(); }
  bool isTuple() const { return is<TupleBody>(); }
  bool isList() const { return is<ListBody>(); }
  bool isGenericDict() const { return is<DictBody>(); }
  bool isModule() const { return is<Module>(); }
  bool isObject() const { return isModule() || is<Object>(); }
  /// A list is known by its items, so an empty one is of each kind.
  bool isTensorList() const { return is_list_of(&IValue::isTensor); }
  bool isIntList() const { return is_list_of(&IValue::isInt); }
  bool isDoubleList() const { return is_list_of(&IValue::isDouble); }
  bool isBoolList() const { return is_list_of(&IValue::isBool); }

  std::string tagKind() const {
    static constexpr const char* names[] = {"None",        "Bool",   "Int",   "Double",
                                            "String",      "Tensor", "Tuple", "GenericList",
                                            "GenericDict", "Object", "Object"};
    return names[held.index()];
  }

  bool toBool() const { return get<bool>("Bool"); }
  int64_t toInt() const { return get<int64_t>("Int"); }
  double toDouble() const { return get<double>("Double"); }
  Scalar toScalar() const {
    return isBool() ? Scalar(toBool()) : isInt() ? Scalar(toInt()) : toDouble();
  }
  const std::string& toStringRef() const { return *get<String>("String"); }
  std::string_view toStringView() const { return toStringRef(); }
  Device toDevice() const { return toStringRef(); }
  const at::Tensor& toTensor() const& { return get<at::Tensor>("Tensor"); }
  at::Tensor& toTensor() & { return const_cast<at::Tensor&>(std::as_const(*this).toTensor()); }
  at::Tensor toTensor() && { return std::as_const(*this).toTensor(); }
  TupleBody toTuple() const { return get<TupleBody>("Tuple"); }
  const ivalue::Tuple& toTupleRef() const { return *get<TupleBody>("Tuple"); }
  inline List<IValue> toList() const;
  inline ArrayRef<IValue> toListRef() const;
  inline List<at::Tensor> toTensorList() const;
  inline List<int64_t> toIntList() const;
  inline List<double> toDoubleList() const;
  inline List<bool> toBoolList() const;
  inline std::vector<at::Tensor> toTensorVector() const;
  inline std::vector<int64_t> toIntVector() const;
  inline std::vector<double> toDoubleVector() const;
  inline Dict<IValue, IValue> toGenericDict() const;
  inline torch::jit::Module toModule() const;

  template <class T>
  T to() const {
    return relight::libtorch::Unpacker<T>::unpack(*this);
  }
  template <class T>
  std::optional<T> toOptional() const {
    return to<std::optional<T>>();
  }

  template <class T>
  bool is() const {
    return std::holds_alternative<T>(held);
  }
  template <class T>
  const T& get(const char* kind) const {
    TORCH_CHECK(is<T>(), "Expected ", kind, " but got ", tagKind());
    return std::get<T>(held);
  }

  std::variant<std::monostate, bool, int64_t, double, String, at::Tensor, TupleBody, ListBody,
               DictBody, Module, Object>
      held;

 private:
  inline bool is_list_of(bool (IValue::*is_of_kind)() const) const;
};

namespace ivalue {

struct TupleElements : std::vector<IValue> {
  std::vector<IValue> vec() const { return *this; }
};

struct Tuple {
  static intrusive_ptr<Tuple> create(std::vector<IValue> items) {
    return std::make_shared<Tuple>(Tuple{{std::move(items)}});
  }
  static intrusive_ptr<Tuple> create(std::initializer_list<IValue> items) {
    return create(std::vector<IValue>(items));
  }
  template <class... Items>
  static intrusive_ptr<Tuple> create(const Items&... items) {
    return create(std::vector<IValue>{IValue(items)...});
  }

  const TupleElements& elements() const { return items; }
  size_t size() const { return items.size(); }

  TupleElements items;
};

}  // namespace ivalue

template <class... Items>
IValue::IValue(const std::tuple<Items...>& items)
    : held(std::apply([](const auto&... each) { return ivalue::Tuple::create({IValue(each)...}); },
                      items)) {}

}  // namespace on_relight
}  // namespace c10
