// What a call costs besides its kernels: dispatch, guards, bailouts and compilation.

#include <algorithm>

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include "interpreter/module/module.h"

namespace relight {
namespace {

const Options optimizing{.jit = JitMode::blocking, .threads = 1};
const Options interpreting{.jit = JitMode::off, .threads = 1};

Tensor ones(Sizes sizes) {
  Tensor tensor = Tensor::empty(DType::float32, std::move(sizes));
  std::fill_n(tensor.data<float>(), tensor.numel(), 1.0F);
  return tensor;
}

void warm_up(Module& module, const std::vector<Value>& arguments, int calls = 20) {
  for (int call = 0; call < calls; ++call) module.call("forward", arguments);
}

/// The time includes making the vector of arguments, as a host must.
void time_calls(benchmark::State& state, Module& module, const std::vector<Value>& arguments) {
  warm_up(module, arguments);
  for ([[maybe_unused]] auto iteration : state) module.call("forward", arguments);
}

void report_time_for_each(benchmark::State& state, const char* name, int64_t count) {
  using benchmark::Counter;
  state.counters[name] =
      Counter(static_cast<double>(count), Counter::kIsIterationInvariantRate | Counter::kInvert);
}

void time_expression(benchmark::State& state, const Options& options, const std::string& result) {
  Module module(Source{"bench.py", "def forward(x): return " + result}, options);
  time_calls(state, module, {ones({4})});
}

/// One guard, and no kernel.
void trivial_call(benchmark::State& state, const Options& options) {
  time_expression(state, options, "x.size(0) + 1");
}
BENCHMARK_CAPTURE(trivial_call, optimized, optimizing);
BENCHMARK_CAPTURE(trivial_call, interpreted, interpreting);

/// One guard, a fresh tensor and a launch.
void one_kernel_call(benchmark::State& state, const Options& options) {
  time_expression(state, options, "x + 1");
}
BENCHMARK_CAPTURE(one_kernel_call, optimized, optimizing);
BENCHMARK_CAPTURE(one_kernel_call, interpreted, interpreting);

constexpr int64_t iterations = 1000;

void tensor_loop(benchmark::State& state, const Options& options) {
  Module module(Source{"bench.py", R"(
def forward(x, n: int):
    for _ in range(n):
        x = x + 1
    return x
)"},
                options);
  time_calls(state, module, {ones({8}), iterations});
  report_time_for_each(state, "iteration", iterations);
}
BENCHMARK_CAPTURE(tensor_loop, optimized, optimizing);
BENCHMARK_CAPTURE(tensor_loop, interpreted, interpreting);

constexpr int64_t scalar_iterations = 100'000;

void scalar_loop(benchmark::State& state, const Options& options) {
  Module module(Source{"bench.py", R"(
def forward(n: int):
    total = 0.0
    for i in range(n):
        if i % 3 == 0:
            total = total * 0.5 + i
    return total
)"},
                options);
  time_calls(state, module, {scalar_iterations});
  report_time_for_each(state, "iteration", scalar_iterations);
}
BENCHMARK_CAPTURE(scalar_loop, optimized, optimizing);
BENCHMARK_CAPTURE(scalar_loop, interpreted, interpreting);

void scalar_loop_in_cpp(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) {
    int64_t count = scalar_iterations;
    benchmark::DoNotOptimize(count);
    double total = 0;
    for (int64_t i = 0; i < count; ++i) {
      if (i % 3 == 0) total = total * 0.5 + static_cast<double>(i);
    }
    benchmark::DoNotOptimize(total);
  }
  report_time_for_each(state, "iteration", scalar_iterations);
}
BENCHMARK(scalar_loop_in_cpp);

/// The arguments are the number of matrices whose layouts are checked, and whether their sizes are
/// symbols. The difference between two counts gives the cost of one more guarded argument.
void entry_guards(benchmark::State& state) {
  std::string parameters = "x0";
  std::string sum = "x0.size(0)";
  for (int64_t index = 1; index < state.range(0); ++index) {
    parameters += fmt::format(", x{}", index);
    sum += fmt::format(" + x{}.size(0)", index);
  }
  Module module(Source{"bench.py", fmt::format("def forward({}): return {}", parameters, sum)},
                optimizing);
  if (state.range(1) != 0) warm_up(module, std::vector<Value>(state.range(0), ones({5, 6})), 1);
  time_calls(state, module, std::vector<Value>(state.range(0), ones({3, 4})));
}
BENCHMARK(entry_guards)->ArgsProduct({{1, 17}, {0, 1}})->ArgNames({"tensors", "symbolic"});

constexpr auto cell_source = R"(
def forward(x, h, c):
    i, f, g, o = (x + h).chunk(4, 1)
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    return o.sigmoid() * c.tanh(), c
)";

std::vector<Value> cell_arguments(int64_t batch) {
  return {ones({batch, 64}), ones({batch, 64}), ones({batch, 16})};
}

/// Times one call of a fresh module that has had `earlier_calls` with a batch of 2.
void time_first_call(benchmark::State& state, int earlier_calls, int64_t batch) {
  const std::vector<Value> arguments = cell_arguments(batch);
  std::unique_ptr<Module> module;
  for ([[maybe_unused]] auto iteration : state) {
    state.PauseTiming();
    module = std::make_unique<Module>(Source{"bench.py", cell_source}, optimizing);
    warm_up(*module, cell_arguments(2), earlier_calls);
    state.ResumeTiming();
    module->call("forward", arguments);
  }
}

/// The call that compiles: passes, LLVM and assembly.
void compile_latency(benchmark::State& state) { time_first_call(state, 2, 2); }
BENCHMARK(compile_latency)->Unit(benchmark::kMillisecond)->Iterations(20);

/// Cuts and assembles the continuation, and interprets it.
void first_bailout(benchmark::State& state) { time_first_call(state, 3, 3); }
BENCHMARK(first_bailout)->Unit(benchmark::kMicrosecond)->Iterations(20);

/// A forced failure never leads to a recompilation. The function does next to nothing, so the time
/// is that of leaving optimized code and entering a continuation.
void cached_bailout(benchmark::State& state) {
  Options options = optimizing;
  options.fail_guard_every = 1;
  Module module(Source{"bench.py", "def forward(x): return x.size(0)"}, options);
  time_calls(state, module, {ones({4})});
}
BENCHMARK(cached_bailout);

}  // namespace
}  // namespace relight
