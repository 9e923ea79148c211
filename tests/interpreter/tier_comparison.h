#pragma once

// Optimized code against the interpreter, which must agree exactly.

#include <algorithm>
#include <random>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "interpreter/module/module.h"
#include "runtime/support/error.h"
#include "runtime/value_text.h"
#include "tests/support/device.h"

namespace relight {

using Shapes = std::vector<Sizes>;

/// Their elements are small multiples of 1/4, on which sums and products are exact in any order.
inline std::vector<Value> exact_tensors(const Shapes& shapes, uint32_t seed) {
  std::mt19937 dice(seed);
  std::vector<Value> tensors;
  for (const Sizes& sizes : shapes) {
    const Tensor tensor = Tensor::empty(DType::float32, sizes);
    std::generate_n(tensor.data<float>(), tensor.numel(),
                    [&] { return static_cast<float>(dice() % 9) / 4 - 1; });
    tensors.emplace_back(tensor);
  }
  return tensors;
}

/// The result or the error, and the arguments afterwards. Zeros have no sign here, as a sum's may
/// differ.
inline std::string outcome(Module& module, const std::vector<Value>& arguments, CallStats& stats) {
  std::string text;
  try {
    text = to_literal(call_forward(module, arguments, &stats));
  } catch (const Error& error) {
    text = error.what();
  }
  text += to_literal(Value::tuple(arguments));
  for (const std::string_view zero : {"-0.,", "-0.]"}) {
    for (size_t at = text.find(zero); at != std::string::npos; at = text.find(zero, at))
      text.erase(at, 1);
  }
  return text;
}

/// Makes the calls in both tiers, and gives what the last did in the optimizing one.
template <class MakeArguments>
CallStats compare_tiers(const std::string& source, int calls, MakeArguments arguments_for,
                        Options options = {}) {
  Module plain(Source{"test", source}, {.jit = JitMode::off});
  options.jit = JitMode::blocking;
  options.device = tested_device;
  options.verify = true;
  Module optimizing(Source{"test", source}, options);
  CallStats stats;
  for (int call = 0; call < calls; ++call) {
    const std::string expected = outcome(plain, arguments_for(call), stats);
    EXPECT_TRUE(outcome(optimizing, arguments_for(call), stats) == expected)
        << "call " << call << " of " << source;
  }
  return stats;
}

/// Calls it with each of the shapes, and twice more with the last.
inline void expect_kernels(int64_t most, const std::string& source,
                           const std::vector<Shapes>& shapes) {
  const CallStats stats = compare_tiers(source, static_cast<int>(2 + shapes.size()), [&](int call) {
    return exact_tensors(shapes[std::min<size_t>(call, shapes.size() - 1)], call);
  });
  EXPECT_TRUE(stats.optimized) << source;
  EXPECT_EQ(stats.bailouts + stats.interpreted_ops, 0) << source;
  EXPECT_LE(stats.kernels, most) << source;
}

}  // namespace relight
