#pragma once

// `c10::List` and `c10::Dict`. Copies of one are the same container, as two Python names are.

#include <algorithm>
#include <functional>
#include <iterator>
#include <unordered_map>

#include <relight/torch/ivalue.h>

namespace relight::libtorch {

struct ContainerBody {
  void check_writable() const {
    TORCH_CHECK(!is_from_attribute,
                "attr() gives a copy of a list or a dict; change a copy() of it, "
                "and give that to setattr()");
  }

  bool is_from_attribute = false;
};

struct ListBody : ContainerBody {
  std::vector<c10::IValue> items;
};

/// Keeps the order of insertion.
struct DictBody : ContainerBody {
  /// A tensor is known by the address of its sizes.
  using Key = std::variant<std::string, int64_t, double, bool, const void*>;

  static Key key_of(const c10::IValue& key) {
    if (key.isString()) return key.toStringRef();
    if (key.isInt()) return key.toInt();
    if (key.isDouble()) return key.toDouble();
    return key.isBool() ? Key(key.toBool())
                        : Key(static_cast<const void*>(key.toTensor().sizes().data()));
  }

  /// Gives the number of entries if the key is not there.
  size_t position_of(const c10::IValue& key) const {
    const auto found = positions.find(key_of(key));
    return found != positions.end() ? found->second : entries.size();
  }
  void append(const c10::IValue& key, const c10::IValue& item) {
    positions.emplace(key_of(key), entries.size());
    entries.emplace_back(key, item);
  }

  std::vector<std::pair<c10::IValue, c10::IValue>> entries;
  std::unordered_map<Key, size_t> positions;
};

/// Walks along a container by an `Entry`, which has the container and a position.
template <class Entry>
class Cursor {
 public:
  using iterator_category = std::input_iterator_tag;
  using value_type = Entry;
  using difference_type = std::ptrdiff_t;
  using pointer = const Entry*;
  using reference = const Entry&;

  explicit Cursor(Entry entry) : entry_(entry) {}

  const Entry& operator*() const { return entry_; }
  const Entry* operator->() const { return &entry_; }
  Cursor& operator++() {
    ++entry_.position;
    return *this;
  }
  Cursor operator++(int) {
    Cursor before = *this;
    ++*this;
    return before;
  }
  bool operator==(const Cursor& other) const { return entry_.position == other.entry_.position; }
  bool operator!=(const Cursor& other) const { return !(*this == other); }

 private:
  Entry entry_;
};

}  // namespace relight::libtorch

