// Where the command keeps its kernels.

#include "tests/tools/command_fixture.h"

namespace relight {
namespace {

class CommandCache : public CommandFixture {
 protected:
  /// Compiles one kernel with only these variables set, and returns the folder that then has it.
  std::string folder_used(Words variables, const Words& options = {}) const {
    const std::string model = folder().write("model.py", "def forward(x): return x * 0 + 3");
    Words words = {"/usr/bin/env", "-i"};
    for (std::string& variable : variables) words.push_back(std::move(variable));
    words.insert(words.end(),
                 {RELIGHT_COMMAND, "run", model, "f32[1]", "--jit", "blocking", "--repeat", "3"});
    words.insert(words.end(), options.begin(), options.end());
    const Finished finished = execute(words);
    EXPECT_EQ(finished.out, "f32[1] [3]\nf32[1] [3]\nf32[1] [3]\n");
    EXPECT_EQ(finished.err, "");

    const std::vector entries = files_under(at(""));
    std::filesystem::remove_all(at(""));
    if (entries.empty()) return "none";
    return entries.front().parent_path().parent_path().parent_path().lexically_relative(at(""));
  }

  std::string at(const std::string& name) const { return folder().path("caches/" + name); }
};

TEST_F(CommandCache, TakesTheMostSpecificFolder) {
  Words variables;
  EXPECT_EQ(folder_used(variables), "none");
  variables.push_back("HOME=" + at("home"));
  EXPECT_EQ(folder_used(variables), "home/.cache/relight");
  variables.push_back("XDG_CACHE_HOME=" + at("xdg"));
  EXPECT_EQ(folder_used(variables), "xdg/relight");
  variables.push_back("RELIGHT_CACHE_DIR=" + at("own"));
  EXPECT_EQ(folder_used(variables), "own");
  EXPECT_EQ(folder_used(variables, {"--cache-dir", at("given"), "--cache-size", "1"}), "given");
}

TEST_F(CommandCache, CanBeSwitchedOff) {
  EXPECT_EQ(folder_used({"HOME=" + at("home"), "RELIGHT_CACHE_DIR=off"}), "none");
  EXPECT_EQ(folder_used({"RELIGHT_CACHE_DIR=" + at("own")}, {"--no-cache"}), "none");
}

TEST_F(CommandCache, RunsQuietlyWithAFolderThatCannotBeMade) {
  EXPECT_EQ(folder_used({"RELIGHT_CACHE_DIR=" + folder().path("model.py/cache")}), "none");
}

}  // namespace
}  // namespace relight
