#include <gmock/gmock.h>

#include "interpreter/module/module.h"
#include "tests/support/files.h"

namespace relight {
namespace {

/// Like PyTorch's, it only holds its settings.
constexpr const char* manager = R"(class autocast:
  _enabled : bool
  device : str
  fast_dtype : int
  def __init__(self, device_type: str, enabled: bool) -> NoneType:
    self._enabled = enabled
    self.device = device_type
    self.fast_dtype = 15
    return None
  def __enter__(self) -> NoneType:
    return None
  def __exit__(self, kind: Any, value: Any, traceback: Any) -> NoneType:
    return None
)";

constexpr const char* region = R"(class M(Module):
  def forward(self, device: str, enabled: bool) -> int:
    _0 = __torch__.torch.amp.autocast_mode.autocast.__new__(__torch__.torch.amp.autocast_mode.autocast)
    _1 = (_0).__init__(device, enabled, )
    x = torch.ones([2, 2])
    with _0:
      result = ops.prim.dtype(torch.mm(x, x))
    return result
)";

TEST(Autocast, ActsOnlyIfItIsEnabledForTheDevice) {
  const ScratchFolder folder;
  const std::string path =
      folder.write("m.pt", zipped({{"code/__torch__.py", region},
                                   {"code/__torch__/torch/amp/autocast_mode.py", manager},
                                   {"data.pkl", "c__torch__\nM\n)\x81}b."},
                                   {"constants.pkl", ")."},
                                   {"version", "10"}}));
  Module module(path, {.jit = JitMode::blocking});
  for (int round = 0; round < 4; ++round) {
    EXPECT_EQ(module.call("forward", {"cpu", false}).as_int(), static_cast<int>(DType::float32));
    EXPECT_EQ(module.call("forward", {"cuda", true}).as_int(), static_cast<int>(DType::float32));
    EXPECT_EQ(module.call("forward", {"cpu", true}).as_int(), static_cast<int>(DType::bfloat16));
  }
}

}  // namespace
}  // namespace relight
