// A host with streams and graphs of its own. The stand-in runs work as late as it may, so a missing
// wait gives a wrong result there every time.

#include <atomic>
#include <thread>

#include "tests/api/gpu_host.h"

namespace relight {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr int64_t width = 160;
/// Its products go to cuBLAS, and it has temporaries. Each element of a square of `a` gives `a +
/// 1`.
constexpr const char* layers = R"(
def forward(x):
    mean = torch.ones_like(x) / x.size(0)
    return (((x @ mean).relu() @ mean).relu() @ mean).amax(1) + 1
def bump(x): x.add_(1)
def fetch(x): return float(x.sum()))";

class GpuStreams : public GpuHost {
 protected:
  void SetUp() override {
    GpuHost::SetUp();
    stream_ = new_stream();
    input_ = allocate(width * width);
  }

  void fill_input(float value) { write(input_, std::vector(width * width, value), stream_); }
  Tensor input() const { return wrap(input_, {width, width}, stream_); }
  auto all_near(float value) const { return Each(testing::FloatNear(value, 1e-3)); }

  Handle capture(const std::function<void()>& work, CaptureMode mode = CaptureMode::global) {
    Handle graph{};
    Handle executable{};
    DRIVER(cuStreamBeginCapture_v2, stream_, mode);
    work();
    DRIVER(cuStreamEndCapture, stream_, &graph);
    DRIVER(cuGraphInstantiateWithFlags, &executable, graph, 0);
    DRIVER(cuGraphDestroy, graph);
    return executable;
  }

  Handle stream_{};
  Address input_ = 0;
};

TEST_F(GpuStreams, ACallFromASideStreamIsOrderedWithIt) {
  Module module = load_source(layers, on(new_stream()));
  for (int call = 0; call < 8; ++call) {
    fill_input(call);
    module.call("bump", {input()});
    EXPECT_THAT(read(input_, width, stream_), Each(call + 1));
    fill_input(call);
    const Value result = module.call_on_stream("forward", {input()}, pointer(stream_));
    EXPECT_EQ(result.as_tensor().memory().cuda_stream, pointer(stream_));
    EXPECT_THAT(read(address_of(result), width, stream_), all_near(call + 1));
  }
}

TEST_F(GpuStreams, ATensorStaysOrderedOnceAModuleOnItsStreamHasGone) {
  Module module = load_source(layers, on(new_stream()));
  const Tensor x = input();
  fill_input(1);
  load_source(layers, on(stream_));
  fill_input(5);
  EXPECT_THAT(numbers_of(module(x)), all_near(6));
}

TEST_F(GpuStreams, AResultIsNotReusedWhileTheCallersStreamReadsIt) {
  Module module = load_source("def forward(x): return x + 1", on(new_stream()));
  const Address copy = allocate(1);
  const auto copy_a_result = [&] {
    const Value result = module.call_on_stream("forward", {tensor_of({1})}, pointer(stream_));
    DRIVER(cuMemcpyDtoDAsync_v2, copy, address_of(result), sizeof(float), stream_);
  };
  copy_a_result();
  EXPECT_THAT(numbers_of(module(tensor_of({50}))), ElementsAre(51));
  EXPECT_THAT(read(copy, 1, stream_), ElementsAre(2));
}

TEST_F(GpuStreams, AReleaseMayFreeOrReuseTheMemoryAtOnce) {
  for (const Handle modules_stream : {stream_, new_stream()}) {
    // The model keeps a view of each chunk until its next call.
    Module module = load_model("stream", on(modules_stream));
    Module reference = load_model("stream", interpreting);
    for (int call = 0; call < 12; ++call) {
      const Address chunk = allocate(8);
      const auto release = [chunk, call, stream = stream_](const void*) {
        if (call % 2 == 0) return write(chunk, std::vector(8, 999.F), stream);
        DRIVER(cuStreamSynchronize, stream);
        DRIVER(cuMemFree_v2, chunk);
      };
      write(chunk, numbers_of(wave({1, 8}, call)), stream_);
      const Value result = module(wrap(chunk, {1, 8}, stream_, {&module, release}));
      DRIVER(cuStreamSynchronize, stream_);
      EXPECT_THAT(numbers_of(result[0]), near(reference(wave({1, 8}, call))[0]));
    }
  }
}

