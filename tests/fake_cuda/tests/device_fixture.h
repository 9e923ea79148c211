#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/fake_cuda/controls.h"
#include "tests/fake_cuda/driver/api.h"

#define EXPECT_OK(call) EXPECT_EQ(static_cast<int>(call), 0)

namespace fake_cuda {

/// A call's status, and what it printed.
struct Outcome {
  int status;
  std::string printed;
};

template <class Call>
Outcome outcome_of(Call call) {
  testing::internal::CaptureStderr();
  const int status = static_cast<int>(call());
  return {status, testing::internal::GetCapturedStderr()};
}

#define EXPECT_FAILS(call, expected_status, text)                 \
  do {                                                            \
    const Outcome outcome = outcome_of([&] { return call; });     \
    EXPECT_EQ(outcome.status, static_cast<int>(expected_status)); \
    EXPECT_THAT(outcome.printed, testing::HasSubstr(text));       \
  } while (false)

FakeCudaCounters counters();

/// Adds one to the first word of the data.
inline constexpr const char* increment =
    "ld.global.u32 %r0, [%data]; add.u32 %r0, %r0, 1; st.global.u32 [%data], %r0;";

/// A module whose entry `test` runs `body`. That finds the thread's index in %t, the only argument
/// in %data, and registers %p0, %h0, %r0 and %d0 onward, of 1, 16, 32 and 64 bits.
std::string module_around(const std::string& body, const std::string& declarations = "");

/// Gives a test a fresh current context with default settings, and a non-blocking stream.
class DeviceFixture : public testing::Test {
 protected:
  void SetUp() override { connect(nullptr, ""); }
  void TearDown() override;

  /// Starts over, with one variable of the environment set.
  void reopen(const char* variable = nullptr, const std::string& value = "");
  void close();

  static Address allocate(size_t size);
  static Handle create_stream(unsigned flags = non_blocking);
  static Status try_load(const std::string& text);
  static Handle load(const std::string& text);

  template <class T>
  Address upload(const std::vector<T>& values) {
    const Address address = allocate(values.size() * sizeof(T));
    EXPECT_OK(cuMemcpyHtoDAsync_v2(address, values.data(), values.size() * sizeof(T), stream));
    return address;
  }

  template <class T>
  std::vector<T> download(Address address, size_t count) {
    std::vector<T> values(count);
    EXPECT_OK(cuMemcpyDtoHAsync_v2(values.data(), address, count * sizeof(T), stream));
    return values;
  }

  uint32_t word_at(Address address) { return download<uint32_t>(address, 1)[0]; }

  Status launch(Handle kernel, Address data, unsigned threads = 1, unsigned blocks = 1);
  /// Loads and launches `body`, which waits in the stream.
  void enqueue(const std::string& body, Address data, unsigned threads = 1, unsigned blocks = 1);
  /// Launches `body` in one block, over 256 bytes of memory, and waits for it.
  Status run(const std::string& body, unsigned threads = 1);
  /// What each thread of one block leaves in %r0.
  std::vector<uint32_t> results(const std::string& body, unsigned threads,
                                const std::string& declarations = "");

  /// A few instructions, and what they leave in the one they write of %p0, %h0, %r0 and %d0.
  struct Example {
    std::string body;
    uint64_t result;
  };
  void expect_results(std::initializer_list<Example> examples);

  Handle context = Handle::none;
  Handle stream = Handle::none;

 private:
  void connect(const char* variable, const std::string& value);
};

/// `function` of each index below `count`.
std::vector<uint32_t> tabulate(uint32_t count, const std::function<uint32_t(uint32_t)>& function);

}  // namespace fake_cuda
