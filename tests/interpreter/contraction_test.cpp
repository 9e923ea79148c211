// Products, convolutions and attention in tiled kernels, against the interpreter.

#include <limits>

#include "tests/interpreter/weighted_model.h"

namespace relight::weighted {
namespace {

constexpr const char* linear_layer =
    "def forward(x, w, b): return torch.linear(x, w, b).relu() * 2";

TEST(Contraction, ALinearLayerOfAnySizeIsOneKernelWithItsEpilogue) {
  std::mt19937 dice(1);
  for (int trial = 0; trial < 12; ++trial) {
    const int64_t rows = 13 + dice() % 150;
    const int64_t columns = 16 + dice() % 200;
    const int64_t terms = 80 + dice() % 400;
    const auto model = compare_tiers({.source = linear_layer,
                                      .weights = {{columns, terms}, {columns}},
                                      .calls = {{{rows, terms}}},
                                      .dtype = trial % 4 == 0 ? DType::float64 : DType::float32});
    EXPECT_EQ(model->stats.kernels, 1);
    EXPECT_EQ(count_tiled(model->plans()), 1);
  }
}

TEST(Targets, EachGetTilesThatFillTheirRegisters) {
  for (const Target& target : {Target::avx2(3), Target::avx512(3), Target::neon(3)}) {
    const auto model = compare_tiers({.source = linear_layer,
                                      .weights = {{384, 200}, {384}},
                                      .calls = {{{96, 200}}},
                                      .target = target});
    const Kernel kernel = model->plans().at(0).launches.at(0).kernel;
    const int64_t vectors = kernel.axes.back().value / target.lanes(sizeof(float));
    const int64_t sums = kernel.tiles.value().rows * vectors;
    EXPECT_GT(sums, target.vector_registers / 2) << target.key();
    EXPECT_LT(sums + vectors, target.vector_registers) << target.key();
  }
}

TEST(Targets, EachHaveRightSchedulesForEveryKindOfProduct) {
  const std::vector<Case> cases = {
      {linear_layer, {{70, 33}, {70}}, {{{2, 33}}}},
      {linear_layer, {{131, 90}, {131}}, {{{37, 90}}, {{50, 90}}}},
      {"def forward(x, w): return torch.conv2d(x, w, None, [2], [1]).relu()",
       {{24, 5, 3, 3}},
       {{{2, 5, 17, 14}}}},
      {"def forward(x, w): return torch.conv2d(x, w, None, [1], [1], [1], 20)",
       {{20, 1, 3, 3}},
       {{{1, 20, 15, 15}}}},
      {"def forward(q, k): return (q @ k.transpose(1, 2) / 8).softmax(-1) @ k",
       {},
       {{{3, 150, 24}, {3, 260, 24}}},
       1e-5},
  };
  for (const Target& target : {Target::avx2(1), Target::avx512(8), Target::neon(4)}) {
    SCOPED_TRACE(target.key());
    for (Case test : cases) {
      test.target = target;
      compare_tiers(test);
    }
  }
}

TEST(Contraction, OneCompilationServesEveryNumberOfRows) {
  std::vector<Shapes> calls = {{{2, 40, 70}}, {{2, 31, 70}}};
  for (const int64_t rows : {2, 3, 4, 5, 6, 7, 8, 9, 23, 300}) calls.push_back({{2, rows, 70}});
  EXPECT_EQ(compare_tiers({linear_layer, {{100, 70}, {100}}, calls})->compilations(), 1);
}

TEST(Contraction, MultipliesActivationsOfSymbolicSizes) {
  for (const char* right : {"b.transpose(1, 2).contiguous()", "b.transpose(1, 2)", "b[0].t()"}) {
    compare_tiers({fmt::format("def forward(a, b): return a @ {} + 1", right),
                   {},
                   {{{3, 50, 40}, {3, 70, 40}},
                    {{2, 33, 300}, {2, 17, 300}},
                    {{2, 2, 2}, {2, 3, 2}},
                    {{4, 9, 65}, {4, 129, 65}}}});
  }
}

TEST(Contraction, TakesOperandsWithAnyStrides) {
  for (const char* product :
       {"a.t() @ b", "a @ b.t()", "(a @ b).t().contiguous()", "a[::2, ::2] @ b[::2, 1:]",
        "a[:1].expand(40, 256) @ b", "a[:1] @ b.t()", "a @ b[:, :2]", "a @ a",
        "a @ b + (b @ a).t()", "torch.addmm(a[0], a, b, beta=2, alpha=0.5)",
        "torch.addmm(a / 0., a, b, beta=0)"}) {
    const std::string source = fmt::format("def forward(a, b): return {}", product);
    compare_tiers({source, {}, {{{256, 256}, {256, 256}}}});
    compare_tiers({source, {{256, 256}}, {{{256, 256}}}});
  }
}

TEST(Contraction, LeavesAProductThatIsScaledByZero) {
  compare_tiers({"def forward(a): return torch.addmm(a, a / 0., a, alpha=0)", {}, {{{64, 64}}}});
}

TEST(Contraction, RoundsSixteenBitFloatsOnce) {
  for (const DType dtype : {DType::bfloat16, DType::float16}) {
    const auto model = compare_tiers({.source = linear_layer,
                                      .weights = {{40, 600}, {40}},
                                      .calls = {{{20, 600}}},
                                      .dtype = dtype});
    EXPECT_EQ(model->plans().back().constants.at(0).dtype(), dtype);
    compare_tiers({.source = "def forward(x, w): return x @ w",
                   .calls = {{{20, 600}, {600, 40}}},
                   .dtype = dtype});
    compare_tiers({.source = "def forward(x, w, b): return torch.conv2d(x, w, b, [1], [1])",
                   .weights = {{20, 30, 3, 3}, {20}},
                   .calls = {{{1, 30, 6, 6}}},
                   .dtype = dtype});
  }
}

TEST(Contraction, IsComputedOnceHoweverItIsUsed) {
  for (const char* uses : {"y.relu() + y.t().sum(0, True).t()", "y.softmax(-1) * 0 + y",
                           "y.unsqueeze(0).relu().sum(1) + y.unsqueeze(0).abs().sum(1)",
                           "torch.cat([y, y * 2, y.relu()], 1)",
                           "y.unsqueeze(0).expand(3, -1, -1) + 1", "y[:, :32] * y[:, 32:]"}) {
    const auto model =
        compare_tiers({fmt::format("def forward(x, w):\n  y = x @ w\n  return {}", uses),
                       {{50, 64}},
                       {{{30, 50}}}});
    EXPECT_EQ(count_tiled(model->plans()), 1) << uses;
  }
}

TEST(Contraction, SeesAWriteToItsWeights) {
  const auto model = compare_tiers({R"(
def forward(x, w):
  before = torch.linear(x, w)
  if x.size(0) > 30:
    w.add_(1)
  return before + torch.linear(x, w))",
                                    {{64, 50}},
                                    {{{20, 50}},
                                     {{21, 50}},
                                     {{22, 50}},
                                     {{40, 50}},
                                     {{22, 50}},
                                     {{40, 50}},
                                     {{22, 50}},
                                     {{40, 50}},
                                     {{22, 50}},
                                     {{40, 50}},
                                     {{22, 50}},
                                     {{22, 50}},
                                     {{22, 50}}}});
  EXPECT_GT(model->compilations(), 1);
}

TEST(Convolution, TakesAnyWindowInAnyRank) {
  std::mt19937 dice(2);
  const auto pick = [&](int64_t least, int64_t most) {
    return least + int64_t(dice() % (most - least + 1));
  };
  for (int trial = 0; trial < 24; ++trial) {
    const int64_t rank = 1 + trial % 3;
    const int64_t groups = trial % 4 == 0 ? pick(9, 40) : trial % 4 == 1 ? pick(2, 3) : 1;
    const int64_t filters =
        groups > 3 ? groups * (1 + trial / 16) : groups * pick(groups == 1 ? 1 : 8, 40);
    Sizes weight = {filters, groups > 3 ? 1 : pick(1, 20)};
    Sizes image = {pick(1, 3), groups * weight[1]};
    Sizes stride, padding, dilation;
    for (int64_t dim = 0; dim < rank; ++dim) {
      weight.push_back(pick(1, 3));
      image.push_back(pick(5, rank == 1 ? 90 : 24 / rank));
      stride.push_back(pick(1, 2));
      padding.push_back(pick(0, 2));
      dilation.push_back(pick(1, 2));
    }
    compare_tiers(
        {fmt::format("def forward(x, w, b): return torch.conv{}d(x, w, {}, {}, {}, {}, {}).abs()",
                     rank, trial % 5 == 0 ? "None" : "b", stride, padding, dilation, groups),
         {weight, {filters}},
         {{image}}});
  }
}

constexpr const char* residual_block = R"(
def forward(x, stem, depthwise, pointwise, mean, variance):
  x = torch.conv2d(x, stem, None, [2], [1]).relu_()
  x = torch.max_pool2d(x, [3], [2], [1])
  y = torch.conv2d(x, depthwise, None, [1], [1], [1], 24)
  y = torch.batch_norm(y, None, None, mean, variance * 0 + 4, False, 0.1, 0., False)
  y = y * y.amax([2, 3], True).clamp(0, 1)
  return torch.cat([torch.conv2d(y, pointwise) + x, x], 1).relu())";
