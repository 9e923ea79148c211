#pragma once

#include <cmath>

#include <gmock/gmock.h>

#include "runtime/deep_copy.h"
#include "runtime/random.h"
#include "tests/gpu/gpu_module.h"

namespace relight {

inline double tolerance(DType dtype) {
  if (dtype == DType::float64) return 1e-12;
  if (dtype == DType::float32) return 1e-5;
  return dtype == DType::float16 ? 2e-3 : dtype == DType::bfloat16 ? 2e-2 : 0;
}

inline void expect_same(const Tensor& got, const Tensor& want) {
  ASSERT_EQ(got.dtype(), want.dtype());
  ASSERT_EQ(sizes_text(got.sizes()), sizes_text(want.sizes()));
  const std::vector<Value> got_elements = tensor_elements(got);
  for (size_t index = 0; const Value& element : tensor_elements(want)) {
    const double expected = element.to_double();
    const double error = std::isfinite(expected)
                             ? tolerance(real_dtype(want.dtype())) * (1 + std::abs(expected))
                             : 0;
    ASSERT_THAT(got_elements[index++].to_double(),
                testing::NanSensitiveDoubleNear(expected, error));
  }
}

inline void expect_same(const Value& got, const Value& want) {
  ASSERT_EQ(got.tag(), want.tag()) << to_text(got) << " for " << to_text(want);
  if (want.is_tensor()) return expect_same(got.as_tensor(), want.as_tensor());
  if (!want.is(Value::Tag::tuple)) {
    EXPECT_EQ(to_text(got), to_text(want));
    return;
  }
  for (size_t index = 0; const Value& item : want.as_tuple())
    expect_same(got.as_tuple().at(index++), item);
}

/// Makes the calls several times over, on the GPU and in the CPU's interpreter. The results, the
/// errors and the arguments afterwards must agree. Gives the statistics of the last call on the
/// GPU.
inline CallStats compare_with_cpu(const std::string& source,
                                  const std::vector<std::vector<Value>>& calls,
                                  Options options = {.jit = JitMode::blocking}, int rounds = 5) {
  Module cpu(Source{"test.py", source}, {.jit = JitMode::off});
  options.device = Device::cuda;
  options.verify = true;
  Module gpu(Source{"test.py", source}, options);
  CallStats stats;
  const auto outcome = [&](Module& module, const std::vector<Value>& call, int seed) {
    seed_random_generator(seed);
    std::vector<Value> values = DeepCopier(nullptr).copy(Value::tuple(call)).as_tuple();
    try {
      values.push_back(call_forward(module, values, &stats));
    } catch (const Error& error) {
      values.emplace_back(std::string(error.what()));
    }
    return DeepCopier(nullptr).copy(Value::tuple(values));
  };
  for (int round = 0; round < rounds; ++round) {
    for (const std::vector<Value>& call : calls) {
      const Value expected = outcome(cpu, call, round);
      expect_same(outcome(gpu, call, round), expected);
    }
  }
  EXPECT_EQ(gpu.compiler_stats().failure, "");
  return stats;
}

/// Float32 elements between -1 and 1, of which no two neighbours are alike.
inline Tensor wave(Sizes sizes, float phase = 0) {
  Tensor tensor = filled(std::move(sizes), 0);
  for (int64_t index = 0; index < tensor.numel(); ++index)
    tensor.data<float>()[index] = std::sin(phase + 0.7F * static_cast<float>(index));
  return tensor;
}

}  // namespace relight
