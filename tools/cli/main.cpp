// The command line. No other file sees CLI11.

#include <cstdio>
#include <functional>
#include <map>
#include <regex>

#include <CLI/CLI.hpp>

#include "compiler/target/named_targets.h"
#include "runtime/support/error.h"
#include "tools/cli/bench_command.h"
#include "tools/cli/compile_command.h"
#include "tools/cli/explain_command.h"
#include "tools/cli/inspect_command.h"
#include "tools/cli/operators_command.h"
#include "tools/cli/opt_command.h"
#include "tools/cli/run_command.h"
#include "tools/cli/stress_command.h"

namespace relight {
namespace {

constexpr int most_threads = 1024;
constexpr int most_seconds = 24 * 60 * 60;
constexpr int64_t mebibyte = int64_t{1} << 20;
constexpr int most_mebibytes = 1 << 20;

constexpr const char* arguments_help = R"(Arguments follow the model, with `then` between calls:
  3  0.5  True  None  text      numbers, and so on, as in Python
  'f32[1,512]'  'i64[8]'        random tensors (bool, u8 to u64, i8 to i64, f16 to f64, bf16, c64, c128)
  x.npy  x.pt                   what numpy.save or torch.save wrote
  '[1, 2]'  '(x.npy, f32[2])'   lists, tuples and dicts of these)";

/// CLI11's own ranges would spell out the largest int64, and take "nan" for a number in range.
CLI::Validator within(int64_t least, int64_t most = std::numeric_limits<int64_t>::max()) {
  const auto complain = [=](const std::string& text) -> std::string {
    double number = 0;
    if (!CLI::detail::lexical_cast(text, number) || !(number >= static_cast<double>(least))) {
      return fmt::format("expected a number of at least {}, not '{}'", least, text);
    }
    return number > static_cast<double>(most) ? fmt::format("at most {} is allowed", most) : "";
  };
  return {complain, ""};
}

CLI::Option* add_path(CLI::App& command, const std::string& name, std::filesystem::path& path,
                      const std::string& help) {
  const auto complain = [](const std::string& text) -> std::string {
    return text.empty() ? "the file name is empty" : "";
  };
  return command.add_option(name, path, help)->check(complain)->type_name("FILE");
}

CLI::Option* add_count(CLI::App& command, const std::string& name, auto& count,
                       const CLI::Validator& range, const std::string& help) {
  return command.add_option(name, count, help)->check(range)->type_name("N")->capture_default_str();
}

void add_cache_options(CLI::App& command, Options& engine) {
  const auto set_size = [&](int64_t mebibytes) { engine.cache_bytes = mebibytes * mebibyte; };
  add_path(command, "--cache-dir", engine.cache_dir, "Where compiled kernels are kept")
      ->type_name("FOLDER");
  command.add_option_function<int64_t>("--cache-size", set_size, "The cache's bound, in MiB")
      ->check(within(1, most_mebibytes))
      ->type_name("N")
      ->default_str(std::to_string(engine.cache_bytes / mebibyte));
  command.add_flag_callback(
      "--no-cache", [&] { engine.use_cache = false; }, "Neither read nor write the kernel cache");
}

void add_limit_options(CLI::App& command, Options& engine) {
  const auto set_memory = [&](int64_t mebibytes) { engine.memory_limit = mebibytes * mebibyte; };
  add_count(command, "--time-limit", engine.time_limit, within(0, most_seconds),
            "Seconds for each call; 0 for any");
  command.add_option_function<int64_t>("--memory-limit", set_memory, "MiB for the model's tensors")
      ->check(within(1, most_mebibytes))
      ->type_name("N");
}

/// Gives nothing for a good name.
std::string device_complaint(const std::string& name) {
  if (std::regex_match(name, std::regex("cpu|cuda(:[0-9]{1,2})?"))) return "";
  return name + " not in {cpu,cuda,cuda:N}";
}

void add_engine_options(CLI::App& command, Options& engine) {
  static const std::map<std::string, JitMode> jit_modes = {
      {"off", JitMode::off}, {"background", JitMode::background}, {"blocking", JitMode::blocking}};
  const auto set_jit = [&](const std::string& mode) { engine.jit = jit_modes.at(mode); };
  const auto set_device = [&](const std::string& name) {
    engine.device = name == "cpu" ? Device::cpu : Device::cuda;
    engine.cuda_device = static_cast<int>(device_index(device_named(name)).value_or(0));
  };

  command.option_defaults()->group("Engine");
  command.add_option_function<std::string>("--jit", set_jit, "Where optimized code is compiled")
      ->check(CLI::IsMember(jit_modes))
      ->default_str("background");
  add_count(command, "--hot-after", engine.hot_after, within(1), "Calls to profile");
  add_count(command, "--hot-loop-after", engine.hot_loop_after, within(1),
            "Loop iterations after which a call moves to optimized code");
  add_count(command, "--fail-guard-every", engine.fail_guard_every, within(0),
            "Fail every Nth guard check although it holds");
  command.add_option("--disable-pass", engine.disabled_passes, "Leave a pass out; may be repeated")
      ->allow_extra_args(false)
      ->type_name("NAME");
  command.add_flag("--verify", engine.verify, "Check the graph after each pass");
  add_count(command, "--threads", engine.threads, within(0, most_threads),
            "Threads that a kernel may use; 0 for one for each core");
  command.add_option_function<std::string>("--device", set_device, "Where tensors go")
      ->check(CLI::Validator(device_complaint, "{cpu,cuda,cuda:N}"))
      ->default_str("cpu");
  command.add_flag("--tensor-cores", engine.tensor_cores, "Use them in relight's own GPU kernels");
  add_limit_options(command, engine);
  add_cache_options(command, engine);
  add_path(command, "--precompiled", engine.precompiled, "Start with the code that compile saved")
      ->type_name("PACK");
  command.add_flag_callback(
      "--copy-weights", [&] { engine.map_weights = false; }, "Copy the weights, and map none");
  command.option_defaults()->group("Options");
}

/// Adds a command with the options that all have.
CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help,
                      CommonOptions& common) {
  CLI::App& command = *app.add_subcommand(name, help);
  add_path(command, "model", common.model, "A torch.jit.save archive, source or IR text")
      ->required();
  command.add_option("--method", common.method, "The method or function to call")
      ->type_name("NAME")
      ->capture_default_str();
  add_path(command, "--calls", common.calls_file, "A torch.save'd list of argument tuples");
  add_count(command, "--seed", common.seed, within(0), "Seeds random tensors and operators");
  command.add_flag("--eval", common.engine.eval, "Put a model in training mode into eval mode");
  add_engine_options(command, common.engine);
  // As a positional option, CLI11 would split `[1, 2]` into two arguments.
  command.allow_extras()->footer(arguments_help);
  return command;
}