const Shapes residual_weights = {{24, 3, 3, 3}, {24, 1, 3, 3}, {24, 24, 1, 1}, {24}, {24}};

TEST(Convolution, KeepsChannelsLastBetweenKernels) {
  const auto model = compare_tiers({residual_block, residual_weights, {{{1, 3, 40, 36}}}, 1e-3});
  std::vector<GroupPlan> plans = model->plans();
  plans.pop_back();
  for (const GroupPlan& plan : plans) {
    for (const SymLayout& output : plan.outputs) EXPECT_TRUE(identical(output.strides[1], 1));
  }
}

TEST(Convolution, TakesImagesOfChangingSizes) {
  compare_tiers({residual_block,
                 residual_weights,
                 {{{2, 3, 40, 36}}, {{3, 3, 21, 50}}, {{2, 3, 33, 17}}, {{4, 3, 16, 29}}},
                 1e-3});
}

TEST(Convolution, ConcatenatesBranchesOfChangingSizes) {
  const auto model = compare_tiers({R"(
def forward(x, stem, left, right, last):
  x = torch.conv2d(x, stem, None, [2], [1])
  a, b = torch.conv2d(x, left).relu(), torch.conv2d(x, right, None, [1], [1])
  return torch.conv2d(torch.cat([torch.conv2d(a, left), b, a, x], 1), last, None, [2]))",
                                    {{8, 3, 3, 3}, {8, 8, 1, 1}, {8, 8, 3, 3}, {8, 32, 1, 1}},
                                    {{{2, 3, 20, 16}}, {{3, 3, 11, 30}}, {{2, 3, 9, 14}}},
                                    1e-3});
  std::vector<GroupPlan> plans = model->plans();
  plans.pop_back();
  for (const GroupPlan& plan : plans) {
    for (const SymLayout& output : plan.outputs)
      EXPECT_TRUE(identical(output.strides[output.rank() - 3], 1)) << sizes_text(output.strides);
  }
}

