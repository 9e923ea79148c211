#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/target/target.h"

namespace relight {

/// The pass that prepares loops for machine code. Where it is left out, they stay bytecode.
inline constexpr std::string_view native_loops_pass = "native_loops";

struct PipelineOptions {
  Target target = Target::host();
  /// Passes and rules to leave out. The result stays right without any of them.
  std::vector<std::string> disabled;
  /// Whether to check the graph and the alias database after each pass.
  bool verify = false;
  /// Called with the name of each pass after it has run.
  std::function<void(std::string_view, const Graph&)> after_pass;
  /// Whether facts and implied guards become assertions. The pipeline then ends before fusion.
  bool check_facts = false;
  /// Called now and then within each pass. It may throw to stop the compilation.
  std::function<void()> poll;
  /// Makes the graph again, as it was given. This saves keeping a copy for a second attempt.
  std::function<std::unique_ptr<Graph>()> make_again;
};

/// Optimizes a copy of an instrumented baseline graph or of a continuation, whose `prim::Profile`
/// nodes carry their guesses.
void optimize(Graph& graph, const PipelineOptions& options = {});

/// Runs the named passes in order. Rules that stand next to each other share one fixed point.
void run_passes(Graph& graph, std::span<const std::string> names,
                const PipelineOptions& options = {});

/// The passes of `optimize`, in their order.
std::vector<std::string> pipeline_passes(Device device = Device::cpu);
/// The rules that some passes are made of.
std::vector<std::string> rule_names();

/// Fails on a name that is not a pass or a rule that can be left out.
void check_disabled_passes(std::span<const std::string> names);

}  // namespace relight
