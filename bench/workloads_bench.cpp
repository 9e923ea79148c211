// The settled time of each model that `bench/race.py --export-only` has written to build/workloads.

#include <filesystem>

#include <benchmark/benchmark.h>

#include "compiler/frontend/archive/saved_value.h"
#include "interpreter/module/module.h"
#include "runtime/containers.h"

namespace relight {
namespace {

namespace fs = std::filesystem;

constexpr int warm_up_calls = 20;

void call_workload(benchmark::State& state, const fs::path& model) {
  const Value calls = load_value(fs::path(model).replace_extension(".calls"));
  const std::vector<Value>& arguments = calls.as_list().items.front().as_tuple();
  Module module(model, {.jit = JitMode::blocking});
  for (int call = 0; call < warm_up_calls; ++call) module.call("forward", arguments);
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(module.call("forward", arguments));
  }
}

bool register_workloads() {
  std::error_code not_exported;
  for (const fs::path& path : fs::directory_iterator("build/workloads", not_exported)) {
    if (path.extension() != ".pt") continue;
    benchmark::RegisterBenchmark(("workload/" + path.stem().string()).c_str(), call_workload, path)
        ->UseRealTime()
        ->Unit(benchmark::kMicrosecond);
  }
  return true;
}

[[maybe_unused]] const bool are_registered = register_workloads();

}  // namespace
}  // namespace relight
