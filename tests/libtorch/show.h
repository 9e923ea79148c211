#pragma once

// This program is built against relight and against libtorch, and must print the same with both.

#include <iostream>
#include <string>

#include <torch/script.h>
#include <torch/torch.h>

/// A tensor's dtype and sizes, and its elements or two sums of them.
std::string text_of(const torch::Tensor& tensor);

template <class T>
std::string text_of(const T& value) {
  return c10::str(value);
}
inline std::string text_of(c10::DeviceIndex index) { return c10::str(+index); }
inline std::string text_of(const c10::Scalar& number) {
  return c10::str(number.type(), " ", number.toDouble());
}
template <class T>
std::string text_of(const std::vector<T>& items) {
  std::string text = "list";
  for (const T& item : items) text += " | " + text_of(item);
  return text;
}
template <class... Items>
std::string text_of(const std::tuple<Items...>& items) {
  return std::apply(
      [](const auto&... item) { return (std::string("tuple") + ... + (" | " + text_of(item))); },
      items);
}

template <class Compute>
std::string outcome_of(const Compute& compute) {
  try {
    if constexpr (std::is_void_v<decltype(compute())>) {
      compute();
      return "done";
    } else {
      return text_of(compute());
    }
  } catch (const std::exception&) {
    return "throws";
  }
}

/// Prints an expression with its value, or says that it throws.
#define SHOW(...) \
  std::cout << #__VA_ARGS__ << " => " << outcome_of([&] { return __VA_ARGS__; }) << "\n"

void show_tensors();
void show_values();
void show_modules(const std::string& path);
void show_gradients(const std::string& path);
/// write_operator_calls.py writes this one.
void show_operators();