TEST(Convolution, InGroupsKeepsItsEpilogueWhateverViewFollows) {
  for (const char* result :
       {"y", "y[:, 0, 0] * 2", "y.transpose(2, 3) * 2", "torch.conv2d(y, v)"}) {
    const auto model = compare_tiers(
        {fmt::format(
             "def forward(x, w, b, v):\n  y = torch.conv2d(x, w, b, [1], [1], [1], 2).relu()\n"
             "  return {}",
             result),
         {{16, 8, 3, 3}, {16}, {8, 16, 1, 1}},
         {{{1, 16, 16, 16}}}});
    if (result == std::string_view("y")) EXPECT_EQ(model->plans().size(), 2);
  }
}

TEST(Convolution, SlidesDepthwiseWindowsAndTakesTinyGroups) {
  for (const auto& [channels, taps] : {std::pair{1, 3}, {1, 7}, {2, 3}, {4, 1}}) {
    for (const char* settings : {"[1], [1], [1]", "[2], [2], [1]", "[1], [2], [2]"}) {
      compare_tiers({fmt::format("def forward(x, w): return torch.conv2d(x, w, None, {}, {})",
                                 settings, 44 / channels),
                     {{44, channels, taps, taps}},
                     {{{1, 44, 16, 16}}}});
    }
  }
}

TEST(Convolution, IsTransposedByItsPhases) {
  for (const int64_t taps : {2, 3, 4}) {
    const auto model = compare_tiers(
        {"def forward(x, w, b): return torch.conv_transpose2d(x, w, b, [2], [1], [1]).relu()",
         {{6, 10, taps, taps}, {10}},
         {{{2, 6, 9, 12}}}});
    EXPECT_FALSE(model->uses("relight::transposed_convolution"));
  }
}

