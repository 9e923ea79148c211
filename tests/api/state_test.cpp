// Attributes and clones.

#include <array>

#include "tests/api/support.h"

namespace relight {
namespace {

using testing::ElementsAre;

Module load_keeper() { return Module::load(fixture("archives/keeper.pt"), blocking); }

TEST(Attributes, ThatAreSetReachCompiledCodeButNoEarlierClone) {
  Module module = load_model("gated_mlp");
  const Tensor x = wave({2, 6});
  module.warm_up("forward", {x});
  const Value before = module(x);
  Module earlier = module.clone();

  const Tensor zeros = Tensor::empty(DType::float32, {3, 16});
  std::fill_n(zeros.data<float>(), zeros.numel(), 0);
  module.set("down.weight", zeros);
  module.set("down.bias", tensor_of({1, 2, 3}));
  zeros.data<float>()[0] = 100;
  Module later = module.clone();
  for (int call = 0; call < 8; ++call) {
    EXPECT_THAT(numbers_of(module(x)), ElementsAre(1, 2, 3, 1, 2, 3));
    EXPECT_THAT(numbers_of(later(x)), ElementsAre(1, 2, 3, 1, 2, 3));
    EXPECT_THAT(numbers_of(earlier(x)), near(before));
  }
}

TEST(Attributes, ThatStayPutAreFoldedAgainForTheirModuleAlone) {
  Module module = load_model("gated_mlp");
  const Tensor x = wave({2, 6});
  Module other = module.clone();
  Module reference = load_model("gated_mlp", interpreting);
  const Value before = reference(x);
  const auto last_version = [&] {
    const Value versions = module.statistics()["versions"];
    return versions[versions.size() - 1];
  };
  for (int round = 1; round <= 3; ++round) {
    for (Module* each : {&module, &reference}) each->set("up.weight", wave({16, 6}, round));
    if (round > 1)
      EXPECT_THAT(last_version()["why_freed"].as_string(), testing::HasSubstr("was set"));
    const int64_t interpreted = count_of(module, "interpreted_calls");
    for (int call = 0; call < 300; ++call) {
      ASSERT_THAT(numbers_of(module(x)), near(reference(x)));
      if (call % 10 == 0) ASSERT_THAT(numbers_of(other(x)), near(before));
    }
    EXPECT_THAT(last_version()["class"].as_string(), testing::HasSubstr("as they were set"));
    EXPECT_GT(last_version()["calls"].as_int(), 100);
    EXPECT_TRUE(round == 1 || count_of(module, "interpreted_calls") == interpreted);
  }
  EXPECT_EQ(count_of(module, "bailouts"), 0);
}

TEST(Attributes, ThatStayPutAreFoldedWhileAnotherKeepsChanging) {
  Module module = load_model("gated_mlp");
  Module reference = load_model("gated_mlp", interpreting);
  const Tensor x = wave({2, 6});
  for (Module* each : {&module, &reference}) each->set("up.weight", wave({16, 6}));
  for (int call = 0; call < 100; ++call) {
    for (Module* each : {&module, &reference}) each->set("down.bias", wave({3}, call));
    ASSERT_THAT(numbers_of(module(x)), near(reference(x)));
  }
  const Value versions = module.statistics()["versions"];
  ASSERT_EQ(versions.size(), 2);
  EXPECT_GT(versions[1]["calls"].as_int(), 50);
}

TEST(Attributes, ThatAreSetBeforeEachCallCostOneCompilation) {
  Module module = load_model("gated_mlp");
  const Tensor x = wave({2, 6});
  for (int call = 0; call < 200; ++call) {
    if (call >= 5) module.set("down.bias", wave({3}, call));
    module(x);
  }
  EXPECT_EQ(count_of(module, "compilations"), 2);
  EXPECT_EQ(count_of(module, "interpreted_calls"), 2);
}

TEST(Attributes, OfARecurrentLayerReachItsFlatWeights) {
  Module module = load_model("lstm");
  const Tensor x = wave({1, 4, 3});
  const Value original = module.get("lstm.weight_ih_l0");
  const std::vector<float> before = numbers_of(module(x)[0]);
  module.set("lstm.weight_ih_l0", wave({20, 3}));
  EXPECT_NE(numbers_of(module(x)[0]), before);
  module.set("lstm.weight_ih_l0", original);
  EXPECT_EQ(numbers_of(module(x)[0]), before);
}

TEST(Attributes, AreRefusedUnlessTheyFit) {
  Module module = load_model("gated_mlp");
  EXPECT_THAT([&] { module.get("up.absent"); }, fails_with("no attribute 'up.absent'"));
  EXPECT_THAT([&] { module.get("up.weight.more"); }, fails_with("no attribute"));
  EXPECT_THAT([&] { module.set("up.weight", 1); }, fails_with("has the type Tensor"));
  EXPECT_THAT([&] { module.set("up", module.get("up")); }, fails_with("an object cannot be set"));
  EXPECT_THAT([&] { module.set("training", true); }, fails_with("before saving"));
  EXPECT_THAT([] { load_source("def f(): pass").get("x"); }, fails_with("no attribute"));
}

TEST(Weights, KeepTheirSizesAndTheirDtype) {
  Module module = load_model("gated_mlp");
  EXPECT_THAT([&] { module.set("down.bias", tensor_of({1})); },
              fails_with("'down.bias' is float32[3], but was given float32[1]"));
  std::array<double, 3> wide = {1, 2, 3};
  module.set("down.bias", Tensor::wrap(wide.data(), {3}));
  EXPECT_THAT(numbers_of(module.get("down.bias")), ElementsAre(1, 2, 3));

  Module stream = load_model("stream");
  stream.set("tail", wave({3, 2}));
  EXPECT_EQ(stream.get("tail").as_tensor().numel(), 6);
}

TEST(Weights, OfAnExportedProgramHaveTheNamesOfItsStateDict) {
  Module module = Module::load(fixture("exported/layers/model.pt2"), blocking);
  module.set("up.bias", tensor_of({1, 2, 3, 4}));
  EXPECT_THAT(numbers_of(module.attributes()["up.bias"]), ElementsAre(1, 2, 3, 4));
}

TEST(Weights, AreReadOnlyHoweverTheHostGetsThem) {
  Module module = load_keeper();
  for (const Value& weight : {module.get("weight"), module.call("weights")}) {
    EXPECT_THAT([&] { weight.as_tensor().data<float>(); }, fails_with("read-only"));
    EXPECT_THAT([&] { module.call_into("weights", {}, {weight}); }, fails_with("read-only"));
  }
}

TEST(State, IsSavedWithWhatWasSetAndWithItsViews) {
  Module module = load_keeper();
  module.set("weight", tensor_of({10, 20}));
  module(tensor_of({1, 1}));
  Module restored = load_keeper();
  restored.load_state(module.save_state());
  EXPECT_THAT(numbers_of(restored(tensor_of({1, 1}))), ElementsAre(20, 40));
  EXPECT_EQ(restored.get("tally.count").as_int(), 2);
}

// Release 0.1.0 wrote these two files, and nothing rewrites them.
TEST(State, OfTheFirstReleaseStillLoads) {
  Module keeper = load_keeper();
  keeper.load_state(contents_of("released/keeper_state.pt"));
  EXPECT_THAT(numbers_of(keeper(tensor_of({1, 1}))), ElementsAre(22, 42));
  EXPECT_EQ(keeper.get("tally.count").as_int(), 2);

  Module lstm = load_model("lstm");
  Module reference = load_model("lstm");
  lstm.load_state(contents_of("released/lstm_state.pt"));
  reference.set("lstm.weight_ih_l0", wave({20, 3}));
  for (Module* each : {&lstm, &reference}) each->set("lstm.weight_hh_l0", wave({20, 5}));
  EXPECT_THAT(numbers_of(lstm(wave({1, 4, 3}))[0]), near(reference(wave({1, 4, 3}))[0]));
}

// That release kept a quantized layer as the pair of its float weight and its bias.
TEST(State, OfTheFirstReleaseMayHaveAQuantizedLayer) {
  Module module = load_model("quantized");
  module.load_state(contents_of("released/quantized_state.pt"));
  EXPECT_THAT(numbers_of(module(wave({1, 6}))), ElementsAre(1, 2, 3));
}

TEST(State, IsLoadedWholeOrNotAtAll) {
  Module module = load_keeper();
  const auto load = [&](const std::string& name) {
    return [&module, name] { module.load_state(contents_of(name)); };
  };
  EXPECT_THAT(load("values/state_dict.pt"), fails_with("'weight' is float32[2]"));
  EXPECT_THAT(load("archives/keeper.pt"), fails_with("not a file that torch.save wrote"));
  EXPECT_THAT(numbers_of(module.get("weight")), ElementsAre(1, 2));
}

TEST(State, ThatIsRefusedOutdatesNoCode) {
  Module module = load_keeper();
  module.warm_up("forward", {wave({2})});
  module.allow_compilation(false);
  EXPECT_THROW(module.load_state(contents_of("values/state_dict.pt")), Error);
  module(wave({2}));
  EXPECT_EQ(count_of(module, "bailouts"), 0);
}

TEST(State, IsNotSavedIfItCouldNotBeLoaded) {
  Module module = Module::load(fixture("archives/lazy.pt"), blocking);
  module.load_state(module.save_state());
  module(wave({2}));
  EXPECT_THAT([&] { module.save_state(); }, fails_with("'memory' has become an object"));
}

TEST(Clones, ShareWeightsAndCodeButNoState) {
  Module original = load_keeper();
  const Tensor x = tensor_of({1, 1});
  original(x);
  original.warm_up("forward", {x});
  const int64_t compilations = count_of(original, "compilations");

  Module clone = original.clone();
  clone.call("use_spare");
  EXPECT_THAT(numbers_of(clone(x)), ElementsAre(3, 5));
  Module grandchild = clone.clone();
  EXPECT_THAT(numbers_of(clone(x)), ElementsAre(5, 8));
  EXPECT_THAT(numbers_of(grandchild(x)), ElementsAre(5, 8));
  EXPECT_THAT(numbers_of(original(x)), ElementsAre(2, 4));
  EXPECT_EQ(original.get("history").size(), 2U);
  EXPECT_EQ(clone.get("tally.count").as_int(), 3);

  EXPECT_EQ(clone.get("weight").as_tensor().data<const float>(),
            original.get("weight").as_tensor().data<const float>());
  EXPECT_EQ(count_of(clone, "interpreted_calls"), 1);
  EXPECT_EQ(count_of(grandchild, "interpreted_calls") + count_of(grandchild, "bailouts"), 0);
  EXPECT_EQ(count_of(original, "compilations"), compilations);
}

TEST(Clones, OfACompiledModuleGoOnAsItWould) {
  Module original = load_model("stream");
  Module reference = load_model("stream", interpreting);
  for (int call = 0; call < 8; ++call) {
    original(wave({1, 8}, call));
    reference(wave({1, 8}, call));
  }
  Module clone = original.clone();
  for (int call = 0; call < 8; ++call) {
    original(wave({1, 8}, 50));
    const Value found = clone(wave({1, 8}, call));
    const Value expected = reference(wave({1, 8}, call));
    EXPECT_THAT(numbers_of(found[0]), near(expected[0]));
    EXPECT_THAT(numbers_of(found[1]), near(expected[1]));
    EXPECT_EQ(found[2].as_int(), expected[2].as_int());
  }
}

TEST(Clones, OutliveTheirOriginal) {
  Module clone = load_keeper().clone();
  clone.set("gain", 3);
  EXPECT_THAT(numbers_of(clone(tensor_of({1, 1}))), ElementsAre(3, 6));
}

}  // namespace
}  // namespace relight
