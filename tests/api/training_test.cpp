// Eval mode, and seeding. The expected numbers are PyTorch's.

#include <array>
#include <thread>

#include "tests/api/support.h"

namespace relight {
namespace {

using testing::ElementsAre;

Module load_in_training() { return Module::load(fixture("archives/in_training.pt"), blocking); }

Tensor batch() {
  std::array<float, 4> numbers = {1, 2, 3, 6};
  return Tensor::wrap(numbers.data(), {2, 2}).copy_to_cpu();
}

TEST(Eval, ReachesEverySubmoduleButNoOtherObject) {
  Module module = load_in_training();
  module.eval();
  EXPECT_THAT(numbers_of(module(batch())), near(batch()));
  EXPECT_FALSE(module.get("layers.1.training").as_bool());
  EXPECT_TRUE(module.get("schedule.training").as_bool());
  EXPECT_THAT([&] { module.set("layers.1.training", true); }, fails_with("before saving"));
}

TEST(Eval, LastsInLaterClonesAndSavedStateWithWhatTrainingLeft) {
  Module module = load_in_training();
  Module earlier = module.clone();
  module(batch());
  earlier.warm_up("forward", {batch()});
  module.eval();
  Module later = module.clone();
  Module restored = load_in_training();
  restored.load_state(later.save_state());

  const Tensor expected = tensor_of({0, 0, 1.460593F, 1.811643F});
  for (int call = 0; call < 200; ++call) {
    earlier(batch());
    for (Module* each : {&module, &later, &restored})
      ASSERT_THAT(numbers_of((*each)(batch())), near(expected));
  }
  EXPECT_THAT(numbers_of(earlier.get("layers.0.running_mean")), near(tensor_of({2, 4})));
}

TEST(Eval, TurnsRunningStatisticsIntoWeightsThatClonesShare) {
  Module module = load_in_training();
  module.eval();
  const auto address = [](const Module& holder) {
    return holder.get("layers.0.running_mean").as_tensor().data<const float>();
  };
  const Module clone = module.clone();
  EXPECT_EQ(address(clone), address(module));
}

TEST(Eval, CanBeSetForOneSubmodule) {
  Module module = load_in_training();
  module.set("layers.1.training", false);
  EXPECT_THAT(numbers_of(module(batch())), testing::Each(testing::Ne(0)));
  EXPECT_THAT(numbers_of(module.get("layers.0.running_mean")), ElementsAre(1, 2));
}

TEST(Eval, OutdatesNoCodeOfAModelInEvalMode) {
  Module module = load_model("gated_mlp");
  module.warm_up("forward", {wave({2, 6})});
  module.allow_compilation(false);
  module.eval();
  module(wave({2, 6}));
  EXPECT_EQ(count_of(module, "bailouts") + count_of(module, "interpreted_calls"), 0);
  EXPECT_NO_THROW(load_source("def f(): pass").eval());
}

TEST(Seed, GivesPyTorchsNumbersWhateverRehearsalsAndOtherThreadsDraw) {
  Module module = load_source("def forward(): return torch.rand([2])");
  manual_seed(7);
  module.warm_up("forward");
  std::thread([&] { module(); }).join();
  EXPECT_THAT(numbers_of(module()), ElementsAre(0.5349225401878357F, 0.19880318641662598F));
}

}  // namespace
}  // namespace relight
