// Arguments as people type them, and results as they read them.

#include <cmath>
#include <numeric>
#include <span>

#include "compiler/frontend/archive/saved_value.h"
#include "runtime/containers.h"
#include "tests/tools/command_fixture.h"

namespace relight {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

class TypedArguments : public CommandFixture {
 protected:
  std::string identity() const {
    return folder().write("identity.py", "def forward(x: Any) -> Any:\n    return x\n");
  }

  std::string echo(Words words) const {
    words.insert(words.begin(), {"run", identity()});
    const Finished finished = relight(words);
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished.out;
  }

  Tensor saved(const std::string& word) const {
    echo({word, "--out", folder().path("out.pt")});
    return load_value(folder().path("out.pt")).as_list().items.at(0).as_tensor();
  }

  std::string refused(const std::string& word) const { return refusal({"run", identity(), word}); }
};

TEST_F(TypedArguments, PrintAsTheyAreTyped) {
  for (const char* word : {"3", "-3", "0.1", "-2.0", "-inf", "True", "None", "[1, 2]", "[]", "(1,)",
                           R"("a, b [c]")", R"({"k": [(1, "x.npy"), None]})"}) {
    EXPECT_EQ(echo({word}), word + std::string("\n"));
  }
}

TEST_F(TypedArguments, NeedNoQuotesAroundAWord) {
  EXPECT_EQ(echo({"größe, 2", "then", "", "then", "run", "then", "'then'"}),
            "\"größe, 2\"\n\"\"\n\"run\"\n\"then\"\n");
}

TEST_F(TypedArguments, MakeRandomTensorsOfEveryDtype) {
  for (std::string name : {"bool", "u8", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"}) {
    EXPECT_THAT(echo({name + "[1, 2]"}), StartsWith(name + "[1,2] [["));
  }
  EXPECT_EQ(echo({"(f32[0], [i64[2,0]])"}), "(f32[0], [i64[2,0]])\n");
}

TEST_F(TypedArguments, DrawFloatsFromTheStandardNormalAndIntegersFromTheDigits) {
  const Tensor floats = saved("f64[10000]");
  const std::span draws(floats.data<double>(), 10000);
  EXPECT_NEAR(std::accumulate(draws.begin(), draws.end(), 0.0) / 1e4, 0, 0.05);
  EXPECT_NEAR(std::inner_product(draws.begin(), draws.end(), draws.begin(), 0.0) / 1e4, 1, 0.05);
  const Tensor integers = saved("i64[1000]");
  const auto [least, most] = std::ranges::minmax(std::span(integers.data<int64_t>(), 1000));
  EXPECT_EQ(std::pair(least, most), std::pair(int64_t{0}, int64_t{9}));
}

TEST_F(TypedArguments, FollowTheSeed) {
  EXPECT_EQ(echo({"f32[4]", "--seed", "1"}), echo({"f32[4]", "--seed", "1"}));
  EXPECT_NE(echo({"f32[4]", "--seed", "1"}), echo({"f32[4]", "--seed", "2"}));
}

TEST_F(TypedArguments, ComeFromFiles) {
  EXPECT_EQ(echo({fixture("values/rows.npy")}),
            "f32[2,3] [[0, 1, 2],\n"
            "          [3, 4, 5]]\n");
  EXPECT_EQ(echo({fixture("values/columns.npy")}),
            "i16[2,3] [[0, 1, 2],\n"
            "          [3, 4, 5]]\n");
  EXPECT_THAT(saved(fixture("values/columns.npy")).strides(), ElementsAre(1, 2));
  EXPECT_THAT(saved(fixture("values/grid.pt")).sizes(), ElementsAre(3, 4));
  const std::string flag = folder().write("flag.npy", read_file(fixture("values/flag.npy")));
  EXPECT_EQ(echo({"[" + flag + ", 1]"}), "[bool[] True, 1]\n");
}

TEST_F(TypedArguments, AreRefusedWithTheCause) {
  EXPECT_THAT(refused("float32[2]"), HasSubstr("one of the dtypes bool u8"));
  EXPECT_THAT(refused("f32[2"), HasSubstr("expected ','"));
  EXPECT_THAT(refused("f32[-1]"), HasSubstr("negative"));
  EXPECT_THAT(refused("1,5"), HasSubstr("expected the end"));
  EXPECT_THAT(refused("99999999999999999999"), HasSubstr("64 bits"));
  EXPECT_THAT(refused(std::string(10'000, '[')), HasSubstr("nested too deeply"));
  EXPECT_THAT(refused("absent.npy"), HasSubstr("absent.npy: No such file"));
  EXPECT_THAT(refused(fixture("values/words.npy")), HasSubstr("no dtype for NumPy's '<U1'"));
  EXPECT_THAT(refused(folder().write("text.npy", "1 2 3")), HasSubstr("not a file that numpy"));
}

TEST_F(TypedArguments, AreRefusedFromAnArrayThatIsCutShort) {
  const std::string whole = read_file(fixture("values/rows.npy"));
  for (size_t size : {size_t{7}, size_t{40}, whole.size() - 1}) {
    EXPECT_THAT(refused(folder().write("cut.npy", whole.substr(0, size))), HasSubstr("cut short"));
  }
}

using Results = CommandFixture;

TEST_F(Results, ShowOnlyTheEndsOfLongDimensions) {
  EXPECT_EQ(run_source("def forward():\n    return torch.arange(200).view(2, 100) / 3, 7\n").out,
            "(f32[2,100] [[0, 0.333333, 0.666667, ..., 32.3333, 32.6667, 33],\n"
            "             [33.3333, 33.6667, 34, ..., 65.6667, 66, 66.3333]],\n"
            " 7)\n");
}

}  // namespace
}  // namespace relight
