// The interface on a GPU.

#include "tests/api/gpu_host.h"

namespace relight {
namespace {

using testing::ElementsAre;

class GpuCalls : public GpuHost {
 protected:
  Options options_ = {.jit = Jit::blocking, .device = Device::cuda};
};

TEST_F(GpuCalls, TheHostsDeviceMemoryIsUsedInPlace) {
  Module module = load_source("def forward(x): return x * 2\ndef bump(x): x.add_(1)", options_);
  const Tensor owner = module(tensor_of({1, 2})).as_tensor();
  EXPECT_EQ(owner.device(), Device::cuda);
  const Tensor wrapped = Tensor::wrap(owner.memory());
  module.call("bump", {wrapped});
  module.call("bump", {Tensor::from_dlpack(owner.to_dlpack())});
  module.call_into("forward", {wrapped}, {wrapped});
  EXPECT_THAT(numbers_of(owner), ElementsAre(8, 12));
  module.call_into("forward", {tensor_of({5, 6})}, {wrapped});
  EXPECT_THAT(numbers_of(owner), ElementsAre(10, 12));

  EXPECT_THAT([&] { module.call("bump", {wave({2})}); }, fails_with("read-only"));
  EXPECT_THAT([&] { load_source("def forward(x): return x")(owner); },
              fails_with("not on the module's device"));
}

TEST_F(GpuCalls, ClonesAndAttributesWorkAsOnTheCpu) {
  Module original = load_model("stream", options_);
  Module reference = load_model("stream", interpreting);
  original.warm_up("forward", {wave({1, 8})});
  Module clone = original.clone();
  for (Module* module : {&clone, &reference}) module->set("filter.bias", tensor_of({1, -1}));
  const Tensor filtered = wave({1, 2, 8});
  const Tensor level = wave({1});
  for (int call = 0; call < 4; ++call) {
    original(wave({1, 8}, 9));
    clone.call_into("forward", {wave({1, 8}, call)}, {filtered, level, wave({})});
    const Value expected = reference(wave({1, 8}, call));
    EXPECT_THAT(numbers_of(filtered), near(expected[0]));
    EXPECT_THAT(numbers_of(level), near(expected[1]));
  }
}

TEST_F(GpuCalls, AnOperatorGetsDeviceTensorsAndMayReturnTheHosts) {
  options_.operators = {{"host::fetch(Tensor x) -> Tensor", [](Span<Value> arguments) {
                           EXPECT_EQ(arguments[0].as_tensor().device(), Device::cuda);
                           return arguments[0].as_tensor().copy_to_cpu();
                         }}};
  Module module = load_source("def forward(x): return torch.ops.host.fetch(x + 1) * 2", options_);
  for (int call = 0; call < 4; ++call) {
    EXPECT_THAT(numbers_of(module(tensor_of({1, 2}))), ElementsAre(4, 6));
  }
}

constexpr const char* lookup = "def forward(table, at): return table[at.long()] * 2";

TEST_F(GpuCalls, MayLeaveABadIndexToALaterWait) {
  options_.defer_index_errors = true;
  Module module = load_source(lookup, options_);
  module.warm_up("forward", {wave({3}), tensor_of({0, 2})});
  EXPECT_NO_THROW(module(wave({3}), tensor_of({0, 3})));
  EXPECT_THAT([&] { module.synchronize(); }, fails_with("index 3 is out of bounds"));
  const Value result = module(tensor_of({1, 2, 3}), tensor_of({2, 0}));
  module.synchronize();
  EXPECT_THAT(numbers_of(result), ElementsAre(6, 2));
}

TEST_F(GpuCalls, CopyWithinTheDeviceWithoutTheHost) {
  if (!is_stand_in()) GTEST_SKIP() << "needs the stand-in's counts";
  Module module = load_model("stream", options_);
  const Tensor bias =
      load_source("def forward(x): return x + 0", options_)(tensor_of({1, -1})).as_tensor();
  const FakeCudaCounters before = counters();
  module.set("filter.bias", bias);
  const Module clone = module.clone();
  const Tensor exported = Tensor::from_dlpack(clone.get("filter.weight").as_tensor().to_dlpack());
  EXPECT_EQ(counters().device_to_host_copies, before.device_to_host_copies);
  EXPECT_EQ(counters().host_to_device_copies, before.host_to_device_copies);
  EXPECT_THAT(numbers_of(clone.get("filter.bias")), ElementsAre(1, -1));
  EXPECT_THAT(numbers_of(exported), near(module.get("filter.weight")));
}

TEST_F(GpuCalls, RunOnASecondDeviceAndKeepTheTwoApart) {
  int device = 0;
  if (find<decltype(fake_cuda::cuDeviceGet)>("cuDeviceGet")(&device, 1) !=
      fake_cuda::Status::success)
    GTEST_SKIP() << "needs a second device";
  const Handle first_stream = new_stream();
  enter(1);
  const Handle stream = new_stream();
  const Address memory = allocate(2);
  write(memory, {1, 2}, stream);
  const char* source = R"(
def forward(x): return x @ x.repeat(2, 1), str(x.device)
def leave(x): return x.to("cuda:0"))";
  Module second = load_source(source, on(stream, 1));
  const Tensor x = wrap(memory, {1, 2}, stream);
  for (int call = 0; call < 5; ++call) {
    const Value result = second(x);
    EXPECT_THAT(read(address_of(result[0]), 2, stream), ElementsAre(3, 6));
    EXPECT_EQ(result[1].as_string(), "cuda:1");
  }
  leave();
  EXPECT_THAT([&] { second.call("leave", {x}); }, fails_with("cuda:0"));
  EXPECT_THAT([&] { load_source(source, options_)(x); }, fails_with("a tensor is on cuda:1"));
  EXPECT_THAT([&] { load_source(source, on(first_stream, 1)); }, fails_with("does not belong"));
  EXPECT_THAT([&] { load_source(source, on({}, 99)); }, fails_with("there is no GPU 99"));
}

}  // namespace
}  // namespace relight
