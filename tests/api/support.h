#pragma once

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <relight/relight.hpp>

namespace relight {

inline std::string fixture(const std::string& name) {
  const char* moved = std::getenv("RELIGHT_FIXTURES");
  return std::string(moved != nullptr ? moved : RELIGHT_SOURCE_DIR "/tests/fixtures") + "/" + name;
}

inline std::string contents_of(const std::string& name) {
  std::ifstream file(fixture(name), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline const Options blocking = {.jit = Jit::blocking, .threads = 1};
inline const Options interpreting = {.jit = Jit::off, .threads = 1};

inline Module load_model(const std::string& name, const Options& options = blocking) {
  return Module::load(fixture("models/" + name + "/model.pt"), options);
}

inline Module load_source(const std::string& source, const Options& options = blocking) {
  return Module::load_memory(source.data(), source.size(), options);
}

inline Tensor tensor_of(const std::vector<float>& numbers) {
  const Tensor tensor = Tensor::empty(DType::float32, {std::ssize(numbers)});
  std::ranges::copy(numbers, tensor.data<float>());
  return tensor;
}

inline Tensor wave(Span<int64_t> sizes, float phase = 0) {
  const Tensor tensor = Tensor::empty(DType::float32, sizes);
  float* elements = tensor.data<float>();
  for (int64_t index = tensor.numel(); index-- > 0;) elements[index] = std::sin(phase + index);
  return tensor;
}

inline std::vector<float> numbers_of(const Value& value) {
  const Tensor tensor = value.as_tensor().copy_to_cpu();
  return {tensor.data<float>(), tensor.data<float>() + tensor.numel()};
}

inline auto near(const Value& expected) {
  return testing::Pointwise(testing::FloatNear(1e-5), numbers_of(expected));
}

inline int64_t count_of(const Module& module, const char* name) {
  return module.statistics()[name].as_int();
}

inline auto fails_as(relight_status status) {
  return testing::Throws<Error>(testing::Property(&Error::status, status));
}

inline auto fails_with(const std::string& text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

}  // namespace relight
