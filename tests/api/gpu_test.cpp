// The interface on the stand-in driver.

#include <dlfcn.h>

#include "tests/api/support.h"

namespace relight {
namespace {

using testing::ElementsAre;

class OnStandIn : public testing::Test {
 protected:
  /// Once they are loaded, relight finds them by name.
  void SetUp() override {
    for (const char* library : {RELIGHT_STAND_IN, RELIGHT_STAND_IN_BLAS}) {
      ASSERT_NE(dlopen(library, RTLD_NOW), nullptr) << dlerror();
    }
  }

  Options options_ = {.jit = Jit::blocking, .device = Device::cuda};
};

TEST_F(OnStandIn, TheHostsDeviceMemoryIsUsedInPlace) {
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

TEST_F(OnStandIn, ClonesAndAttributesWorkAsOnTheCpu) {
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

TEST_F(OnStandIn, AnOperatorGetsDeviceTensorsAndMayReturnTheHosts) {
  options_.operators = {{"host::fetch(Tensor x) -> Tensor", [](Span<Value> arguments) {
                           EXPECT_EQ(arguments[0].as_tensor().device(), Device::cuda);
                           return arguments[0].as_tensor().copy_to_cpu();
                         }}};
  Module module = load_source("def forward(x): return torch.ops.host.fetch(x + 1) * 2", options_);
  for (int call = 0; call < 4; ++call) {
    EXPECT_THAT(numbers_of(module(tensor_of({1, 2}))), ElementsAre(4, 6));
  }
}

}  // namespace
}  // namespace relight
