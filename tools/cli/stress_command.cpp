#include "tools/cli/stress_command.h"

#include <algorithm>
#include <chrono>
#include <cstdio>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compiler/frontend/archive/saved_value.h"
#include "compiler/pipeline.h"
#include "interpreter/tiering/function.h"
#include "runtime/support/error.h"
#include "tools/cli/output_file.h"
#include "tools/cli/repetition.h"
#include "tools/cli/stress/crash_note.h"
#include "tools/cli/stress/fuzz.h"
#include "tools/cli/wording.h"

namespace relight {
namespace {

using namespace stress;
using Clock = Event::Clock;
using Words = std::vector<std::string>;

/// Finding the passes to blame repeats a stage some thirty times.
constexpr std::chrono::seconds longest_stage_to_bisect(2);

std::string for_shell(const Words& words) {
  std::string line;
  for (const std::string& word : words) {
    const auto is_plain = [](char letter) {
      return std::isalnum(letter) != 0 ||
             std::string_view("_-+./=,:").find(letter) != std::string_view::npos;
    };
    if (!line.empty()) line += ' ';
    if (!word.empty() && std::ranges::all_of(word, is_plain)) {
      line += word;
      continue;
    }
    line += '\'';
    for (const char letter : word) line += letter == '\'' ? R"('\'')" : std::string{letter};
    line += '\'';
  }
  return line;
}

std::string crash_text(const Words& command) {
  return fmt::format("\nrelight: crashed. To reproduce:\n  {}\n", for_shell(command));
}

/// The passes and rules without any one of which the stage finds no difference.
Words passes_to_blame(const Stage& stage, Subject subject) {
  Words names = pipeline_passes(subject.engine.device);
  std::ranges::move(rule_names(), std::back_inserter(names));
  Progress progress;
  subject.engine.disabled_passes.emplace_back();
  std::erase_if(names, [&](const std::string& name) {
    progress.show([&] { return "trying without " + name; });
    subject.engine.disabled_passes.back() = name;
    try {
      return run_stage(stage, subject).difference.has_value();
    } catch (const Error&) {
      return true;  // It cannot be left out.
    }
  });
  return names;
}

void print_blame(const Stage& stage, const Subject& subject) {
  std::fflush(stdout);
  const Words names = passes_to_blame(stage, subject);
  if (names.empty()) return;
  fmt::print("\nIt goes away with --disable-pass and any one of:\n  {}\n", fmt::join(names, ", "));
}

void print_totals(const Tally& tally, Clock::time_point start) {
  fmt::print("{} compared, {} of them optimized; {}, {}, {}.\n", counted(tally.trials, "call"),
             tally.optimized, counted(tally.bailouts, "exit"),
             counted(tally.compilations, "compilation"),
             duration_text(seconds_between(start, Clock::now())));
}

Verdict run_watched(const Stage& stage, const Subject& subject) {
  Progress progress;
  return run_stage(stage, subject, [&](const Tally& tally) {
    progress.show([&] {
      return fmt::format("  ...   {:<8} {}, {}, {}", stage.name, counted(tally.trials, "call"),
                         counted(tally.bailouts, "exit"),
                         counted(tally.compilations, "compilation"));
    });
  });
}

/// Errors that agree are no evidence if a mistyped argument causes them all.
void check_some_call_returns(const Subject& subject) {
  Duel duel(subject, {.jit = JitMode::off, .device = subject.engine.device}, nullptr);
  std::optional<std::string> error;
  for (const Call& arguments : subject.calls) {
    error = duel.scene("", arguments).expected.error;
    if (!error) return;
  }
  fail("every call fails, the last with: {}", *error);
}

/// Warns of a model that rounds, as the tiers may then fall on either side of a step.
void mention_rounding(const Subject& subject) {
  Module module(std::get<std::filesystem::path>(subject.model), {.jit = JitMode::off});
  const std::unique_ptr<Graph> graph = module.method(subject.method).profiled_graph();
  if (std::ranges::count(graph->body()->nodes_recursively(), "aten::round", &Node::name) == 0)
    return;
  fmt::print(
      "\nThe model rounds, as quantized layers do. That can turn a difference in the last digit\n"
      "into a whole step, which needs a larger --tolerance.\n");
}

Words command_for(const Stage& stage, const StressOptions& options) {
  Words words = options.command_line;
  if (options.only.empty())
    words.insert(std::ranges::find(words, "--"), {"--only", std::string(stage.name)});
  return words;
}

ExitStatus stress_model(const CommonOptions& common, const StressOptions& options) {
  check(!common.model.empty(), "stress needs a model, or --fuzz");
  const std::span stages =
      options.only.empty() ? all_stages() : std::span(&find_stage(options.only), 1);
  const Subject subject = {common.model, common.method,     prepare_calls(common), common.engine,
                           common.seed,  options.tolerance, options.trials};
  check(!subject.calls.empty(), "{} has no calls", common.calls_file.string());
  // A difference may lie in the errors alone, and the command that reproduces one names its stage.
  if (options.only.empty()) check_some_call_returns(subject);

  const Clock::time_point start = Clock::now();
  Tally total;
  for (const Stage& stage : stages) {
    const Words command = command_for(stage, options);
    const CrashNote note(crash_text(command));
    const Clock::time_point stage_start = Clock::now();
    const Verdict verdict = run_watched(stage, subject);
    total += verdict.tally;
    if (verdict.difference) {
      fmt::print("  FAIL  {}\n\n{}\n", stage.name, *verdict.difference);
      mention_rounding(subject);
      if (Clock::now() - stage_start < longest_stage_to_bisect) print_blame(stage, subject);
      fmt::print("\nTo reproduce:\n  {}\n", for_shell(command));
      return ExitStatus::call_failed;
    }
    fmt::print("  ok    {:<8} {}\n", stage.name, verdict.summary);
  }

  fmt::print("\nNo difference from the interpreter");
  if (total.largest_deviation > 0) {
    fmt::print(" but for rounding: {:.1e}, where {:.1e} is allowed", total.largest_deviation,
               options.tolerance);
  }
  fmt::print(".\n");
  print_totals(total, start);
  return ExitStatus::success;
}

/// `relight stress`, these words, and the options that bear on what is compiled.
Words command_with(const Words& words, const Options& engine, const StressOptions& options) {
  Words command = {options.command_line.front(), "stress"};
  const auto add = [&](const Words& more) {
    command.insert(command.end(), more.begin(), more.end());
  };
  add(words);
  const Options usual;
  if (engine.device != usual.device) add({"--device", "cuda"});
  if (engine.threads != usual.threads) add({"--threads", std::to_string(engine.threads)});
  if (engine.hot_after != usual.hot_after) add({"--hot-after", std::to_string(engine.hot_after)});
  if (engine.hot_loop_after != usual.hot_loop_after)
    add({"--hot-loop-after", std::to_string(engine.hot_loop_after)});
  if (engine.fail_guard_every != usual.fail_guard_every)
    add({"--fail-guard-every", std::to_string(engine.fail_guard_every)});
  if (engine.verify != usual.verify) add({"--verify"});
  for (const std::string& pass : engine.disabled_passes) add({"--disable-pass", pass});
  return command;
}

void report_fuzz_case(const FuzzCase& original, uint64_t seed, const StressOptions& options) {
  fmt::print("  FAIL  seed {}, stage {}; shrinking\n", seed, original.stage->name);
  std::fflush(stdout);
  const FuzzCase small = original.shrunk();
  const Subject subject = small.subject();
  fmt::print("\n{}\n{}\n", small.program.source,
             small.run().difference.value_or("The difference comes and goes."));
  print_blame(*small.stage, subject);

  std::vector<Value> calls;
  calls.reserve(subject.calls.size());
  for (const Call& call : subject.calls) calls.push_back(Value::tuple(call));
  const std::string model_file = fmt::format("fuzz-{}.{}", seed, small.is_module() ? "jit" : "py");
  const std::string calls_file = fmt::format("fuzz-{}.pt", seed);
  write_file(model_file, small.model_file());
  write_file(calls_file, save_value(Value::list(std::move(calls))));
  const Words words = {model_file,
                       "--calls",
                       calls_file,
                       "--only",
                       std::string(small.stage->name),
                       "--tolerance",
                       fmt::to_string(subject.tolerance),
                       "--trials",
                       std::to_string(subject.most_trials)};
  fmt::print("\nTo reproduce:\n  {}\n", for_shell(command_with(words, subject.engine, options)));
}

ExitStatus stress_random_programs(const CommonOptions& common, const StressOptions& options) {
  check(common.model.empty() && common.calls_file.empty() && common.words.empty() &&
            common.engine.precompiled.empty(),
        "--fuzz makes its own programs and calls");
  const Stage* only = options.only.empty() ? nullptr : &find_stage(options.only);
  const Clock::time_point start = Clock::now();
  std::optional<Progress> progress(std::in_place);
  Tally total;
  int64_t networks = 0;
  for (int64_t done = 0; done < options.programs; ++done) {
    progress->show([&] {
      return fmt::format("  ...   {} of {}, {}", done, counted(options.programs, "program"),
                         counted(total.trials, "call"));
    });
    const uint64_t seed = common.seed + done;
    FuzzCase fuzzed(seed, common.engine);
    if (only != nullptr) fuzzed.stage = only;
    const CrashNote note(
        crash_text(command_with({"--fuzz", "--seed", std::to_string(seed), "--programs", "1",
                                 "--only", std::string(fuzzed.stage->name)},
                                common.engine, options)) +
        "\n" + fuzzed.program.source);
    const Verdict verdict = fuzzed.run();
    total += verdict.tally;
    networks += fuzzed.is_network ? 1 : 0;
    if (!verdict.difference) continue;
    progress.reset();
    report_fuzz_case(fuzzed, seed, options);
    return ExitStatus::call_failed;
  }
  progress.reset();
  fmt::print("No difference from the interpreter in {} ({} and {}), seeds {} to {}.\n",
             counted(options.programs, "program"), counted(options.programs - networks, "script"),
             counted(networks, "network"), common.seed, common.seed + options.programs - 1);
  print_totals(total, start);
  return ExitStatus::success;
}

}  // namespace

ExitStatus stress_command(const CommonOptions& common, const StressOptions& options) {
  check(common.engine.jit != JitMode::off, "with --jit off there is nothing to compare");
  check(can_generate_code() || !common.engine.precompiled.empty(),
        "the small build has nothing to compare without --precompiled");
  return options.fuzz ? stress_random_programs(common, options) : stress_model(common, options);
}

}  // namespace relight