namespace c10 {
inline namespace on_relight {

template <class T>
class List {
 public:
  /// Stands for one item, as `list[0]` does.
  struct Reference {
    Reference(relight::libtorch::ListBody* list, size_t index) : body(list), position(index) {}
    Reference(const Reference&) = default;

    const IValue& get() const { return body->items[position]; }
    operator std::conditional_t<std::is_same_v<T, IValue>, const IValue&, T>() const {
      if constexpr (std::is_same_v<T, IValue>) {
        return get();
      } else {
        return get().template to<T>();
      }
    }
    const Reference& operator=(const T& item) const {
      body->check_writable();
      body->items[position] = IValue(item);
      return *this;
    }
    // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it assigns the item.
    const Reference& operator=(const Reference& other) const {
      return *this = other.get().template to<T>();
    }

    relight::libtorch::ListBody* body;
    size_t position;
  };
  using iterator = relight::libtorch::Cursor<Reference>;
  using value_type = T;

  List() = default;
  List(std::initializer_list<T> items) { body->items.assign(items.begin(), items.end()); }
  explicit List(ArrayRef<T> items) { body->items.assign(items.begin(), items.end()); }
  explicit List(const std::vector<T>& items) {
    for (const T& item : items) push_back(item);
  }
  explicit List(IValue::ListBody shared) : body(std::move(shared)) {}

  size_t size() const { return body->items.size(); }
  bool empty() const { return body->items.empty(); }
  iterator begin() const { return iterator({body.get(), 0}); }
  iterator end() const { return iterator({body.get(), size()}); }

  T get(size_t index) const { return body->items.at(index).template to<T>(); }
  Reference operator[](size_t index) const {
    std::ignore = body->items.at(index);
    return {body.get(), index};
  }
  std::vector<T> vec() const {
    std::vector<T> items;
    items.reserve(size());
    for (const IValue& item : body->items) items.push_back(item.to<T>());
    return items;
  }
  List copy() const { return List(vec()); }

  void set(size_t index, const T& item) const { (*this)[index] = item; }
  void push_back(const T& item) const { writable().emplace_back(item); }
  template <class... Arguments>
  void emplace_back(Arguments&&... arguments) const {
    push_back(T(std::forward<Arguments>(arguments)...));
  }
  void pop_back() const {
    TORCH_CHECK(!empty(), "the list is empty");
    writable().pop_back();
  }
  void clear() const { writable().clear(); }
  void reserve(size_t count) const { body->items.reserve(count); }

  IValue::ListBody body = std::make_shared<relight::libtorch::ListBody>();

 private:
  std::vector<IValue>& writable() const {
    body->check_writable();
    return body->items;
  }
};

template <class Key, class Item>
class Dict {
  /// An `IValue` is given by reference, since hosts keep what it holds.
  template <class T>
  using Given = std::conditional_t<std::is_same_v<T, IValue>, const IValue&, T>;

  template <class T>
  static Given<T> as(const IValue& value) {
    if constexpr (std::is_same_v<T, IValue>) {
      return value;  // NOLINT(bugprone-return-const-ref-from-parameter): the dict holds it.
    } else {
      return value.to<T>();
    }
  }

 public:
  struct Entry {
    Given<Key> key() const { return as<Key>(body->entries[position].first); }
    Given<Item> value() const { return as<Item>(body->entries[position].second); }
    void setValue(const Item& item) const {
      body->check_writable();
      body->entries[position].second = IValue(item);
    }

    relight::libtorch::DictBody* body;
    size_t position;
  };
  using iterator = relight::libtorch::Cursor<Entry>;

  Dict() = default;
  explicit Dict(IValue::DictBody shared) : body(std::move(shared)) {}

  size_t size() const { return body->entries.size(); }
  bool empty() const { return body->entries.empty(); }
  iterator begin() const { return iterator({body.get(), 0}); }
  iterator end() const { return iterator({body.get(), size()}); }

  iterator find(const Key& key) const { return iterator({body.get(), body->position_of(key)}); }
  bool contains(const Key& key) const { return find(key) != end(); }
  Item at(const Key& key) const {
    if (!contains(key)) throw std::out_of_range("Argument passed to at() was not in the map.");
    return find(key)->value();
  }
  Dict copy() const {
    Dict other(std::make_shared<relight::libtorch::DictBody>(*body));
    other.body->is_from_attribute = false;
    return other;
  }

  /// Leaves an entry that is there as it is.
  std::pair<iterator, bool> insert(const Key& key, const Item& item) const {
    body->check_writable();
    const iterator found = find(key);
    const bool is_new = found == end();
    if (is_new) body->append(key, item);
    return {found, is_new};
  }
  std::pair<iterator, bool> insert_or_assign(const Key& key, const Item& item) const {
    const std::pair<iterator, bool> outcome = insert(key, item);
    outcome.first->setValue(item);
    return outcome;
  }
  size_t erase(const Key& key) const {
    const size_t position = body->position_of(key);
    const auto entries = body->entries;
    clear();
    for (size_t index = 0; index < entries.size(); ++index) {
      if (index != position) body->append(entries[index].first, entries[index].second);
    }
    return entries.size() - size();
  }
  void clear() const {
    body->check_writable();
    *body = {};
  }
  void reserve(size_t count) const { body->entries.reserve(count); }

  IValue::DictBody body = std::make_shared<relight::libtorch::DictBody>();
};

namespace impl {

using GenericList = List<IValue>;
using GenericDict = Dict<IValue, IValue>;

/// The items are checked as they are read.
template <class T>
List<T> toTypedList(const GenericList& list) {
  return List<T>(list.body);
}
template <class Key, class Item>
Dict<Key, Item> toTypedDict(const GenericDict& dict) {
  return Dict<Key, Item>(dict.body);
}

}  // namespace impl

}  // namespace on_relight
}  // namespace c10

