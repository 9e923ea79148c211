#include <bit>
#include <tuple>

#include "tests/fake_cuda/tests/device_fixture.h"

namespace fake_cuda {
namespace {

using Memory = DeviceFixture;

TEST_F(Memory, CannotBeReadByTheHost) {
  const auto* pointer = std::bit_cast<const volatile int*>(upload<int>({1}));
  EXPECT_DEATH(std::ignore = +*pointer, "");
}

TEST_F(Memory, StartsAsPoisonInEverySpace) {
  expect_results({
      {"ld.global.u32 %r0, [%data];", 0xffffffff},
      {".shared .u32 cell; ld.shared.u32 %r0, [cell];", 0xffffffff},
      {".local .u32 cell; ld.local.u32 %r0, [cell];", 0xffffffff},
  });
}

TEST_F(Memory, IsAlignedTo256Bytes) {
  for (const size_t size : {1, 300, 256}) EXPECT_EQ(allocate(size) % 256, 0);
}

TEST_F(Memory, MovesVectorsInOrder) {
  const Address data = upload<uint32_t>({1, 2, 3, 4, 0, 0, 0, 0});
  enqueue(R"(
    ld.global.nc.v4.u32 {%r0, %r1, %r2, %r3}, [%data];
    mov.b64 %d0, {%r3, %r2}; mov.b64 %d1, {%r1, %r0};
    st.global.v2.u64 [%data+16], {%d0, %d1};)",
          data);
  EXPECT_THAT(download<uint32_t>(data, 8), testing::ElementsAre(1, 2, 3, 4, 4, 3, 2, 1));
}

TEST_F(Memory, HoldsTheTablesOfAModule) {
  const char* body =
      "mov.u64 %d1, table; mad.wide.u32 %d1, %t, 2, %d1; ld.global.nc.u16 %r0, [%d1];";
  EXPECT_THAT(results(body, 3, ".global .align 2 .b8 table[6] = {1, 2, 3};"),
              testing::ElementsAre(0x201, 3, 0));
}

TEST_F(Memory, IsLocalToAThreadThroughAGenericAddressToo) {
  const char* body = R"(
    .local .align 4 .b8 depot[8]; mov.u64 %d1, depot; cvta.local.u64 %d2, %d1;
    st.u32 [%d2+4], %t; bar.sync 0; ld.local.u32 %r0, [%d1+4];)";
  EXPECT_EQ(results(body, 64), tabulate(64, [](uint32_t t) { return t; }));
}

TEST_F(Memory, IsSharedByOneBlockOnly) {
  const Address data = upload<uint32_t>({0});
  enqueue(R"(.shared .u32 cell; ld.shared.u32 %r0, [cell]; st.global.u32 [%data], %r0;
    st.shared.u32 [cell], 1;)",
          data, 1, 2);
  EXPECT_EQ(word_at(data), 0xffffffff);
}

TEST_F(Memory, FaultsOnAStrayAccess) {
  using enum Status;
  const struct {
    const char* body;
    Status status;
    const char* text;
  } examples[] = {
      {"st.global.u8 [%data+256], 0;", illegal_address, "offset 256 in an allocation of 256 bytes"},
      {"ld.global.u32 %r0, [%data+-4];", illegal_address, "offset -4 in"},
      {"mov.u64 %d0, 0; ld.u32 %r0, [%d0];", illegal_address, "not a device address"},
      {"ld.global.u32 %r0, [%data+2];", misaligned_address, "misaligned"},
      {"ld.global.v2.u64 {%d0, %d1}, [%data+8];", misaligned_address, "16 bytes"},
      {".shared .u32 a; .shared .u32 b; st.shared.u32 [a+4], 0;", illegal_address, "every shared"},
      {".local .u32 a; ld.local.u32 %r0, [a+4];", illegal_address, "every local"},
      {".shared .align 4 .b8 a[8]; ld.shared.u64 %d0, [a];", misaligned_address, "misaligned"},
      {"ld.global.nc.u32 %r0, [%data]; st.global.u8 [%data+3], 0;", launch_failed, "ld.global.nc"},
      {"st.global.u8 [%data+3], 0; ld.global.nc.u32 %r0, [%data];", launch_failed, "ld.global.nc"},
  };
  for (const auto& [body, status, text] : examples) {
    reopen();
    EXPECT_FAILS(run(body), status, text);
  }
}

TEST_F(Memory, LetsALaterLaunchCacheWhatAnEarlierOneWrote) {
  const Address data = upload<uint32_t>({4, 0});
  enqueue(increment, data);
  enqueue("ld.global.nc.u32 %r0, [%data]; st.global.u32 [%data+4], %r0;", data);
  EXPECT_EQ(word_at(data + 4), 5);
}

TEST_F(Memory, FaultsAfterItIsFreed) {
  const Address data = allocate(4);
  EXPECT_OK(cuMemFree_v2(data));
  EXPECT_FAILS(cuMemFree_v2(data), Status::invalid_value, "no allocation starts at");
  EXPECT_NE(allocate(4), data);
  enqueue(increment, data);
  EXPECT_FAILS(cuStreamSynchronize(stream), Status::illegal_address, "freed");
}

TEST_F(Memory, IsFreedOnlyOnceWorkOnItIsDone) {
  const Address data = allocate(4);
  enqueue(increment, data);
  EXPECT_OK(cuMemFree_v2(data));
  EXPECT_OK(cuStreamSynchronize(stream));
}

TEST_F(Memory, ChecksBothSidesOfACopy) {
  const Address data = allocate(4);
  uint64_t host = 0;
  EXPECT_FAILS(cuMemcpyHtoDAsync_v2(data, &host, 8, stream), Status::invalid_value,
               "out of bounds");
  EXPECT_FAILS(cuMemcpyDtoHAsync_v2(&host, data + 1, 4, stream), Status::invalid_value,
               "out of bounds");
  EXPECT_FAILS(cuMemcpyDtoHAsync_v2(std::bit_cast<void*>(data), data, 4, stream),
               Status::invalid_value, "no host pointer");
}

TEST_F(Memory, RunsOut) {
  reopen("FAKE_CUDA_MEMORY", "1000");
  Address address = 0;
  EXPECT_FAILS(cuMemAlloc_v2(&address, 0), Status::invalid_value, "cannot be empty");
  const Address first = allocate(600);
  EXPECT_EQ(cuMemAlloc_v2(&address, 401), Status::out_of_memory);
  EXPECT_OK(cuMemFree_v2(first));
  EXPECT_OK(cuMemAlloc_v2(&address, 1000));
}

}  // namespace
}  // namespace fake_cuda