void add_run_options(CLI::App& command, RunOptions& options) {
  add_path(command, "--out", options.out_file, "Save the results as a list for torch.load");
  add_path(command, "--stats", options.stats_file, "Save what each call did as JSON");
  add_count(command, "--repeat", options.repeat, within(1), "Make each call N times in a row");
  command.add_flag("-v,--verbose", options.verbose, "Print what each call did");
}

void add_bench_options(CLI::App& command, BenchOptions& options) {
  add_count(command, "--seconds", options.seconds, within(0, most_seconds), "How long to time");
  command.add_flag("--json", options.json, "Print the report as JSON");
}

void add_explain_options(CLI::App& command, ExplainOptions& options) {
  add_count(command, "--repeat", options.repeat, within(1), "Make each call N times in a row");
  add_count(command, "--seconds", options.seconds, within(0, most_seconds), "How long to time");
  command.add_flag("--all", options.all, "Cut no list short");
  command.add_flag("--dot", options.dot, "Print a drawing for Graphviz, not the report");
}

void add_target_option(CLI::App& command, std::string& name) {
  std::string help = "The processor: host";
  for (const NamedTarget& target : named_targets()) help += fmt::format(", {}", target.name);
  command.add_option("--target", name, help)->type_name("NAME");
}

void add_opt_options(CLI::App& command, OptOptions& options) {
  static const std::map<std::string, Emit> forms = {
      {"graph", Emit::graph}, {"bytecode", Emit::bytecode}, {"kernels", Emit::kernels},
      {"llvm", Emit::llvm},   {"asm", Emit::assembly},      {"ptx", Emit::ptx}};
  const auto set_emit = [&](const std::string& form) { options.emit = forms.at(form); };
  command.add_option_function<std::string>("--emit", set_emit, "What to print")
      ->check(CLI::IsMember(forms))
      ->default_str("graph");
  command.add_option("--after", options.after, "Stop after this pass; or `baseline`, or `each`")
      ->type_name("PASS");
  command.add_option("--passes", options.passes, "Run these passes and rules, not the pipeline")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("A,B");
  command.add_option("--continuation", options.continuation, "Start from this resume point")
      ->check(within(0))
      ->type_name("N");
  add_count(command, "--sm", options.compute_capability, within(1),
            "The compute capability for PTX");
  add_target_option(command, options.target);
}

void add_compile_options(CLI::App& command, CompileOptions& options) {
  add_path(command, "--out", options.out_file, "Where to save the pack")
      ->required()
      ->type_name("PACK");
  add_target_option(command, options.target);
}

void add_stress_options(CLI::App& command, StressOptions& options) {
  command.get_option("model")->required(false);
  command.add_option("--only", options.only, "Run just this stage")->type_name("STAGE");
  CLI::Option* tolerance =
      add_count(command, "--tolerance", options.tolerance, within(0, 1),
                "How far a float may be off, relative to the largest in its tensor");
  CLI::Option* trials =
      add_count(command, "--trials", options.trials, within(1), "The most calls that a stage adds");
  CLI::Option* fuzz = command.add_flag("--fuzz", options.fuzz, "Try random programs, not a model")
                          ->excludes(tolerance, trials);
  add_count(command, "--programs", options.programs, within(1), "How many, from --seed on")
      ->needs(fuzz);
}

