// What becomes of a GPU's memory, as the host's allocator sees it.

#include <atomic>
#include <utility>

#include "tests/api/gpu_host.h"

namespace relight {
namespace {

using testing::Each;

constexpr int64_t mebibyte = 1 << 20;
constexpr const char* filling = "def forward(count: int): return torch.ones([count]) + 1";

class GpuMemory : public GpuHost {
 protected:
  void SetUp() override {
    GpuHost::SetUp();
    const relight_gpu_allocator allocator = {take, give_back, this};
    ASSERT_EQ(relight_set_gpu_allocator(&allocator), RELIGHT_OK);
  }

  void TearDown() override {
    relight_set_gpu_allocator(nullptr);
    EXPECT_EQ(held(), 0);
    GpuHost::TearDown();
  }

  int64_t held() const { return held_; }

  int64_t most_held_ = int64_t{1} << 30;

 private:
  static void* take(void* context, size_t bytes, int /*device*/, void* /*stream*/) {
    auto& self = *static_cast<GpuMemory*>(context);
    if (std::cmp_greater(self.held_ + bytes, self.most_held_)) return nullptr;
    self.held_ += static_cast<int64_t>(bytes);
    return pointer(allocate(bytes / sizeof(float)));
  }

  static void give_back(void* context, void* memory, size_t bytes, int /*device*/) {
    static_cast<GpuMemory*>(context)->held_ -= static_cast<int64_t>(bytes);
    DRIVER(cuMemFree_v2, reinterpret_cast<Address>(memory));
  }

  std::atomic<int64_t> held_ = 0;
};

TEST_F(GpuMemory, GoesBackAtUnloadingThoughTheNextStreamHasTheSameHandle) {
  for (int round = 0; round < 3; ++round) {
    const Handle stream = new_stream();
    {
      Module module = load_model("conv_net", on(stream));
      EXPECT_GT(held(), 0);
      Module other = load_source(filling, on(stream));
      for (int call = 0; call < 5; ++call) EXPECT_THAT(numbers_of(other(1000)), Each(2));
    }
    EXPECT_EQ(held(), 0);
    DRIVER(cuStreamDestroy_v2, stream);
  }
}

TEST_F(GpuMemory, StaysForAResultThatOutlivesItsModuleAndItsStream) {
  const Handle stream = new_stream();
  const Handle callers = new_stream();
  Value result = load_source(filling, on(stream)).call_on_stream("forward", {9}, pointer(callers));
  DRIVER(cuStreamDestroy_v2, stream);
  EXPECT_THAT(numbers_of(result), Each(2));
  EXPECT_GT(held(), 0);
  result = {};
}

TEST_F(GpuMemory, DoesNotPileUpWhileSizesGrow) {
  Module module = load_source(filling, on(new_stream()));
  for (int64_t count = 1000; count < mebibyte / 4; count += count / 4) module(count);
  EXPECT_LE(held(), 4 * mebibyte);
}

TEST_F(GpuMemory, GoesBackOnRequest) {
  Module module = load_source(filling, on(new_stream()));
  module(mebibyte);
  EXPECT_GE(held(), 4 * mebibyte);
  trim_gpu_memory();
  EXPECT_EQ(held(), 0);
}

TEST_F(GpuMemory, IsTakenFromOtherStreamsBeforeACallFails) {
  Module first = load_source(filling, on(new_stream()));
  Module second = load_source(filling, on(new_stream()));
  first(mebibyte);
  most_held_ = held();
  EXPECT_THAT(numbers_of(second(mebibyte)), Each(2));
  EXPECT_THAT([&] { second(64 * mebibyte); }, fails_as(RELIGHT_OUT_OF_MEMORY));
}

}  // namespace
}  // namespace relight
