#include "tools/cli/compile_command.h"

#include <algorithm>
#include <cstdio>

#include "compiler/cpu/image_builder.h"
#include "compiler/target/named_targets.h"
#include "interpreter/module/warm_up.h"
#include "interpreter/pack/versions.h"
#include "interpreter/tiering/engine.h"
#include "runtime/support/error.h"
#include "runtime/support/usable_cores.h"
#include "tools/cli/output_file.h"
#include "tools/cli/repetition.h"
#include "tools/cli/wording.h"

namespace relight {
namespace {

void check_options(const CommonOptions& common, const CompileOptions& options) {
  check(common.engine.device == Device::cpu, "a pack holds code for the CPU, and none for a GPU");
  check(common.engine.jit != JitMode::off, "with --jit off there is nothing to compile");
  check(common.engine.disabled_passes.empty() && common.engine.fail_guard_every == 0,
        "a pack's code is made without --disable-pass and --fail-guard-every");
  check(!std::filesystem::is_other(common.model), "{} is read twice, so it must be a file",
        common.model.string());
  // The output may replace the pack that it extends.
  CommonOptions inputs = common;
  inputs.engine.precompiled.clear();
  check_output(inputs, options.out_file);
}

/// An empty pack, or the one that `--precompiled` names.
Pack first_draft(const CommonOptions& common, const CompileOptions& options) {
  Pack pack = common.engine.precompiled.empty() ? Pack{.target = "host", .threads = usable_cores()}
                                                : read_pack(common.engine.precompiled);
  pack.target = find_target(options.target.empty() ? pack.target : options.target).name;
  if (common.engine.threads > 0) pack.threads = common.engine.threads;
  return pack;
}

/// Code for another machine is rehearsed in this one's instructions, with the same guards.
Options for_rehearsal(Options engine, const Pack& pack) {
  engine.precompiled.clear();
  engine.jit = JitMode::blocking;
  engine.target = pack.schedules();
  if (find_target(pack.target).missing_feature()) engine.target = engine.target->emulated_by_host();
  return engine;
}

void check_compiled(const Module& module) {
  const std::string failure = module.compiler_stats().failure;
  check(failure.empty(), "the model could not be compiled: {}", failure);
}

void report(const std::vector<RehearsedCall>& calls) {
  const auto has_failed = [](const RehearsedCall& call) { return call.error.has_value(); };
  if (std::ranges::all_of(calls, has_failed))
    fail("every call fails, the last with: {}", calls.back().error.value_or(""));
  for (size_t number = 1; const auto& [is_settled, error] : calls) {
    if (error) {
      fmt::print(stderr, "relight: call {} failed: {}\n", number, *error);
    } else if (!is_settled) {
      fmt::print(stderr, "relight: part of call {} is left to the interpreter\n", number);
    }
    ++number;
  }
}

void rehearse(const CommonOptions& common, Pack& pack) {
  Module module(common.model, for_rehearsal(common.engine, pack));
  if (!common.engine.precompiled.empty()) check_fit(module, pack, common.engine.precompiled);
  restore_versions(module, pack, nullptr);
  const std::vector<Call> calls = prepare_calls(common);
  check(!calls.empty(), "{} has no calls", common.calls_file.string());
  const std::vector<RehearsedCall> outcomes = [&] {
    const Silence silence;
    return rehearse_in_order(module, common.method, calls);
  }();
  check_compiled(module);
  report(outcomes);
  check(!module.versions().empty(), "the calls never reached optimized code");
  pack.methods.try_emplace(common.method);
  save_versions(module, pack);
}

/// Stands for the function at this offset of an image. It is never called, but a region has a cell
/// for each distinct function that it launches.
template <class Function>
std::shared_ptr<const Function> placeholder(uint64_t offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it only has to differ from the others.
  return std::make_shared<const Function>(reinterpret_cast<Function>(offset + 1));
}

/// Loads the pack's versions as a later process will, and compiles whatever they ask for.
CodeImage machine_code(const CommonOptions& common, const Pack& pack) {
  Module module(common.model, for_rehearsal(common.engine, pack));
  check(module.identity() == pack.model, "{} has changed meanwhile", common.model.string());
  ImageBuilder builder(pack.schedules(), open_cache(common.engine));
  const Backend collector = {
      .target = pack.schedules(),
      .compile =
          [&](const Kernel& kernel) { return placeholder<KernelFunction>(builder.add(kernel)); },
      .compile_region =
          [&](const Region& region) { return placeholder<RegionFunction>(builder.add(region)); }};
  restore_versions(module, pack, &collector);
  check_compiled(module);
  return builder.image();
}

int64_t count_versions(const Pack& pack) {
  int64_t count = 0;
  for (const auto& [name, method] : pack.methods)
    count += std::ranges::count_if(method.tracks, &SavedTrack::has_version);
  return count;
}

}  // namespace

ExitStatus compile_command(const CommonOptions& common, const CompileOptions& options) {
  check_options(common, options);
  Pack pack = first_draft(common, options);
  rehearse(common, pack);
  pack.image = machine_code(common, pack);
  write_file(options.out_file, encode_pack(pack));
  // A pipe may be the standard output itself.
  if (std::filesystem::is_other(options.out_file)) return ExitStatus::success;
  fmt::print("{}: {} with {}, for {} with {}\n", options.out_file.string(),
             counted(count_versions(pack), "version"),
             counted(std::ssize(pack.image.functions), "kernel"), pack.target,
             counted(pack.threads, "thread"));
  return ExitStatus::success;
}

}  // namespace relight
