#pragma once

// Small tensors in and out of operators, with elements written as doubles.

#include <algorithm>
#include <limits>
#include <numeric>
#include <random>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>

#include "runtime/element.h"
#include "runtime/operator/registry.h"
#include "runtime/support/error.h"

namespace relight::formula_calls {

inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double inf = std::numeric_limits<double>::infinity();

inline Tensor tensor(const std::vector<double>& values, DType dtype, const Sizes& sizes) {
  Tensor result = Tensor::empty(dtype, sizes);
  visit_dtype(dtype, [&]<class T>() {
    std::ranges::transform(values, result.data<T>(), [](double x) { return static_cast<T>(x); });
  });
  return result;
}

inline Tensor tensor(const std::vector<double>& values, DType dtype = DType::float32) {
  return tensor(values, dtype, {static_cast<int64_t>(values.size())});
}

inline Tensor scalar(double value, DType dtype) { return tensor({value}, dtype, {}); }

/// In the order of their indices.
inline std::vector<double> elements(const Value& value) {
  const Tensor& source = value.as_tensor();
  std::vector<double> result(source.numel());
  visit_dtype(source.dtype(), [&]<class T>() {
    for (int64_t position = 0; position < source.numel(); ++position) {
      int64_t offset = 0;
      for (int64_t dim = source.rank() - 1, rest = position; dim >= 0; --dim) {
        offset += rest % source.sizes()[dim] * source.strides()[dim];
        rest /= source.sizes()[dim];
      }
      result[position] = static_cast<double>(source.data<T>()[offset]);
    }
  });
  return result;
}

/// Small integers, with the dimensions in any order, some stepped and some expanded.
inline Tensor random_view(std::mt19937& random, DType dtype, const Sizes& sizes) {
  std::vector<size_t> order(sizes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (random() % 2 == 0) std::ranges::shuffle(order, random);
  Layout layout = {dtype, sizes, sizes, 1};
  int64_t span = 1;
  for (const size_t dim : order) {
    if (random() % 8 == 0) span *= 2;
    layout.strides[dim] = random() % 10 == 0 ? 0 : span;
    span *= sizes[dim];
  }
  std::vector<double> values(span + 1);
  std::ranges::generate(values, [&] { return static_cast<double>(random() % 101) - 50; });
  return tensor(values, dtype).view(layout);
}

/// Appends the defaults of the arguments that are left out.
inline Value call(std::string_view qualified_name, std::vector<Value> arguments) {
  const Operator& op = Registry::builtin().get(qualified_name);
  while (arguments.size() < op.schema.arguments.size()) {
    arguments.push_back(op.schema.arguments[arguments.size()].default_value.value());
  }
  return op.call(arguments);
}

/// Matches a value that is a tensor of this dtype and these elements, NaN included.
inline testing::Matcher<Value> holds(DType dtype, const std::vector<double>& expected,
                                     double tolerance = 0) {
  return testing::AllOf(
      testing::ResultOf([](const Value& value) { return dtype_name(value.as_tensor().dtype()); },
                        dtype_name(dtype)),
      testing::ResultOf(elements,
                        testing::Pointwise(testing::NanSensitiveDoubleNear(tolerance), expected)));
}

inline auto fails_with(const char* text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

}  // namespace relight::formula_calls
