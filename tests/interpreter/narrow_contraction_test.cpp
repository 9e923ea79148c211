// Products on integers, and on weights that stay where they lie, against the interpreter.

#include <regex>

#include <gmock/gmock.h>

#include "compiler/cpu/image_builder.h"
#include "tests/interpreter/weighted_model.h"

namespace relight::weighted {
namespace {

const std::vector<Target> targets = {Target::host(3), Target::avx2(3), Target::avx512(3),
                                     Target::neon(3), Target::neon_with_dot_products(3)};

/// The input's levels reach both ends of their span, where a saturating sum would show.
Case on_integers(std::string_view call, int64_t span, Sizes weights, const Shapes& inputs,
                 const Target& target) {
  Case test = {.source = fmt::format(R"(
def forward(x, w):
    span, offset = {}, 37
    steps = torch.round((x + 1) / 2 * span) - offset
    return ops.relight.{})",
                                     span, call),
               .weights = {std::move(weights)},
               .most_interpreted = 1,
               .target = target,
               .weight_dtype = DType::int8};
  for (const Sizes& sizes : inputs) test.calls.push_back({sizes});
  return test;
}

constexpr std::string_view linear = "integer_linear(steps, w, torch.tensor(offset), span)";

Kernel product_of(Model& model) {
  for (const GroupPlan& plan : model.plans()) {
    for (const Launch& launch : plan.launches) {
      if (!launch.kernel.reductions.empty()) return launch.kernel;
    }
  }
  throw std::logic_error("there is no product");
}

TEST(IntegerProducts, AreExactOnEveryTarget) {
  for (const Target& target : targets) {
    for (const int64_t span : {127, 255}) {
      SCOPED_TRACE(target.key());
      compare_tiers(on_integers(linear, span, {50, 131}, {{19, 131}, {23, 131}}, target));
      compare_tiers(on_integers(linear, span, {5, 3}, {{1, 3}}, target));
      compare_tiers(
          on_integers("integer_convolution(steps, w, offset, span, [2, 1], [1, 2], [1, 1], 2)",
                      span, {24, 5, 3, 3}, {{2, 10, 9, 8}}, target));
    }
  }
}

TEST(IntegerProducts, TakeFourBytesOnlyWhereThatIsExact) {
  const auto kernel = [](int64_t span, const Target& target) {
    return product_of(*compare_tiers(on_integers(linear, span, {64, 64}, {{32, 64}}, target)));
  };
  EXPECT_EQ(kernel(255, Target::avx2(1)).reductions.at(0).bundle, Bundle::pairs);
  EXPECT_EQ(kernel(127, Target::neon(1)).reductions.at(0).bundle, Bundle::pairs);
  start_all_code_generators();
  for (const auto& [span, target, instruction] :
       {std::tuple{255, Target::avx2(1), "vpmaddwd"},
        {127, Target::avx2(1), "vpmaddubsw"},
        {255, Target::avx512(1), "vpdpbusd"},
        {255, Target::neon(1), "smlal"},
        {255, Target::neon_with_dot_products(1), "sdot"}}) {
    EXPECT_THAT(CpuCompiler(target).assembly(kernel(span, target)),
                testing::HasSubstr(instruction));
  }
}

/// The block of the assembly in which the instruction is most frequent, if that block is a loop.
std::string hottest_loop(const std::string& assembly, const std::string& instruction) {
  const std::regex label(R"(\n\.LBB\w+:)");
  std::string hottest;
  int64_t most = 0;
  for (std::sregex_iterator start(assembly.begin(), assembly.end(), label), none; start != none;
       ++start) {
    const std::string name = start->str().substr(1, start->length() - 2);
    const std::string rest = start->suffix();
    const size_t end = rest.find(name + "\n");
    if (end == rest.npos || end > rest.find("\n.LBB")) continue;
    int64_t count = 0;
    for (size_t at = rest.find(instruction); at < end; at = rest.find(instruction, at + 1)) ++count;
    if (count > most) std::tie(most, hottest) = std::pair(count, rest.substr(0, end));
  }
  return hottest;
}

TEST(NeonTiles, StayInRegisters) {
  start_all_code_generators();
  const auto expect_no_spill = [](const Case& test, const std::string& instruction) {
    const std::string assembly =
        CpuCompiler(test.target).assembly(product_of(*compare_tiers(test)));
    EXPECT_THAT(
        hottest_loop(assembly, instruction),
        testing::AllOf(testing::HasSubstr(instruction), testing::Not(testing::HasSubstr("[sp"))));
  };
  for (const int64_t rows : {1, 30}) {
    expect_no_spill({.source = "def forward(x, w):\n    return torch.linear(x, w)",
                     .weights = {{96, 200}},
                     .calls = {{{rows, 200}}},
                     .target = Target::neon(1)},
                    "fmla");
    expect_no_spill(on_integers(linear, 255, {96, 200}, {{rows, 200}}, Target::neon(1)), "smlal");
    expect_no_spill(
        on_integers(linear, 255, {96, 200}, {{rows, 200}}, Target::neon_with_dot_products(1)),
        "sdot");
  }
}

void expect_weights_in_place(Case test) {
  test.keeps_one_copy = true;
  const auto model = compare_tiers(test);
  for (const GroupPlan& plan : model->plans()) EXPECT_TRUE(plan.constants.empty());
  EXPECT_TRUE(product_of(*model).tiles.value_or(Tiles()).runs_along_terms);
}

TEST(LargeModel, ReadsItsWeightsWhereTheyLie) {
  const std::string source = "def forward(x, w, b): return torch.linear(x, w, b).relu()";
  for (const Target& target : targets) {
    SCOPED_TRACE(target.key());
    for (const DType dtype : {DType::float32, DType::bfloat16}) {
      expect_weights_in_place({.source = source,
                               .weights = {{257, 261}, {257}},
                               .calls = {{{1, 261}}},
                               .dtype = dtype,
                               .target = target});
    }
    expect_weights_in_place({.source = source,
                             .weights = {{262, 256}, {262}},
                             .calls = {{{7, 256}}, {{3, 256}}, {{401, 256}}},
                             .target = target});
    expect_weights_in_place(on_integers(linear, 127, {70, 1024}, {{14, 1024}}, target));
  }
}

TEST(LargeModel, WidensNoQuantizedWeightsForGood) {
  const auto model =
      compare_tiers({.source = "def forward(x, w): return torch.linear(x, (w - 1).float() / 4)",
                     .weights = {{300, 256}},
                     .calls = {{{2, 256}}},
                     .weight_dtype = DType::int8,
                     .keeps_one_copy = true});
  EXPECT_TRUE(model->uses("relight::convert"));
}

TEST(Decoding, RepeatsNoKeysForTheHeadsThatShareThem) {
  for (const std::string_view attention :
       {"q, k, v, enable_gqa=True", "q, k.repeat_interleave(3, 1), v.repeat_interleave(3, 1)",
        "q, k.unsqueeze(2).expand(-1, 2, 3, -1, -1).flatten(1, 2), v.repeat_interleave(3, 1)"}) {
    for (const DType dtype : {DType::float32, DType::bfloat16}) {
      std::vector<Shapes> calls;
      for (const int64_t cached : {20, 21, 40})
        calls.push_back({{2, 6, 1, 32}, {2, 2, cached, 32}, {2, 2, cached, 32}});
      const auto model = compare_tiers(
          {.source = fmt::format(
               "def forward(q, k, v): return torch.scaled_dot_product_attention({})", attention),
           .calls = calls,
           .tolerance = dtype == DType::float32 ? 1e-5 : 1e-2,
           .dtype = dtype});
      EXPECT_FALSE(model->uses("relight::compact")) << attention;
    }
  }
}

TEST(Decoding, SumsItsResidualsOnlyOnce) {
  const auto model = compare_tiers({.source = R"(
def forward(x):
    for layer in range(14):
        x = x + torch.sort((x * 0.5).view(-1, 64))[0].view(1, 1, 64)
    return x)",
                                    .calls = {{{1, 1, 64}}},
                                    .tolerance = 1e-3,
                                    .most_interpreted = 14});
  for (const GroupPlan& plan : model->plans()) EXPECT_LE(plan.inputs.size(), 6);
}

}  // namespace
}  // namespace relight::weighted