void add_inspect_options(CLI::App& command, InspectOptions& options) {
  add_path(command, "model", options.model, "A saved model, source or IR text")->required();
  CLI::Option* json = command.add_flag("--json", options.json, "Print the report as JSON");
  command.add_option("--extra", options.extra_file, "Print this extra file, and nothing else")
      ->excludes(json)
      ->type_name("NAME");
}

/// The words that no option took.
std::vector<std::string> argument_words(const CLI::App& command) {
  std::vector<std::string> words = command.remaining();
  std::erase(words, "--");
  for (const std::string& word : words) {
    check(!word.starts_with("--"), "{} has no option {}", command.get_name(), word);
  }
  return words;
}

ExitStatus dispatch(int count, char** words) {
  CLI::App app("Runs TorchScript models, without PyTorch.", "relight");
  app.set_version_flag("--version", "relight " RELIGHT_VERSION);
  app.require_subcommand(0, 1);

  CommonOptions common;
  RunOptions run_options;
  BenchOptions bench_options;
  OptOptions opt_options;
  CLI::App& run = add_command(app, "run", "Call a model and show its results", common);
  add_run_options(run, run_options);
  run.add_flag("--check-facts", common.engine.check_facts, "Assert what the optimizer has proved")
      ->group("Engine");
  CLI::App& bench = add_command(app, "bench", "Time a model, from cold to settled", common);
  add_bench_options(bench, bench_options);
  ExplainOptions explain_options;
  CLI::App& explain =
      add_command(app, "explain", "Show where the time goes, and what the JIT did", common);
  add_explain_options(explain, explain_options);
  for (CLI::App* command : {&run, &bench, &explain}) {
    add_path(*command, "--trace", common.trace_file, "Save a timeline that Perfetto opens");
  }
  CLI::App& opt = add_command(app, "opt", "Show what the compiler makes of a model", common);
  add_opt_options(opt, opt_options);
  CompileOptions compile_options;
  CLI::App& compile = add_command(app, "compile", "Save the code for some calls as a pack", common);
  add_compile_options(compile, compile_options);
  StressOptions stress_options{.command_line = {words, words + count}};
  CLI::App& stress =
      add_command(app, "stress", "Hold optimized code against the interpreter", common);
  add_stress_options(stress, stress_options);
  InspectOptions inspect_options;
  CLI::App& inspect = *app.add_subcommand("inspect", "Show what a model has, and relight lacks");
  add_inspect_options(inspect, inspect_options);
  OperatorsOptions operators_options;
  CLI::App& operators = *app.add_subcommand("operators", "List the operators that relight has");
  operators.add_flag("--json", operators_options.json, "Print the list as JSON");

  try {
    app.parse(count, words);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitStatus::success;
  } catch (const CLI::ParseError& error) {
    fail("{} (see --help)", error.what());
  }
  check(!app.get_subcommands().empty(), "a command is required (see --help)");
  if (inspect.parsed()) return inspect_command(inspect_options);
  if (operators.parsed()) return operators_command(operators_options);

  common.words = argument_words(*app.get_subcommands().front());

  if (bench.parsed()) return bench_command(common, bench_options);
  if (explain.parsed()) return explain_command(common, explain_options);
  if (compile.parsed()) return compile_command(common, compile_options);
  if (stress.parsed()) return stress_command(common, stress_options);
  if (opt.parsed()) return opt_command(common, opt_options);
  return run_command(common, run_options);
}

ExitStatus complain(ExitStatus status, const char* prefix, const char* message) {
  std::fflush(stdout);
  std::fprintf(stderr, "relight: %s%s\n", prefix, message);
  return status;
}

ExitStatus dispatch_and_report(int count, char** words) {
  try {
    const ExitStatus status = dispatch(count, words);
    check(std::fflush(stdout) == 0 && std::ferror(stdout) == 0, "cannot write to standard output");
    return status;
  } catch (const Error& error) {
    return complain(ExitStatus::refused, "", error.what());
  } catch (const Interrupted& interruption) {
    return complain(ExitStatus::call_failed, "", interruption.what());
  } catch (const std::system_error& error) {
    return complain(ExitStatus::refused, "", error.what());
  } catch (const std::bad_alloc&) {
    return complain(ExitStatus::refused, "", "out of memory");
  } catch (const std::exception& error) {
    return complain(ExitStatus::internal_error, "internal error: ", error.what());
  }
}

}  // namespace
}  // namespace relight

int main(int count, char** words) {
  return static_cast<int>(relight::dispatch_and_report(count, words));
}
