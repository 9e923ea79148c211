#include <bit>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include <unistd.h>

#include "tests/fake_cuda/tests/device_fixture.h"

namespace fake_cuda {
namespace {

using Modules = DeviceFixture;
using Launches = DeviceFixture;

std::string module_with(const char* version, const std::string& entry) {
  return message(".version {}\n.target sm_80\n.address_size 64\n{}", version, entry);
}

TEST_F(Modules, NameWhatTheyDoNotUnderstand) {
  const std::pair<const char*, const char*> examples[] = {
      {"\n\nprefetch.global.L2 [%data];", "PTX line 11: prefetch.global.L2: unknown instruction"},
      {"add.sat.s32 %r0, 1, 2;", "add.sat.s32: unknown modifier .sat"},
      {"add.s32 %r0, 1;", "wrong number of operands"},
      {"add.s32 %r0, 1, 2, 3, 4, 5;", "wrong number of operands"},
      {"mov.u32 %r8, 0;", "cannot assign to '%r8'"},
      {"mov.u32 %r0, %clock;", "unknown name '%clock'"},
      {"ld.global.v4.u64 {%d0, %d1, %d2, %d3}, [%data];", "at most 128 bits"},
      {"cvt.s32.f32 %r0, %r1;", "expected a modifier such as .rzi"},
      {"bra nowhere;", "unknown label 'nowhere'"},
      {"call.uni __nv_sinf;", "__nv_sinf is not defined"},
      {".shared .b8 a[49153];", "49153 bytes of shared memory"},
      {".local .b8 a[524289];", "524289 bytes of local memory"},
  };
  for (const auto& [body, text] : examples) {
    EXPECT_FAILS(try_load(module_around(body)), Status::invalid_ptx, text);
  }
  EXPECT_FAILS(try_load(module_around("call f;", ".func f() { call f; }")), Status::invalid_ptx,
               "f is recursive");
}

TEST_F(Modules, AreRefusedWhereverTheTextIsCut) {
  const std::string text = module_around("@%p0 ld.v2.u32 {%r0, %r1}, [%data+8];");
  for (size_t length = text.find(".entry") + 1; length < text.size(); ++length) {
    EXPECT_FAILS(try_load(text.substr(0, length)), Status::invalid_ptx, "PTX line");
  }
}

TEST_F(Modules, WriteTheErrorLogWithinItsSize) {
  std::string log(16, '#');
  const JitOption options[] = {JitOption::error_log, JitOption::error_log_size};
  void* values[] = {log.data(), std::bit_cast<void*>(uintptr_t{9})};
  Handle module{};
  EXPECT_FAILS(cuModuleLoadDataEx(&module, "", 2, options, values), Status::invalid_ptx,
               "ends early");
  EXPECT_EQ(log, std::string("PTX line\0#######", 16));
}

TEST_F(Modules, MustSuitTheDriverAndTheDevice) {
  EXPECT_OK(try_load(module_with("8.1", "")));
  EXPECT_FAILS(try_load(module_with("8.2", "")), Status::unsupported_ptx_version, "newer than 8.1");
  reopen("FAKE_CUDA_CAPABILITY", "75");
  EXPECT_FAILS(try_load(module_around("")), Status::invalid_ptx, "above the device's sm_75");
}

TEST_F(Modules, TakeMoreParametersFromVersion81On) {
  const std::string entry = ".entry test(.param .b8 slots[5000]) { ret; }";
  EXPECT_FAILS(try_load(module_with("7.8", entry)), Status::invalid_ptx,
               "5000 bytes of parameters");
  EXPECT_OK(try_load(module_with("8.1", entry)));
}

TEST_F(Modules, HaveOnlyTheirOwnEntries) {
  Handle module{};
  Handle kernel{};
  EXPECT_OK(cuModuleLoadDataEx(&module, module_around("").c_str(), 0, nullptr, nullptr));
  EXPECT_FAILS(cuModuleGetFunction(&kernel, module, "other"), Status::not_found, "no entry other");
}

TEST_F(Modules, AreKeptInAFolderOnRequest) {
  const std::filesystem::path folder = message("{}fake_cuda_{}", testing::TempDir(), getpid());
  reopen("FAKE_CUDA_PTX_DIR", folder);
  unsetenv("FAKE_CUDA_PTX_DIR");
  const std::string text = module_around(increment);
  load(text);
  EXPECT_EQ(std::filesystem::directory_iterator(folder)->file_size(), text.size());
  std::filesystem::remove_all(folder);
}

TEST_F(Launches, StayWithinTheLimits) {
  const Handle kernel = load(module_around(""));
  Address data = 0;
  void* arguments[] = {&data};
  const auto launch_rows = [&](unsigned rows, unsigned block_x, unsigned block_y) {
    return cuLaunchKernel(kernel, 1, rows, 1, block_x, block_y, 1, 0, stream, arguments, nullptr);
  };
  EXPECT_OK(launch_rows(65535, 32, 32));
  EXPECT_FAILS(launch_rows(65536, 1, 1), Status::invalid_value, "grid of (1, 65536, 1)");
  EXPECT_FAILS(launch_rows(0, 1, 1), Status::invalid_value, "grid of (1, 0, 1)");
  EXPECT_FAILS(launch_rows(1, 1025, 1), Status::invalid_value, "block of (1025, 1, 1)");
  EXPECT_FAILS(launch_rows(1, 32, 33), Status::invalid_value, "1024 threads");
  EXPECT_FAILS(launch(kernel, data, 1, 0x80000000), Status::invalid_value, "grid of");
}

TEST_F(Launches, KeepToTheBoundsOfTheirKernel) {
  const Handle bounded = load(module_with("7.8", ".entry test() .maxntid 64, 1, 1 { ret; }"));
  EXPECT_OK(launch(bounded, 0, 64));
  EXPECT_FAILS(launch(bounded, 0, 65), Status::invalid_value, "allows 64 threads");
  const Handle exact = load(module_with("7.8", ".entry test() .reqntid 64 { ret; }"));
  EXPECT_OK(launch(exact, 0, 64));
  EXPECT_FAILS(launch(exact, 0, 32), Status::invalid_value, ".reqntid");
}

TEST_F(Launches, CopyTheirArgumentsAtTheCall) {
  const Handle kernel = load(module_with("7.8", R"(
    .entry test(.param .u32 value, .param .u64 data) {
      .reg .b32 %r; .reg .b64 %d;
      ld.param.u32 %r, [value]; ld.param.u64 %d, [data]; st.global.u32 [%d], %r;
    })"));
  uint32_t value = 7;
  Address data = allocate(4);
  void* arguments[] = {&value, &data};
  EXPECT_OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
  value = 8;
  EXPECT_EQ(word_at(data), 7);
  EXPECT_FAILS(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr),
               Status::invalid_value, "argument 0 of test is missing");
}

}  // namespace
}  // namespace fake_cuda