TEST(Convolution, MovesTheChannelsOfASignalOfChangingLength) {
  compare_tiers(
      {"def forward(x, a, b): return torch.conv1d(torch.conv1d(x, a, None, [4]).relu(), b)",
       {{16, 1, 32}, {16, 16, 1}},
       {{{1, 1, 200}}, {{1, 1, 300}}, {{1, 1, 129}}}});
}

TEST(Convolution, IsRightWithoutAnyOneOfItsPasses) {
  for (const char* pass :
       {"fuse", "choose_layouts", "freeze_weights", "fold_tensors", "lower_views"}) {
    compare_tiers({.source = residual_block,
                   .weights = residual_weights,
                   .calls = {{{1, 3, 16, 16}}},
                   .tolerance = 1e-3,
                   .disabled = {pass}});
  }
}

TEST(Convolution, GivesChannelsLastForChannelsLast) {
  const auto model = compare_tiers({R"(
def forward(x, w):
  return torch.max_pool2d(torch.conv2d(x.permute(0, 3, 1, 2), w), [2]))",
                                    {{20, 5, 2, 2}},
                                    {{{2, 9, 9, 5}}}});
  const Tensor result = model->call(exact_tensors({{2, 9, 9, 5}}, 0, DType::float32));
  EXPECT_EQ(result.strides(), (Sizes{320, 1, 80, 20}));
}

TEST(BatchNorm, KeepsItsStridesWhenItIsFused) {
  for (const char* order : {"0, 3, 1, 2", "0, 3, 2, 1", "1, 3, 0, 2"}) {
    compare_tiers({fmt::format(R"(
def forward(x, mean):
  return torch.batch_norm(x.permute({}), None, None, mean, mean + 2, False, 0., 0., False))",
                               order),
                   {{5}},
                   {{{2, 3, 4, 5}}},
                   1e-6});
  }
}

constexpr const char* two_convolutions = R"(
def forward(x, w, b):
  y = torch.conv2d(x, w, b, [1], [1]).relu() / 16
  return (torch.conv2d(y, w, None, [1], [1]) + x).relu())";

Case with_learned_filters(int64_t channels, std::vector<Shapes> calls) {
  return {.source = two_convolutions,
          .weights = {{channels, channels, 3, 3}, {channels}},
          .calls = std::move(calls),
          .tolerance = 1e-4,
          .weight_steps = 1024};
}

TEST(Winograd, CoversImagesThatBlocksDoAndDoNotFit) {
  for (const Sizes& image : Shapes{{1, 48, 24, 20}, {2, 48, 19, 22}}) {
    const auto model = compare_tiers(with_learned_filters(48, {{image}}));
    EXPECT_TRUE(model->uses("relight::winograd_results_4"));
    EXPECT_TRUE(std::ranges::any_of(model->plans(),
                                    [](const GroupPlan& plan) { return plan.strips.has_value(); }));
  }
  compare_tiers(with_learned_filters(48, {{{1, 48, 24, 20}}, {{1, 48, 17, 31}}, {{1, 48, 5, 6}}}));
}

TEST(Winograd, TakesSmallBlocksWhereWeightsDominate) {
  for (const auto& [target, side] :
       {std::pair{Target::avx512(3), 10}, {Target::avx2(3), 8}, {Target::neon(3), 6}}) {
    Case test = with_learned_filters(96, {{{1, 96, side, side}}});
    test.target = target;
    EXPECT_TRUE(compare_tiers(test)->uses("relight::winograd_results_2")) << target.key();
  }
}

TEST(Winograd, IsRightOutsideKernels) {
  Case test = with_learned_filters(48, {{{1, 48, 20, 18}}});
  test.disabled = {"fuse"};
  compare_tiers(test);
}

/// Each element is within the rounding of its own size, or the same NaN or infinity.
void expect_unspoiled(const Tensor& got, const Tensor& expected) {
  for (int64_t index = 0; index < expected.numel(); ++index) {
    const float seen = got.data<float>()[index];
    const float wanted = expected.data<float>()[index];
    const bool is_right = std::isfinite(wanted)
                              ? std::abs(seen - wanted) <= 1e-4 * (1 + std::abs(wanted))
                              : seen == wanted || (std::isnan(seen) && std::isnan(wanted));
    if (!is_right) FAIL() << seen << " for " << wanted << " at " << index;
  }
}

