// The optimizer's own time, without LLVM, as the graph grows.

#include <random>

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include "compiler/passes/pipeline.h"
#include "interpreter/function.h"
#include "interpreter/module.h"

namespace relight {
namespace {

/// Pointwise chains, views, and writes to temporaries, to views and to an argument, among a few
/// variables.
std::string program(int statements) {
  static constexpr std::array patterns = {
      "{0} = torch.tanh({1} * {2})", "{0} = {1} + {2}.t()",   "{0} = {1} * {2}[0]",
      "{0} = ({1} - {2}).relu_()",   "{0}.mul_(0.5)",         "{0}[1].add_({1}[2])",
      "state.add_({0})",             "{0} = {1} * 2 + state", "{0} = torch.cat([{1}[2:], {2}[:2]])",
  };
  std::mt19937 dice(1);
  const auto variable = [&] { return static_cast<char>('a' + dice() % 6); };
  std::string text = "def forward(x, state):\n  a, b, c, d, e, f = x + 1, x + 2, x + 3, x + 4, x + 5, x + 6\n";
  for (int count = 0; count < statements; ++count) {
    const std::array names = {variable(), variable(), variable()};
    const char* pattern = patterns[dice() % patterns.size()];
    text += "  " + fmt::format(fmt::runtime(pattern), names[0], names[1], names[2]) + "\n";
  }
  return text + "  return a, b, c, d, e, f\n";
}

int64_t operator_count(const Graph& graph) {
  return std::ranges::count(graph.body()->nodes_recursively(), NodeKind::call, &Node::kind);
}

std::unique_ptr<Module> profiled_module(int statements) {
  auto module = std::make_unique<Module>(Source{"bench.py", program(statements)}, Options{.hot_after = 9});
  const auto zeros = [] {
    Tensor tensor = Tensor::empty(DType::float32, {8, 8});
    std::fill_n(tensor.data<float>(), tensor.numel(), 0.0F);
    return tensor;
  };
  module->call("forward", {zeros(), zeros()});
  return module;
}

/// The argument is the least number of operator nodes. Profiles and resume points come on top.
void optimize_graph(benchmark::State& state) {
  std::unique_ptr<Module> module;
  int64_t operators = 0;
  for (int64_t statements = 0; operators < state.range(0);) {
    statements += (state.range(0) - operators) / 4 + 1;
    module = profiled_module(static_cast<int>(statements));
    operators = operator_count(*module->method("forward").profiled_graph());
  }
  for ([[maybe_unused]] auto iteration : state) {
    state.PauseTiming();
    const std::unique_ptr<Graph> graph = module->method("forward").profiled_graph();
    state.ResumeTiming();
    optimize(*graph);
  }
  state.counters["operators"] = static_cast<double>(operators);
}
BENCHMARK(optimize_graph)->Arg(1'000)->Arg(10'000)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace relight
