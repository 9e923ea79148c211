// Weights that have several names. The expected numbers are PyTorch's, after `copy_`.

#include <array>
#include <atomic>
#include <thread>

#include "tests/api/support.h"

namespace relight {
namespace {

using testing::ElementsAre;

Module load_tied() { return Module::load(fixture("archives/tied.pt"), blocking); }

Tensor grid_of(std::array<float, 4> numbers) {
  return Tensor::wrap(numbers.data(), {2, 2}).copy_to_cpu();
}

/// Has a row for each name. The second is state, which this sets back.
std::vector<float> answer_of(Module& module) {
  const std::vector<float> numbers = numbers_of(module(tensor_of({1, 0})));
  module(tensor_of({-1, 0}));
  return numbers;
}

const auto as_saved = ElementsAre(1, 3, 6, 6, 3, 4, 5, 6, 1, 2, 2, 4, 2, 4, 1, 1);
const auto with_tenfold_grid =
    ElementsAre(10, 30, 6, 6, 30, 40, 5, 6, 10, 20, 20, 40, 20, 40, 10, 10);

TEST(TiedWeights, FollowInEveryTierButInNoEarlierClone) {
  Module module = load_tied();
  module.warm_up("forward", {tensor_of({1, 0})});
  Module earlier = module.clone();
  module.set("head.weight", grid_of({10, 20, 30, 40}));
  Module later = module.clone();
  EXPECT_THAT(numbers_of(module.get("grid")), ElementsAre(10, 20, 30, 40));
  // Enough calls for the new values to be folded.
  for (int round = 0; round < 150; ++round) {
    ASSERT_THAT(answer_of(module), with_tenfold_grid);
    ASSERT_THAT(answer_of(later), with_tenfold_grid);
    if (round % 10 == 0) ASSERT_THAT(answer_of(earlier), as_saved);
  }
  module.set("grid", grid_of({1, 2, 3, 4}));
  EXPECT_THAT(answer_of(module), as_saved);
  EXPECT_THAT(answer_of(later), with_tenfold_grid);
}

TEST(TiedWeights, FollowAViewInItsPartAlone) {
  Module module = load_tied();
  module.set("column", tensor_of({20, 40}));
  EXPECT_THAT(answer_of(module), ElementsAre(1, 3, 6, 6, 3, 40, 5, 6, 1, 20, 20, 40, 20, 40, 1, 1));
}

TEST(TiedWeights, ReachStateThatIsStillTheWeightButNotTheReverse) {
  Module module = load_tied();
  Module other = module.clone();
  module.set("start", tensor_of({50, 60}));
  EXPECT_THAT(answer_of(module), ElementsAre(1, 3, 51, 60, 3, 4, 50, 60, 1, 2, 2, 4, 2, 4, 1, 1));
  module.set("start", tensor_of({5, 6}));
  EXPECT_THAT(numbers_of(module.get("position")), ElementsAre(50, 60));

  other.set("position", tensor_of({0, 0}));
  EXPECT_THAT(numbers_of(other.get("start")), ElementsAre(5, 6));
}

TEST(TiedWeights, AreStillTiedAfterTheirStateIsLoaded) {
  Module module = load_tied();
  module.set("grid", grid_of({10, 20, 30, 40}));
  Module restored = load_tied();
  restored.load_state(module.save_state());
  EXPECT_THAT(answer_of(restored), with_tenfold_grid);
  restored.set("grid", grid_of({1, 2, 3, 4}));
  restored.set("start", tensor_of({50, 60}));
  EXPECT_THAT(answer_of(restored), ElementsAre(1, 3, 6, 6, 3, 4, 50, 60, 1, 2, 2, 4, 2, 4, 1, 1));
}

TEST(TiedWeights, StayAsTheyAreWhenTheirListIsReplaced) {
  Module module = load_tied();
  module.set("listed", Value::list({tensor_of({7, 8}), tensor_of({9, 0})}));
  EXPECT_THAT(answer_of(module), ElementsAre(1, 3, 6, 6, 7, 8, 9, 0, 1, 2, 2, 4, 2, 4, 1, 1));
}

TEST(TiedWeights, RefuseWhatAnExpandedViewCannotHold) {
  Module module = load_tied();
  EXPECT_THAT([&] { module.set("repeated", tensor_of({7, 8})); }, fails_with("share their memory"));
  EXPECT_THAT(answer_of(module), as_saved);
}

TEST(TiedWeights, ThatAreStateKeepTheirViews) {
  Module module = Module::load(fixture("archives/keeper.pt"), blocking);
  module.set("rows", grid_of({10, 20, 30, 40}));
  EXPECT_THAT(numbers_of(module(tensor_of({1, 1}))), ElementsAre(11, 22));
  module.set("first_row", tensor_of({0, 0}));
  EXPECT_THAT(numbers_of(module(tensor_of({1, 1}))), ElementsAre(1, 2));
  EXPECT_THAT(numbers_of(module.get("rows")), ElementsAre(1, 2, 30, 40));
}

TEST(TiedWeights, AreNeverSeenHalfSet) {
  Module module = load_tied();
  std::atomic<bool> is_done = false;
  std::thread setter([&] {
    for (int round = 0; round < 50; ++round) {
      module.set("grid", round % 2 == 0 ? grid_of({10, 20, 30, 40}) : grid_of({1, 2, 3, 4}));
    }
    is_done = true;
  });
  do {
    EXPECT_THAT(answer_of(module), testing::AnyOf(as_saved, with_tenfold_grid));
  } while (!is_done);
  setter.join();
}

}  // namespace
}  // namespace relight