TEST(Winograd, KeepsAnOddElementInItsWindows) {
  constexpr const char* source = "def forward(x, w, b): return torch.conv2d(x, w, b, [1], [1]) * 2";
  constexpr float infinity = std::numeric_limits<float>::infinity();
  for (const Sizes& sizes : Shapes{{1, 48, 24, 20}, {2, 48, 19, 22}, {1, 96, 8, 8}}) {
    const std::vector<Value> weights =
        exact_tensors({{sizes[1], sizes[1], 3, 3}, {sizes[1]}}, 99, DType::float32, 1024);
    Model plain(source, weights, {.jit = JitMode::off});
    Model model(source, weights,
                {.jit = JitMode::blocking,
                 .threads = 3,
                 .target = Target::avx2(3).emulated_by_host(),
                 .verify = true});
    std::mt19937 dice(3);
    for (const float odd :
         {0.F, 0.F, 0.F, std::nanf(""), infinity, -infinity, 1e20F, -9999.F, 1e6F, 1e12F, 1e38F}) {
      SCOPED_TRACE(fmt::format("{} in {}", odd, sizes));
      const Tensor image = exact_tensors({sizes}, dice(), DType::float32).front().as_tensor();
      for (const int64_t at : {int64_t{0}, static_cast<int64_t>(dice() % image.numel())})
        image.data<float>()[at] = odd;
      expect_unspoiled(model.call({image}), plain.call({image}));
    }
    const Tensor missing = Tensor::empty(DType::float32, sizes);
    fill_with_number(missing, double{infinity});
    expect_unspoiled(model.call({missing}), plain.call({missing}));
    EXPECT_TRUE(model.stats.optimized);
    EXPECT_EQ(model.stats.bailouts, 0);
    EXPECT_TRUE(model.uses("relight::convolve_spoiled"));
  }
}

TEST(Winograd, SeesAFillValueThoughOneWeightDwarfsTheOthers) {
  constexpr const char* source =
      "def forward(x, w): return torch.conv2d(x, w, None, [1], [1])[:, 1:] * 2";
  const std::vector<Value> weights = exact_tensors({{48, 48, 3, 3}}, 99, DType::float32, 1024);
  *weights.front().as_tensor().data<float>() = 1e6;
  const Tensor image = exact_tensors({{1, 48, 24, 20}}, 1, DType::float32).front().as_tensor();
  image.data<float>()[24 * 20 + 9 * 20 + 9] = 1e6;

  Model plain(source, weights, {.jit = JitMode::off});
  Model model(source, weights, {.jit = JitMode::blocking});
  for (int call = 0; call < 4; ++call) expect_unspoiled(model.call({image}), plain.call({image}));
  EXPECT_TRUE(model.uses("relight::convolve_spoiled"));
}

TEST(Winograd, SeesAFillValueBesideAChannelOfAnotherScale) {
  constexpr const char* source =
      "def forward(x, w): return torch.conv2d(x, w, None, [1], [1])[:, 1:] * 2";
  constexpr int64_t filter_size = int64_t{48} * 9;
  constexpr int64_t plane = int64_t{24} * 20;
  // The first filter does not scale that channel down. Only a dead one may go unheeded.
  for (const auto& [first_scale, takes_blocks] : {std::pair{1e-12F, true}, {1.F, false}}) {
    const std::vector<Value> weights = exact_tensors({{48, 48, 3, 3}}, 99, DType::float32, 1024);
    float* filters = weights.front().as_tensor().data<float>();
    for (int64_t at = 0; at < 48 * filter_size; ++at)
      filters[at] *= at < filter_size ? first_scale : at % filter_size < 9 ? 1e-5F : 1;
    const Tensor image = exact_tensors({{1, 48, 24, 20}}, 1, DType::float32).front().as_tensor();
    std::fill_n(image.data<float>(), plane, 101325);
    image.data<float>()[plane + 189] = -999999;

    Model plain(source, weights, {.jit = JitMode::off});
    Model model(source, weights, {.jit = JitMode::blocking});
    for (int call = 0; call < 4; ++call) expect_unspoiled(model.call({image}), plain.call({image}));
    EXPECT_EQ(model.uses("relight::convolve_spoiled"), takes_blocks);
  }
}

