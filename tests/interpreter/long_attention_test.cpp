// The interpreter's attention in strips, against the same attention all at once.

#include <cmath>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "interpreter/module/module.h"
#include "tests/support/script.h"

namespace relight {
namespace {

TEST(LongAttention, GivesWhatAllScoresAtOnceDo) {
  // The first row of `flags` is false, so that query may attend to nothing.
  constexpr const char* source = R"(
def forward():
  q, k, v = torch.randn(2, 3, 150, 4), torch.randn(2, 1, 1400, 4), torch.randn(3, 1400, 5)
  flags = torch.rand(150, 1400) * torch.arange(150).unsqueeze(1) > 0.5
  mask, is_causal, scale = {}
  scores = ops.relight.attention_scores(q, k, mask, is_causal, scale)
  expected = ops.relight.attention_weights(scores, mask is not None) @ v
  totals = scores.logsumexp([-1]).nan_to_num(0., 0., 0.)
  output = ops.relight.attend_in_strips(q, k, v, mask, is_causal, scale)
  own_totals = ops.relight.attention_totals_in_strips(q, k, mask, is_causal, scale)
  return float((output - expected).abs().max() + (own_totals - totals).abs().max())
)";
  for (const char* settings : {"None, True, None", "flags, False, 0.3",
                               "flags.float().log() + torch.randn(2, 1, 1, 1400), True, None"}) {
    EXPECT_LT(run_script(fmt::format(source, settings)).as_float(), 1e-5) << settings;
  }
}

TEST(LongAttention, NeverHoldsAllItsScores) {
  constexpr const char* source = R"(
def forward():
  x = torch.ones(1, 2, 2048, 4)
  output, totals = torch._scaled_dot_product_flash_attention_for_cpu(x, x, x)
  return float(output.mean()), float(totals.mean())
)";
  // The scores would take 32 MiB.
  Module module(Source{"test.py", source}, {.jit = JitMode::off, .memory_limit = 12 << 20});
  const Value means = module.call("forward", {});
  EXPECT_NEAR(means.as_tuple()[0].as_float(), 1, 1e-5);
  EXPECT_NEAR(means.as_tuple()[1].as_float(), 2 + std::log(2048), 1e-5);
}

}  // namespace
}  // namespace relight