namespace relight::libtorch {

template <class T>
struct Unpacker {
  static T unpack(const c10::IValue& value) {
    if constexpr (std::is_same_v<T, c10::IValue>) {
      return value;
    } else if constexpr (std::is_same_v<T, at::Tensor>) {
      return value.toTensor();
    } else if constexpr (std::is_same_v<T, bool>) {
      return value.toBool();
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      return static_cast<T>(value.toInt());
    } else if constexpr (std::is_floating_point_v<T>) {
      return static_cast<T>(value.toDouble());
    } else if constexpr (std::is_same_v<T, c10::Scalar>) {
      return value.toScalar();
    } else {
      return T(value.toStringRef());
    }
  }
};

template <class T>
struct Unpacker<std::optional<T>> {
  static std::optional<T> unpack(const c10::IValue& value) {
    return value.isNone() ? std::nullopt : std::optional<T>(value.to<T>());
  }
};

template <class T>
struct Unpacker<c10::List<T>> {
  static c10::List<T> unpack(const c10::IValue& value) {
    return c10::List<T>(value.get<c10::IValue::ListBody>("GenericList"));
  }
};

template <class T>
struct Unpacker<std::vector<T>> {
  static std::vector<T> unpack(const c10::IValue& value) { return value.to<c10::List<T>>().vec(); }
};

template <class Key, class Item>
struct Unpacker<c10::Dict<Key, Item>> {
  static c10::Dict<Key, Item> unpack(const c10::IValue& value) {
    return c10::Dict<Key, Item>(value.get<c10::IValue::DictBody>("GenericDict"));
  }
};

template <class... Items>
struct Unpacker<std::tuple<Items...>> {
  static std::tuple<Items...> unpack(const c10::IValue& value) {
    const std::vector<c10::IValue>& items = value.toTupleRef().elements();
    TORCH_CHECK(items.size() == sizeof...(Items), "the tuple has ", items.size(), " items");
    return unpack(items, std::index_sequence_for<Items...>());
  }
  template <size_t... indices>
  static std::tuple<Items...> unpack(const std::vector<c10::IValue>& items,
                                     std::index_sequence<indices...>) {
    return {items[indices].to<Items>()...};
  }
};

}  // namespace relight::libtorch

namespace c10 {
inline namespace on_relight {

template <class Key, class Item>
IValue::IValue(const std::unordered_map<Key, Item>& entries) : IValue(Dict<Key, Item>()) {
  for (const auto& [key, item] : entries) std::get<DictBody>(held)->append(key, item);
}

inline List<IValue> IValue::toList() const { return to<List<IValue>>(); }
inline ArrayRef<IValue> IValue::toListRef() const { return get<ListBody>("GenericList")->items; }
inline List<at::Tensor> IValue::toTensorList() const { return to<List<at::Tensor>>(); }
inline List<int64_t> IValue::toIntList() const { return to<List<int64_t>>(); }
inline List<double> IValue::toDoubleList() const { return to<List<double>>(); }
inline List<bool> IValue::toBoolList() const { return to<List<bool>>(); }
inline std::vector<at::Tensor> IValue::toTensorVector() const { return toTensorList().vec(); }
inline std::vector<int64_t> IValue::toIntVector() const { return toIntList().vec(); }
inline std::vector<double> IValue::toDoubleVector() const { return toDoubleList().vec(); }
inline Dict<IValue, IValue> IValue::toGenericDict() const { return to<Dict<IValue, IValue>>(); }

inline bool IValue::is_list_of(bool (IValue::*is_of_kind)() const) const {
  return isList() && std::all_of(toListRef().begin(), toListRef().end(), std::mem_fn(is_of_kind));
}

}  // namespace on_relight
}  // namespace c10