TEST_F(GpuStreams, AHostsGraphRepeatsACallWhateverItsTier) {
  for (const bool shares_the_stream : {true, false}) {
    for (const int earlier_calls : {0, 8}) {
      Module module = load_source(layers, on(shares_the_stream ? stream_ : new_stream()));
      const auto call = [&] {
        return module.call_on_stream("forward", {input()}, pointer(stream_));
      };
      fill_input(0);
      for (int count = 0; count < earlier_calls; ++count) call();
      Value result;
      const Handle graph = capture([&] { result = call(); });
      for (const float value : {3, 5}) {
        fill_input(value);
        DRIVER(cuGraphLaunch, graph, stream_);
        EXPECT_THAT(read(address_of(result), width, stream_), all_near(value + 1));
      }
      EXPECT_THAT(numbers_of(call()), all_near(6));
      DRIVER(cuGraphExecDestroy, graph);
    }
  }
}

TEST_F(GpuStreams, AHostsGraphKeepsItsMemoryAndItsCode) {
  std::optional<Module> module = load_source(layers, on(stream_));
  Module other = load_source("def forward(x): return x * 0 + 42", on(stream_));
  fill_input(1);
  module->warm_up("forward", {input()});
  Value result;
  const Handle graph = capture([&] { result = (*module)(input()); });
  module.reset();
  std::vector<Value> bystanders(6);
  for (Value& each : bystanders) each = other(input());
  trim_gpu_memory();
  DRIVER(cuGraphLaunch, graph, stream_);
  EXPECT_THAT(numbers_of(result), all_near(2));
  for (const Value& each : bystanders) EXPECT_THAT(numbers_of(each), Each(42));
  DRIVER(cuGraphExecDestroy, graph);
}

TEST_F(GpuStreams, ACapturedCallThatMustWaitIsRefusedAndSpoilsNothing) {
  Module module = load_source(layers, on(stream_));
  fill_input(1);
  const Handle graph = capture([&] {
    EXPECT_THAT([&] { module.call("fetch", {input()}); }, fails_with("being captured"));
    EXPECT_THAT([&] { module(wave({2, 2})); }, fails_with("being captured"));
    module.call("bump", {input()});
  });
  DRIVER(cuGraphLaunch, graph, stream_);
  EXPECT_EQ(module.call("fetch", {input()}).as_float(), 2 * width * width);
  DRIVER(cuGraphExecDestroy, graph);
}

TEST_F(GpuStreams, ABadIndexInAHostsGraphIsReportedAfterwards) {
  Module module = load_source("def forward(x): return x[x[0].long()]", on(stream_));
  const Handle graph = capture([&] { module(input()); });
  for (const float index : {1, 500, 2}) {
    fill_input(index);
    DRIVER(cuGraphLaunch, graph, stream_);
  }
  EXPECT_THAT([&] { module.synchronize(); }, fails_with("index 500 is out of bounds"));
  EXPECT_NO_THROW(module.synchronize());
  DRIVER(cuGraphExecDestroy, graph);
}

TEST_F(GpuStreams, AnotherThreadMayLoadAndCallDuringACapture) {
  const Handle own = new_stream();
  const auto work = [&] {
    Module module = load_source(layers, on(own));
    for (int call = 0; call < 6; ++call)
      EXPECT_EQ(numbers_of(module(wave({width, width}))).size(), width);
  };
  DRIVER(cuGraphExecDestroy, capture([&] {
           DRIVER(cuMemsetD8Async, input_, 0, 4, stream_);
           std::thread(work).join();
         }));
}

TEST_F(GpuStreams, AnotherThreadMayWaitForTheDeviceWhileGraphsAreBuilt) {
  const std::jthread waiter([](const std::stop_token& stop) {
    enter(0);
    for (; !stop.stop_requested(); std::this_thread::yield()) DRIVER(cuCtxSynchronize);
    leave();
  });
  Module module =
      load_source("def forward(x): return x.cumsum(0).cumsum(1).cumsum(0)", on(stream_));
  fill_input(0);
  for (int call = 0; call < 8; ++call) EXPECT_THAT(numbers_of(module(input())), Each(0));
}

}  // namespace
}  // namespace relight