TEST(Winograd, LeavesFiltersWithManyZerosOrAHugeWeight) {
  constexpr const char* source = "def forward(x, w): return torch.conv2d(x, w, None, [1], [1])";
  for (const auto& [odd, every] : {std::pair{0.F, 9}, {1e20F, 48 * 48 * 9}}) {
    const std::vector<Value> weights = exact_tensors({{48, 48, 3, 3}}, 99, DType::float32, 1024);
    const Tensor& filters = weights.front().as_tensor();
    for (int64_t at = 0; at < filters.numel(); at += every) filters.data<float>()[at] = odd;
    Model model(source, weights, {.jit = JitMode::blocking});
    for (int call = 0; call < 3; ++call)
      model.call(exact_tensors({{1, 48, 24, 20}}, 1, DType::float32));
    EXPECT_FALSE(model.uses("relight::convolve_spoiled")) << odd;
  }
}

TEST(Winograd, LeavesExactTheSumsOfFiltersThatCount) {
  compare_tiers({"def forward(x, w): return torch.conv2d(x, w, None, [1], [1]) == 0",
                 {{48, 48, 3, 3}},
                 {{{1, 48, 24, 20}}}});
}

/// Whether one group does both products, with no buffer that has a score for each pair.
bool is_one_chain(const std::vector<GroupPlan>& plans) {
  return std::ranges::any_of(
      plans, [](const GroupPlan& plan) { return plan.strips && count_tiled({plan}) == 2; });
}

TEST(Attention, RunsInStripsHoweverItIsSpelled) {
  for (const char* attention :
       {"torch.scaled_dot_product_attention(q, k, v)",
        "torch.scaled_dot_product_attention(q, k, v, is_causal=True)",
        "torch.scaled_dot_product_attention(q, k, v, mask > 0.8)",
        "torch.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)",
        "torch.scaled_dot_product_attention(q.transpose(1, 2).contiguous().transpose(1, 2), k, k)",
        "((q @ k.transpose(-1, -2) / 4).masked_fill(mask < 0, -1e9).softmax(-1) @ v)",
        "(q.flatten(0, 1) @ k.flatten(0, 1).transpose(1, 2)).unflatten(0, [-1, 3]).softmax(-1) @ v",
        "(((q @ k.transpose(-1, -2)).tanh() * 3 + mask).softmax(-1) @ v)"}) {
    const std::string source = fmt::format("def forward(q, k, v, mask): return {}", attention);
    const auto shapes = [](int64_t batch, int64_t queries, int64_t keys) {
      return Shapes{
          {batch, 3, queries, 16}, {batch, 3, keys, 16}, {batch, 3, keys, 24}, {queries, keys}};
    };
    EXPECT_TRUE(is_one_chain(compare_tiers({source, {}, {shapes(2, 50, 37)}, 1e-5})->plans()))
        << attention;
    const auto model = compare_tiers(
        {.source = source,
         .calls = {shapes(2, 40, 33), shapes(3, 21, 50), shapes(2, 2, 3), shapes(2, 130, 500)},
         .tolerance = 1e-5,
         // The positions of a causal mask.
         .most_interpreted = 2});
    EXPECT_TRUE(is_one_chain(model->plans())) << attention;
  }
}

TEST(Attention, IsAChainWhereTheInterpreterRunsItInStrips) {
  const auto model = compare_tiers(
      {.source = "def forward(q, k, mask):\n"
                 "  return torch.scaled_dot_product_attention(q, k, k, mask > 0.8, 0., True)",
       .calls = {{{1, 2, 1000, 8}, {1, 2, 2100, 8}, {1000, 2100}}},
       .tolerance = 1e-5,
       // The positions of the causal mask.
       .most_interpreted = 2});
  EXPECT_TRUE(is_one_chain(model->plans()));
}

TEST(Attention, IsRightWhereTheProductsDoNotRunInStep) {
  for (const char* product : {"(q @ k.t()).softmax(0) @ k", "(q @ k.t()).t() @ q",
                              "q.t() @ (q @ k.t())", "(q @ k.t())[3:] @ k"}) {
    compare_tiers(
        {fmt::format("def forward(q, k): return {}", product), {}, {{{70, 32}, {70, 32}}}, 1e-4});
  }
}

TEST(Attention, AGrowingCacheDoesNotRecompile) {
  std::vector<Shapes> calls;
  for (int64_t length = 5; length < 90; length += 7)
    calls.push_back({{1, 4, 1, 64}, {1, 4, length, 64}});
  const auto model = compare_tiers({R"(
def forward(q, cache):
  cache = torch.cat([cache, q], 2)
  return torch.scaled_dot_product_attention(q, cache, cache))",
                                    {},
                                    calls,
                                    1e-5});
  EXPECT_EQ(model->compilations(), 1);
}

}  // namespace
}  // namespace relight::weighted
