#include <thread>

#include <gmock/gmock.h>

#include "interpreter/module/module.h"
#include "tests/support/files.h"

namespace relight {
namespace {

TEST(Stopping, AModuleThatIsDestroyedLeavesItsOtherKernelsUncompiled) {
  constexpr size_t kernels = 200;
  std::string source = "def forward(x):\n    results: List[Tensor] = []\n";
  for (size_t size = 1; size <= kernels; ++size) {
    source += fmt::format("    results.append(torch.tanh(x[:{}]).cumsum(0))\n", size);
  }
  source += "    return results\n";

  // The cache's entries tell how far the compiler has come.
  const ScratchFolder cache;
  {
    Module module(Source{"test.py", source}, {.hot_after = 1, .cache_dir = cache.path()});
    const Tensor x = Tensor::empty(DType::float32, {kernels});
    std::fill_n(x.data<float>(), kernels, 0.0F);
    for (int call = 0; call < 2; ++call) module.call("forward", {x});
    while (files_under(cache.path()).empty() && module.compiler_stats().is_busy) {
      std::this_thread::yield();
    }
  }
  EXPECT_THAT(files_under(cache.path()).size(),
              testing::AllOf(testing::Gt(0), testing::Lt(kernels)));
}

}  // namespace
}  // namespace relight
