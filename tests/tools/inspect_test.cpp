#include <nlohmann/json.hpp>

#include "tests/tools/command_fixture.h"

namespace relight {
namespace {

using Json = nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Inspect : public CommandFixture {
 protected:
  Json report(const std::string& model) const {
    return Json::parse(relight({"inspect", model, "--json"}).out);
  }
};

TEST_F(Inspect, ShowsWhatAnArchiveHolds) {
  const Finished finished = relight({"inspect", fixture("archives/assorted.ptl")});
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(
      finished.out,
      AllOf(HasSubstr("for PyTorch Mobile, version"), HasSubstr("forward(gain: float = 4.) ->"),
            HasSubstr("  training: bool = True\n"), Not(HasSubstr("halve.training")),
            HasSubstr("Weights, 26 bytes:\n  weight: f32[2,2]\n  masks[\"all\"][0]: bool[2]\n"),
            HasSubstr("labels.txt: 8 bytes"), HasSubstr("No operator is missing")));
}

TEST_F(Inspect, ReportsInJson) {
  const Json found = report(fixture("archives/assorted.ff"));
  EXPECT_EQ(found["methods"][0]["arguments"],
            Json::parse(R"([{"name": "gain", "type": "float", "default": "4."}])"));
  EXPECT_EQ(found["weights"][0],
            Json::parse(R"({"name": "weight", "dtype": "float32", "sizes": [2, 2]})"));
  EXPECT_EQ(found["extra_files"], Json::parse(R"([{"name": "labels.txt", "bytes": 8}])"));
  EXPECT_EQ(found["missing"], Json::array());
  EXPECT_EQ(report(fixture("models/frozen/model.pt"))["weights"][0]["name"], "CONSTANTS.c0");
}

TEST_F(Inspect, PrintsAnExtraFile) {
  const std::string model = fixture("archives/assorted.ptl");
  EXPECT_EQ(relight({"inspect", model, "--extra", "labels.txt"}).out, "cat\ndog\n");
  EXPECT_THAT(refusal({"inspect", model, "--extra", "other"}), HasSubstr("no extra file 'other'"));
}

TEST_F(Inspect, FindsTheOperatorsThatHideBehindTheFirstMissingOne) {
  const std::string model = folder().write("m.py", R"(def forward(x):
  y = ops.mine.first(x).second()
  with torch.no_grad():
    return ops.mine.first(y.float().relu()), torch.jit.annotate(int, len(y))
def overload(x):
  return torch.relu(x, "twice")
def broken(x):
  return z
)");
  const Json found = report(model);
  const Json expected = {
      {{"name", "aten::relu"}, {"arguments", "(Tensor, str)"}, {"positions", {model + ":6:10"}}},
      {{"name", "aten::second"}, {"arguments", nullptr}, {"positions", {model + ":2:7"}}},
      {{"name", "mine::first"},
       {"arguments", nullptr},
       {"positions", {model + ":2:7", model + ":4:12"}}}};
  EXPECT_EQ(found["missing"], expected);
  EXPECT_THAT(found["methods"][2]["error"].get<std::string>(), HasSubstr("'z' is not defined"));
}

TEST_F(Inspect, NamesTheMissingOperatorsOfAnArchiveThatDoesNotLoad) {
  const std::string model =
      folder().write("m.pt", zipped({{"code/__torch__.py", R"(class M(Module):
  def __setstate__(self, state: int) -> None:
    ops.mine.unpack(state)
  def forward(self, x: Tensor) -> Tensor:
    return ops.mine.apply(x)
)"},
                                     {"data.pkl", "c__torch__\nM\n)\x81K\1b."},
                                     {"constants.pkl", ")."},
                                     {"version", "3"}}));
  EXPECT_THAT(refusal({"inspect", model}), HasSubstr("lacks: mine::apply, mine::unpack"));
}

TEST_F(Inspect, ListsTheRegistryWithoutItsInternalOperators) {
  EXPECT_THAT(relight({"operators"}).out, AllOf(HasSubstr("\naten::relu(Tensor self) -> Tensor\n"),
                                                Not(HasSubstr("relight::"))));
  const Json relu = {{"name", "aten::relu"},
                     {"overload", ""},
                     {"schema", "aten::relu(Tensor self) -> Tensor"},
                     {"form", "pointwise"}};
  const Json all = Json::parse(relight({"operators", "--json"}).out);
  EXPECT_EQ(std::count(all.begin(), all.end(), relu), 1);
}

}  // namespace
}  // namespace relight
