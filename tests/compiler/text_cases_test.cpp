// Text in, text out. Each file in cases/ is a row of
//
//     == name_of_the_case
//     run: passes or rules, `tidy`, `instrument`, `continuation=N`
//     <IR text, or TorchScript source>
//     --
//     <the graph afterwards, or `unchanged`>
//
// With RELIGHT_UPDATE_EXPECTATIONS set, a case that differs is rewritten, unless it says
// `unchanged`.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <gtest/gtest.h>

#include "compiler/deopt/baseline.h"
#include "compiler/deopt/continuation.h"
#include "compiler/frontend/program.h"
#include "compiler/ir/text.h"
#include "compiler/pipeline.h"

namespace relight {
namespace {

struct TextCase {
  std::filesystem::path file;
  std::string name;
  std::string steps;
  std::string input;
  std::string expected;
};

void PrintTo(const TextCase& text_case, std::ostream* stream) {
  *stream << text_case.file.filename();
}

std::vector<TextCase> read_cases(const std::filesystem::path& file) {
  std::vector<TextCase> cases;
  std::ifstream stream(file);
  std::string* section = nullptr;
  for (std::string line; std::getline(stream, line);) {
    if (line.starts_with("== ")) {
      section = &cases.emplace_back(TextCase{file, line.substr(3)}).input;
    } else if (line.starts_with("run: ")) {
      cases.back().steps = line.substr(5);
    } else if (line == "--") {
      section = &cases.back().expected;
    } else if (section != nullptr && !line.empty()) {
      *section += line + "\n";
    }
  }
  return cases;
}

std::vector<TextCase> all_cases() {
  std::vector<TextCase> cases;
  for (const auto& entry :
       std::filesystem::directory_iterator(RELIGHT_SOURCE_DIR "/tests/compiler/cases")) {
    std::ranges::move(read_cases(entry.path()), std::back_inserter(cases));
  }
  return cases;
}

void update_expectation(const TextCase& changed, const std::string& printed) {
  std::string text;
  for (const TextCase& each : read_cases(changed.file)) {
    text += (text.empty() ? "== " : "\n== ") + each.name + "\nrun: " + each.steps + "\n" +
            each.input + "--\n" + (each.name == changed.name ? printed : each.expected);
  }
  std::ofstream(changed.file) << text;
}

std::unique_ptr<Graph> parse(const std::string& text) {
  if (text.find("def forward") != std::string::npos) {
    return parse_program({"case", text})->compile("forward").graph;
  }
  return parse_graph(std::make_shared<Source>(Source{"case", text}));
}

std::string transform(const TextCase& text_case) {
  std::unique_ptr<Graph> graph = parse(text_case.input);
  std::vector<std::string> passes;
  std::istringstream steps(text_case.steps);
  for (std::string step; steps >> step;) {
    if (step == "tidy") {
      tidy_baseline(*graph);
    } else if (step == "instrument") {
      instrument_baseline(*graph);
    } else if (step.starts_with("continuation=")) {
      graph =
          build_continuation(resume_points(*graph).at(std::stoi(step.substr(step.find('=') + 1))));
    } else {
      passes.push_back(step);
    }
  }
  if (!passes.empty()) run_passes(*graph, passes, {.verify = true});
  return print_graph(*graph);
}

class TextCases : public testing::TestWithParam<TextCase> {};

TEST_P(TextCases, GiveTheExpectedGraph) {
  const TextCase& text_case = GetParam();
  const std::string printed = transform(text_case);
  const std::string original = print_graph(*parse(text_case.input));
  if (text_case.expected == "unchanged\n") {
    EXPECT_EQ(printed, original);
    return;
  }
  EXPECT_NE(printed, original);
  EXPECT_EQ(print_graph(*parse(printed)), printed);
  if (printed != text_case.expected && std::getenv("RELIGHT_UPDATE_EXPECTATIONS") != nullptr) {
    update_expectation(text_case, printed);
  } else {
    EXPECT_EQ(printed, text_case.expected);
  }
}

INSTANTIATE_TEST_SUITE_P(Passes, TextCases, testing::ValuesIn(all_cases()),
                         [](const auto& instance) {
                           return instance.param.file.stem().string() + "_" + instance.param.name;
                         });

}  // namespace
}  // namespace relight
