#pragma once

// Calls a lambda with typed parameters on the values of a call, or on the facts about them.
//
// The lambda's parameters stand for the schema's arguments, in order. It may leave out the last.

#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "runtime/containers.h"
#include "runtime/operator/operator.h"

namespace relight {

/// The type of a parameter that does not matter, and so need not be known.
struct Ignored {};

namespace binding {

template <class T>
using As = std::type_identity<T>;

inline Ignored read(const Value& /*value*/, As<Ignored>) { return {}; }
// NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): arguments outlive the call.
inline const Value& read(const Value& value, As<Value>) { return value; }
inline bool read(const Value& value, As<bool>) { return value.as_bool(); }
inline int64_t read(const Value& value, As<int64_t>) { return value.as_int(); }
inline double read(const Value& value, As<double>) { return value.to_double(); }
inline DType read(const Value& value, As<DType>) { return dtype_from_code(value.as_int()); }
inline Device read(const Value& value, As<Device>) { return value.as_device(); }
inline const std::string& read(const Value& value, As<std::string>) { return value.as_string(); }
inline const Tensor& read(const Value& value, As<Tensor>) { return value.as_tensor(); }
inline const Layout& read(const Value& value, As<Layout>) { return value.as_tensor().layout(); }
inline List& read(const Value& value, As<List>) { return value.as_list(); }
inline Dict& read(const Value& value, As<Dict>) { return value.as_dict(); }
Sizes read(const Value& value, As<Sizes>);

template <class T>
std::optional<T> read(const Value& value, As<std::optional<T>>) {
  if (value.is_none()) return std::nullopt;
  return read(value, As<T>{});
}

template <class T>
std::vector<T> read(const Value& value, As<std::vector<T>>) {
  std::vector<T> items;
  items.reserve(value.as_list().items.size());
  for (const Value& item : value.as_list().items) items.push_back(read(item, As<T>{}));
  return items;
}

// These throw `NotInferable` where the fact tells too little.
inline Ignored read(const Fact& /*fact*/, As<Ignored>) { return {}; }
// NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): arguments outlive the call.
inline const Fact& read(const Fact& fact, As<Fact>) { return fact; }
Value read(const Fact& fact, As<Value>);
SymInt read(const Fact& fact, As<SymInt>);
SymSizes read(const Fact& fact, As<SymSizes>);
SymLayout read(const Fact& fact, As<SymLayout>);
std::vector<SymLayout> read(const Fact& fact, As<std::vector<SymLayout>>);
bool is_none(const Fact& fact);

/// A parameter that is no `Size`, nor made of them, must be a constant.
template <class T>
T read(const Fact& fact, As<T> type) {
  return read(read(fact, As<Value>{}), type);
}

template <class T>
std::optional<T> read(const Fact& fact, As<std::optional<T>>) {
  if (is_none(fact)) return std::nullopt;
  return read(fact, As<T>{});
}

inline Value to_value(Value value) { return value; }
Value to_value(const Sizes& sizes);

template <class T>
Value to_value(const std::vector<T>& items) {
  return Value::list({items.begin(), items.end()});
}

template <class... Results>
Value to_value(std::tuple<Results...> results) {
  return std::apply([](auto&... each) { return Value::tuple({to_value(std::move(each))...}); },
                    results);
}

template <class T>
std::vector<Fact> to_facts(T result) {
  constexpr bool is_constant = std::is_convertible_v<T, Value>;
  return {Fact(std::conditional_t<is_constant, Value, T>(std::move(result)))};
}

template <class... Results>
std::vector<Fact> to_facts(std::tuple<Results...> results) {
  return std::apply([](auto&... each) { return std::vector<Fact>{std::move(each)...}; }, results);
}

/// `lambda(leading..., source[0], source[1], ...)`, where `method` is the lambda's call operator.
template <size_t skipped = 0, class Lambda, class Result, class... Parameters, class Source,
          class... Leading>
Result call(const Lambda& lambda, Result (Lambda::*method)(Parameters...) const,
            const Source& source, const Leading&... leading) {
  using Types = std::tuple<As<std::remove_cvref_t<Parameters>>...>;
  return [&]<size_t... index>(std::index_sequence<index...>) -> Result {
    return (lambda.*method)(leading...,
                            read(source[index], std::tuple_element_t<skipped + index, Types>{})...);
  }(std::make_index_sequence<sizeof...(Parameters) - skipped>{});
}

/// Calls the instance for `Size` of a lambda that is a template over it.
template <class Size, class Lambda, class Source>
auto call_for(const Lambda& lambda, const Source& source) {
  return call(lambda, &Lambda::template operator()<Size>, source);
}

}  // namespace binding
}  // namespace relight
