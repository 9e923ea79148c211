#include <thread>

#include "tests/fake_cuda/tests/device_fixture.h"

namespace fake_cuda {
namespace {

class Captures : public DeviceFixture {
 protected:
  void SetUp() override {
    DeviceFixture::SetUp();
    kernel = load(module_around(increment));
    data = upload<uint32_t>({0});
  }

  void begin(CaptureMode mode = CaptureMode::this_thread) {
    EXPECT_OK(cuStreamBeginCapture_v2(stream, mode));
  }

  Status end() { return cuStreamEndCapture(stream, &graph); }

  Handle capture_two_increments() {
    begin();
    EXPECT_OK(launch(kernel, data));
    EXPECT_OK(launch(kernel, data));
    EXPECT_OK(end());
    Handle executable{};
    EXPECT_OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    EXPECT_OK(cuGraphDestroy(graph));
    return executable;
  }

  void in_another_thread(CaptureMode mode, const std::function<void()>& body) {
    std::thread([&] {
      EXPECT_OK(cuCtxPushCurrent_v2(context));
      EXPECT_OK(cuThreadExchangeStreamCaptureMode(&mode));
      EXPECT_EQ(mode, CaptureMode::global);
      body();
    }).join();
  }

  Handle kernel{};
  Handle graph{};
  Address data = 0;
};

TEST_F(Captures, RunOnlyWhenReplayed) {
  const Handle executable = capture_two_increments();
  EXPECT_EQ(word_at(data), 0);
  const FakeCudaCounters before = counters();
  for (int i = 0; i < 3; ++i) EXPECT_OK(cuGraphLaunch(executable, stream));
  EXPECT_OK(cuGraphExecDestroy(executable));
  EXPECT_EQ(word_at(data), 6);
  EXPECT_EQ(counters().graph_launches, before.graph_launches + 3);
  EXPECT_EQ(counters().kernel_launches, before.kernel_launches);
  EXPECT_FAILS(cuGraphLaunch(executable, stream), Status::invalid_handle, "no live executable");
}

TEST_F(Captures, KeepTheAddressesOfTheirTime) {
  const Handle executable = capture_two_increments();
  EXPECT_OK(cuMemFree_v2(data));
  EXPECT_OK(cuGraphLaunch(executable, stream));
  EXPECT_FAILS(cuStreamSynchronize(stream), Status::illegal_address, "freed");
}

TEST_F(Captures, AreSpoiledByWhatNoGraphCanReplay) {
  const Handle executable = capture_two_increments();
  Address word = 0;
  const std::function<Status()> calls[] = {
      [&] { return cuStreamSynchronize(stream); },
      [&] { return cuCtxSynchronize(); },
      [&] { return cuMemAlloc_v2(&word, 4); },
      [&] { return cuMemFree_v2(data); },
      [&] { return cuMemcpyHtoDAsync_v2(data, &word, 4, stream); },
      [&] { return cuMemcpyDtoHAsync_v2(&word, data, 4, stream); },
      [&] { return try_load(module_around("")); },
      [&] { return cuGraphLaunch(executable, stream); },
  };
  for (const auto& call : calls) {
    begin();
    EXPECT_FAILS(call(), Status::capture_unsupported, "captur");
    EXPECT_FAILS(launch(kernel, data), Status::capture_invalidated, "invalidated");
    EXPECT_EQ(end(), Status::capture_invalidated);
    EXPECT_EQ(graph, Handle::none);
  }
  EXPECT_EQ(word_at(data), 0);
}

TEST_F(Captures, BeginAndEndInPairs) {
  EXPECT_FAILS(end(), Status::illegal_state, "not capturing");
  begin();
  EXPECT_FAILS(cuStreamBeginCapture_v2(stream, CaptureMode::global), Status::illegal_state,
               "already");
  in_another_thread(CaptureMode::global,
                    [&] { EXPECT_FAILS(end(), Status::capture_wrong_thread, "another thread"); });
}

TEST_F(Captures, BarOtherThreadsOnlyIfBothAreInGlobalMode) {
  begin(CaptureMode::this_thread);
  in_another_thread(CaptureMode::global, [] { allocate(4); });
  EXPECT_OK(end());

  begin(CaptureMode::global);
  in_another_thread(CaptureMode::relaxed, [] { allocate(4); });
  in_another_thread(CaptureMode::global, [&] {
    EXPECT_FAILS(cuMemFree_v2(data), Status::capture_unsupported, "global mode");
  });
  EXPECT_EQ(end(), Status::capture_invalidated);
}

TEST_F(Captures, AllowAllocationIfRelaxed) {
  begin(CaptureMode::relaxed);
  allocate(4);
  EXPECT_OK(end());
}

TEST_F(Captures, ExcludeTheLegacyStream) {
  EXPECT_FAILS(cuStreamBeginCapture_v2(Handle::none, CaptureMode::relaxed),
               Status::capture_unsupported, "legacy");
  begin();
  EXPECT_OK(cuStreamSynchronize(Handle::none));
  EXPECT_OK(end());

  stream = create_stream(0);
  begin();
  EXPECT_FAILS(cuStreamSynchronize(Handle::none), Status::capture_implicit, "legacy");
  EXPECT_EQ(end(), Status::capture_invalidated);
}

TEST_F(Captures, CannotWaitForWorkOutside) {
  Handle event{};
  EXPECT_OK(cuEventCreate(&event, 0));
  EXPECT_OK(cuEventRecord(event, create_stream()));
  begin();
  EXPECT_FAILS(cuStreamWaitEvent(stream, event, 0), Status::capture_isolation, "not part of");
}

TEST_F(Captures, KeepUserObjectsForAsLongAsAnythingMadeFromThem) {
  begin();
  CaptureStatus status{};
  EXPECT_OK(cuStreamGetCaptureInfo_v2(stream, &status, nullptr, &graph, nullptr, nullptr));
  EXPECT_EQ(status, CaptureStatus::active);
  bool is_destroyed = false;
  Handle object{};
  EXPECT_OK(cuUserObjectCreate(
      &object, &is_destroyed, [](void* flag) { *static_cast<bool*>(flag) = true; }, 1, 1));
  EXPECT_OK(cuGraphRetainUserObject(graph, object, 1, 1));
  EXPECT_OK(end());
  Handle executable{};
  EXPECT_OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  EXPECT_OK(cuGraphDestroy(graph));
  EXPECT_FALSE(is_destroyed);
  EXPECT_OK(cuGraphExecDestroy(executable));
  EXPECT_TRUE(is_destroyed);
}

TEST_F(Captures, AreNotNeededForAGraphWhoseUpdatesOnlyLaterLaunchesSee) {
  Address target = data;
  void* arguments[] = {&target};
  const KernelParameters parameters = {kernel, {1, 1, 1}, {1, 1, 1}, 0, arguments, nullptr};
  Handle node{};
  Handle executable{};
  EXPECT_OK(cuGraphCreate(&graph, 0));
  EXPECT_OK(cuGraphAddKernelNode(&node, graph, nullptr, 0, &parameters));
  EXPECT_OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  EXPECT_OK(cuGraphLaunch(executable, stream));
  target = upload<uint32_t>({10});
  EXPECT_OK(cuGraphExecKernelNodeSetParams(executable, node, &parameters));
  EXPECT_OK(cuGraphLaunch(executable, stream));
  EXPECT_EQ(word_at(data), 1);
  EXPECT_EQ(word_at(target), 11);
}

}  // namespace
}  // namespace fake_cuda
