#include "tools/cli/opt_command.h"

#include <algorithm>
#include <limits>

#include "compiler/analysis/fusion_group.h"
#include "compiler/cpu/image_builder.h"
#include "compiler/cuda/ptx.h"
#include "compiler/ir/text.h"
#include "compiler/pipeline.h"
#include "compiler/target/named_targets.h"
#include "interpreter/tiering/function.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

constexpr std::string_view before_any_pass = "baseline";
constexpr std::string_view after_each_pass = "each";

/// The profile is the same on any device, so code for a GPU can be shown without one.
Options profiling_only(Options engine) {
  engine.device = Device::cpu;
  engine.precompiled.clear();
  engine.jit = JitMode::blocking;
  engine.hot_after = engine.hot_loop_after = std::numeric_limits<int64_t>::max();
  return engine;
}

void record_profile(Module& module, const CommonOptions& common, ExitStatus& status) {
  const bool has_calls = !common.words.empty() || !common.calls_file.empty();
  for (const Call& call : has_calls ? prepare_calls(common) : std::vector<Call>()) {
    try {
      module.call(common.method, call);
    } catch (const Error& error) {
      fmt::print(stderr, "relight: a call failed: {}\n", error.what());
      status = ExitStatus::call_failed;
    }
  }
}

Target chosen_target(const OptOptions& options, const Target& own) {
  if (options.target.empty()) return own;
  check(own.is_cpu(), "--target names a CPU");
  start_all_code_generators();
  Target named = find_target(options.target).target;
  named.threads = own.threads;
  return named;
}

std::vector<std::string> chosen_passes(const OptOptions& options, Device device) {
  std::vector<std::string> passes =
      options.passes.empty() ? pipeline_passes(device) : options.passes;
  if (options.after == before_any_pass) return {};
  if (options.after.empty() || options.after == after_each_pass) return passes;
  const auto last = std::ranges::find(passes, options.after);
  if (last == passes.end()) {
    std::string names;
    for (const std::string& pass : passes) names += ", " + pass;
    fail("--after takes one of {}, {}{}", before_any_pass, after_each_pass, names);
  }
  passes.erase(last + 1, passes.end());
  return passes;
}

std::vector<Kernel> distinct_kernels(const Graph& graph, const Target& target) {
  std::vector<Kernel> kernels;
  for (const Node* node : graph.body()->nodes_recursively()) {
    if (!is_outermost_group(node)) continue;
    for (Launch& launch : plan_group(node, target).launches) {
      if (std::ranges::count(kernels, launch.kernel) == 0)
        kernels.push_back(std::move(launch.kernel));
    }
  }
  return kernels;
}

/// Assembles the graph with a back end that compiles nothing. A GPU's program goes to `program`.
Bytecode dry_assembly(const Graph& graph, const Target& target, GpuProgram& program) {
  const auto is_unbound = [](const Node* node) { return node->is(NodeKind::guard); };
  check(std::ranges::none_of(graph.body()->nodes_recursively(), is_unbound),
        "a graph has no bytecode until bind_guards has run");
  return compile_optimized(
      graph,
      {.target = target,
       .compile = [](const Kernel&) { return std::make_shared<const KernelFunction>(); },
       .compile_region = [](const Region&) { return std::make_shared<const RegionFunction>(); },
       .compile_program = [&](const GpuProgram& whole) -> std::shared_ptr<const cuda::Code> {
         program = whole;
         return nullptr;
       },
       .replays = true});
}

std::string bytecode_text(const Graph& graph, bool is_baseline, const Target& target) {
  GpuProgram unwanted;
  return print_bytecode(is_baseline ? compile_baseline(graph, true)
                                    : dry_assembly(graph, target, unwanted));
}

std::string kernels_text(const Graph& graph, const OptOptions& options, const Target& target) {
  const std::vector<Kernel> kernels = distinct_kernels(graph, target);
  check(!kernels.empty(), "there are no kernels: fusion needs the shapes from at least one call");
  if (options.emit == Emit::ptx) {
    GpuProgram program;
    dry_assembly(graph, target, program);
    return emit_ptx(program, options.compute_capability);
  }
  CpuCompiler compiler(target);
  std::string text;
  for (const Kernel& kernel : kernels) {
    if (!text.empty()) text += '\n';
    if (options.emit == Emit::kernels) text += print_kernel(kernel);
    if (options.emit == Emit::llvm) text += compiler.llvm_ir(kernel);
    if (options.emit == Emit::assembly) text += compiler.assembly(kernel);
  }
  return text;
}

}  // namespace

ExitStatus opt_command(const CommonOptions& common, const OptOptions& options) {
  const Device device = options.emit == Emit::ptx ? Device::cuda : common.engine.device;
  const Target target = chosen_target(options, Target::of(device, common.engine.threads));
  const std::vector<std::string> passes = chosen_passes(options, device);
  const bool prints_each = options.after == after_each_pass;
  check(!prints_each || options.emit == Emit::graph, "--after each only prints graphs");
  check(device == Device::cpu || (options.emit != Emit::llvm && options.emit != Emit::assembly),
        "--emit llvm and --emit asm show code for the CPU; for a GPU there is --emit ptx");

  Module module(common.model, profiling_only(common.engine));
  Function& function = module.method(common.method);
  ExitStatus status = ExitStatus::success;
  record_profile(module, common, status);

  const std::unique_ptr<Graph> graph = function.profiled_graph(options.continuation);
  PipelineOptions pipeline{
      .target = target, .disabled = common.engine.disabled_passes, .verify = true};
  if (prints_each) {
    pipeline.after_pass = [](std::string_view pass, const Graph& so_far) {
      fmt::print("# after {}\n{}\n", pass, print_graph(so_far));
    };
  }
  if (!passes.empty()) run_passes(*graph, passes, pipeline);

  if (options.emit == Emit::bytecode) {
    fmt::print("{}", bytecode_text(*graph, passes.empty(), target));
  } else if (options.emit != Emit::graph) {
    fmt::print("{}", kernels_text(*graph, options, target));
  } else if (!prints_each) {
    fmt::print("{}", print_graph(*graph));
  }
  return status;
}

}  // namespace relight
