// The optimizer's own time, without LLVM, as the graph grows.

#include <random>

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include "compiler/pipeline.h"
#include "interpreter/module/module.h"
#include "interpreter/tiering/function.h"

namespace relight {
namespace {

/// Pointwise chains, views, and writes to temporaries, to views and to an argument, among a few
/// variables.
std::string views_and_writes(int64_t statements) {
  static constexpr std::array patterns = {
      "{0} = torch.tanh({1} * {2})",
      "{0} = {1} + {2}.t()",
      "{0} = {1} * {2}[0]",
      "{0} = ({1} - {2}).relu_()",
      "{0}.mul_(0.5)",
      "{0}[1].add_({1}[2])",
      "state.add_({0})",
      "{0} = {1} * 2 + state",
      "{0} = torch.cat([{1}[2:], {2}[:2]])",
  };
  std::mt19937 dice(1);
  const auto variable = [&] { return static_cast<char>('a' + dice() % 6); };
  std::string text =
      "def forward(x, state):\n  a, b, c, d, e, f = x + 1, x + 2, x + 3, x + 4, x + 5, x + 6\n";
  for (int64_t count = 0; count < statements; ++count) {
    const std::array names = {variable(), variable(), variable()};
    const char* pattern = patterns[dice() % patterns.size()];
    text += "  " + fmt::format(fmt::runtime(pattern), names[0], names[1], names[2]) + "\n";
  }
  return text + "  return a, b, c, d, e, f\n";
}

/// One temporary, written again and again through its first name and its latest.
std::string in_place_chain(int64_t statements) {
  std::string text = "def forward(x, state):\n  a = b = x + 1\n";
  for (int64_t count = 0; count < statements; ++count) {
    text += count % 2 == 0 ? "  a.mul_(x)\n" : "  b += state\n";
  }
  return text + "  return a, b\n";
}

/// Each statement needs guards on a tensor, on an integer and on a branch.
std::string many_guards(int64_t statements) {
  std::string text = "def forward(x, state):\n  items = {'x': x}\n";
  for (int64_t count = 0; count < statements; ++count) {
    text +=
        fmt::format("  if int(x[0, 0]) < {}: x = x * items.get('{}', state)\n", count + 1, count);
  }
  return text + "  return x\n";
}

using Writer = std::string (*)(int64_t statements);

int64_t operator_count(Module& module) {
  const std::unique_ptr<Graph> graph = module.method("forward").profiled_graph();
  return std::ranges::count(graph->body()->nodes_recursively(), NodeKind::call, &Node::kind);
}

std::unique_ptr<Module> profiled_module(const std::string& source) {
  auto module = std::make_unique<Module>(Source{"bench.py", source}, Options{.hot_after = 9});
  const auto zeros = [] {
    Tensor tensor = Tensor::empty(DType::float32, {8, 8});
    std::fill_n(tensor.data<float>(), tensor.numel(), 0.0F);
    return tensor;
  };
  module->call("forward", {zeros(), zeros()});
  return module;
}

/// The argument is about the number of operator nodes. Profiles and resume points come on top.
void optimize_graph(benchmark::State& state, Writer write) {
  constexpr int64_t sample = 500;
  const int64_t statements =
      state.range(0) * sample / operator_count(*profiled_module(write(sample)));
  const std::unique_ptr<Module> module = profiled_module(write(statements));
  std::unique_ptr<Graph> graph;
  for ([[maybe_unused]] auto iteration : state) {
    state.PauseTiming();
    // Freed after the next one is made, its memory would be left for the passes to sort out.
    graph.reset();
    graph = module->method("forward").profiled_graph();
    state.ResumeTiming();
    optimize(*graph);
  }
  state.counters["operators"] = static_cast<double>(operator_count(*module));
}

void sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(1'000)->Arg(10'000)->Unit(benchmark::kMillisecond);
}
BENCHMARK_CAPTURE(optimize_graph, views_and_writes, views_and_writes)->Apply(sizes);
BENCHMARK_CAPTURE(optimize_graph, in_place_chain, in_place_chain)->Apply(sizes);
BENCHMARK_CAPTURE(optimize_graph, many_guards, many_guards)->Apply(sizes);

}  // namespace
}  // namespace relight
