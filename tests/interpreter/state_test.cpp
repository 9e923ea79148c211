// Which attributes a clone copies. All others stay constants of the code that the clones share.

#include <gmock/gmock.h>

#include "interpreter/module/attributes.h"
#include "interpreter/module/module.h"
#include "tests/support/files.h"

namespace relight {
namespace {

std::vector<std::string> state_of(const std::string& name) {
  const Module module(std::filesystem::path(fixture(name)), {});
  std::vector<std::string> names;
  for (const auto& [attribute, value] : module.clone()->attributes().own()) {
    names.push_back(attribute);
  }
  return names;
}

TEST(State, IsWhatAnyMethodMayWriteUnderAnyName) {
  EXPECT_THAT(state_of("archives/keeper.pt"),
              testing::UnorderedElementsAre("rows", "first_row", "spare", "current", "history",
                                            "latest", "tally.count"));
}

TEST(State, IsNoneOfTheWeightsOfAModelInEvalMode) {
  for (const std::string name : {"conv_net", "lstm", "loops_and_lists", "quantized", "frozen"}) {
    EXPECT_THAT(state_of("models/" + name + "/model.pt"), testing::IsEmpty()) << name;
  }
}

}  // namespace
}  // namespace relight
