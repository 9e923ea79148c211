// Programs view a layer's result on the strength of its strides. These are PyTorch 2.13's.

#include <string>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

void expect_strides(std::string_view x, std::initializer_list<Example> examples) {
  for (const auto& [result, strides] : examples) {
    const std::string source = fmt::format("x = {}; {}.stride()", x, result);
    expect_results({{source, strides}});
  }
}

constexpr std::string_view batch_norm =
    "torch.batch_norm(x, None, None, f(8), f(8).abs(), False, 0.1, 0.5, False)";

TEST(Strides, OfImagesKeepTheChannelsLast) {
  const std::initializer_list<Example> layers = {
      {"torch.pad(x, [1, 1])", "[256, 1, 64, 8]"},
      {"torch.pad(x, [1, 1, 0, 0], 'reflect')", "[256, 1, 64, 8]"},
      {"torch.pad(x, [1, 1, 0, 0], 'circular')", "[256, 32, 8, 1]"},
      {"torch.group_norm(x, 2)", "[192, 1, 48, 8]"},
      {"torch.rms_norm(x, [6])", "[192, 1, 48, 8]"},
      {batch_norm, "[192, 1, 48, 8]"},
      {"torch.pixel_shuffle(x, 2)", "[192, 1, 24, 2]"},
      {"torch.pixel_unshuffle(x, 2)", "[192, 1, 96, 32]"},
      {"torch.channel_shuffle(x, 2)", "[192, 1, 48, 8]"},
      {"torch.max_pool2d_with_indices(x, [2])[1]", "[48, 1, 24, 8]"},
      {"torch.adaptive_max_pool2d(x, [2, 2])[0]", "[32, 1, 16, 8]"},
      {"x.flip([2])", "[192, 1, 48, 8]"},
  };
  expect_strides("f(2, 4, 6, 8).permute(0, 3, 1, 2)", layers);
}

TEST(Strides, OfOtherNormalizedTensorsAreContiguous) {
  expect_strides("f(2, 4, 8).transpose(1, 2)",
                 {{batch_norm, "[32, 4, 1]"}, {"x.renorm(2, 0, 1)", "[32, 4, 1]"}});
}

TEST(Strides, OfAttentionAreTheQuerysIfTheValuesAreAsWide) {
  expect_strides("f(2, 4, 3, 8).transpose(1, 2)",
                 {{"torch.scaled_dot_product_attention(x, x, x)", "[96, 8, 24, 1]"},
                  {"torch.scaled_dot_product_attention(x, x, x[..., :2])", "[24, 8, 2, 1]"}});
}

TEST(Strides, DoNotChangeWhatIsFlipped) {
  expect_results({{"f(2, 3).t().flip([0])", "float32[3, 2] -0.5 -0.75 0.5 0.25 -1.25 1.25"}});
}

}  // namespace
}  // namespace relight
