#include "tests/fake_cuda/tests/device_fixture.h"

#include <cstdlib>

namespace fake_cuda {
namespace {

void clear_environment() {
  for (const char* name : {"FAKE_CUDA_DEVICES", "FAKE_CUDA_CAPABILITY", "FAKE_CUDA_MEMORY",
                           "FAKE_CUDA_STUB_LAUNCHES"}) {
    unsetenv(name);
  }
}

}  // namespace

FakeCudaCounters counters() {
  FakeCudaCounters values;
  fake_cuda_read_counters(&values);
  return values;
}

std::string module_around(const std::string& body, const std::string& declarations) {
  return ".version 7.8\n.target sm_80\n.address_size 64\n" + declarations + R"(
    .visible .entry test(.param .u64 data) {
      .reg .pred %p<4>; .reg .b16 %h<8>; .reg .b32 %t, %r<8>; .reg .b64 %data, %d<8>;
      ld.param.u64 %data, [data];
      mov.u32 %t, %tid.x;
      )" +
         body + "\nret;\n}";
}

void DeviceFixture::TearDown() {
  close();
  clear_environment();
}

void DeviceFixture::reopen(const char* variable, const std::string& value) {
  close();
  connect(variable, value);
}

void DeviceFixture::connect(const char* variable, const std::string& value) {
  clear_environment();
  if (variable != nullptr) setenv(variable, value.c_str(), 1);
  EXPECT_OK(cuInit(0));
  EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 0));
  EXPECT_OK(cuCtxPushCurrent_v2(context));
  stream = create_stream();
}

void DeviceFixture::close() {
  if (context == Handle::none) return;
  EXPECT_OK(cuCtxPopCurrent_v2(nullptr));
  EXPECT_OK(cuDevicePrimaryCtxRelease_v2(0));
  context = Handle::none;
}

Address DeviceFixture::allocate(size_t size) {
  Address address = 0;
  EXPECT_OK(cuMemAlloc_v2(&address, size));
  return address;
}

Handle DeviceFixture::create_stream(unsigned flags) {
  Handle created{};
  EXPECT_OK(cuStreamCreate(&created, flags));
  return created;
}

Status DeviceFixture::try_load(const std::string& text) {
  Handle module{};
  return cuModuleLoadDataEx(&module, text.c_str(), 0, nullptr, nullptr);
}

Handle DeviceFixture::load(const std::string& text) {
  Handle module{};
  Handle kernel{};
  EXPECT_OK(cuModuleLoadDataEx(&module, text.c_str(), 0, nullptr, nullptr));
  EXPECT_OK(cuModuleGetFunction(&kernel, module, "test"));
  return kernel;
}

Status DeviceFixture::launch(Handle kernel, Address data, unsigned threads, unsigned blocks) {
  void* arguments[] = {&data};
  return cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, nullptr);
}

void DeviceFixture::enqueue(const std::string& body, Address data, unsigned threads,
                            unsigned blocks) {
  EXPECT_OK(launch(load(module_around(body)), data, threads, blocks));
}

Status DeviceFixture::run(const std::string& body, unsigned threads) {
  enqueue(body, allocate(256), threads);
  return cuStreamSynchronize(stream);
}

std::vector<uint32_t> DeviceFixture::results(const std::string& body, unsigned threads,
                                             const std::string& declarations) {
  const Address data = allocate(threads * sizeof(uint32_t));
  const std::string store = "mad.wide.u32 %d0, %t, 4, %data; st.global.u32 [%d0], %r0;";
  EXPECT_OK(launch(load(module_around(body + store, declarations)), data, threads));
  return download<uint32_t>(data, threads);
}

void DeviceFixture::expect_results(std::initializer_list<Example> examples) {
  const std::string clear = "mov.pred %p0, 0; mov.b16 %h0, 0; mov.b32 %r0, 0; mov.b64 %d0, 0;";
  const std::string store = R"(
    selp.b64 %d1, 1, %d0, %p0;
    cvt.u64.u16 %d2, %h0; or.b64 %d1, %d1, %d2;
    cvt.u64.u32 %d2, %r0; or.b64 %d1, %d1, %d2;
    st.global.u64 [%data], %d1;)";
  for (const auto& [body, result] : examples) {
    const Address data = allocate(16);
    enqueue(message("{}{}{}", clear, body, store), data);
    EXPECT_EQ(message("{:#x}", download<uint64_t>(data, 1)[0]), message("{:#x}", result)) << body;
  }
}

std::vector<uint32_t> tabulate(uint32_t count, const std::function<uint32_t(uint32_t)>& function) {
  std::vector<uint32_t> values(count);
  for (uint32_t index = 0; index < count; ++index) values[index] = function(index);
  return values;
}

}  // namespace fake_cuda
