// Long straight programs, such as tracing makes of a loop. The work of compiling one must grow no
// faster than it does.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "compiler/analysis/code_size.h"
#include "compiler/deopt/baseline.h"
#include "compiler/frontend/program.h"
#include "compiler/kernel/kernel.h"
#include "compiler/pipeline.h"
#include "interpreter/events.h"
#include "interpreter/module/module.h"
#include "runtime/support/error.h"
#include "runtime/tensor_copy.h"
#include "runtime/value_text.h"

namespace relight {
namespace {

/// `text` once for each step, with `{0}` as its number.
std::string repeated(int steps, std::string_view text) {
  std::string all;
  for (int step = 0; step < steps; ++step) all += fmt::format(fmt::runtime(text), step);
  return all;
}

/// Keeps a result of each step to the end, and uses it halfway too. One step may do more.
std::string recurrence(int steps) {
  return "def forward(state, special: int):\n" +
         repeated(steps,
                  "  state.add_(1)\n  if int(state) == special: state.add_(1000)\n  y{0} = state * "
                  "1\n") +
         "  middle = y0\n" + repeated(steps, "  middle = middle + y{0}\n") +
         repeated(steps, "  state.add_(1)\n") + "  return int(middle), int(torch.stack([" +
         repeated(steps, "y{0}, ") + "]).sum())\n";
}

std::unique_ptr<Graph> baseline_of(const std::string& source) {
  std::unique_ptr<Graph> graph = parse_program(Source{"test.py", source})->compile("forward").graph;
  tidy_baseline(*graph);
  instrument_baseline(*graph);
  return graph;
}

Tensor zeros(Sizes sizes) {
  Tensor tensor = Tensor::empty(DType::float32, std::move(sizes));
  fill_with_number(tensor, 0);
  return tensor;
}

TEST(LongPrograms, HaveResumePointsOfModestSize) {
  size_t most_operands = 0;
  const std::unique_ptr<Graph> graph = baseline_of(recurrence(800));
  for (const Node* node : graph->body()->nodes_recursively()) {
    if (node->is(NodeKind::resume_point))
      most_operands = std::max(most_operands, node->inputs().size());
  }
  EXPECT_LT(most_operands, 250);
}

TEST(LongPrograms, ResumeWithAllThatWasWaiting) {
  Module module(Source{"test.py", recurrence(300)}, {.jit = JitMode::blocking, .verify = true});
  CallStats stats;
  const auto call = [&](int64_t special) {
    return to_text(module.call("forward", {zeros({1}), special}, &stats));
  };
  for (int64_t warming = 0; warming < 3; ++warming) EXPECT_EQ(call(-warming), "(45151, 45150)");
  EXPECT_EQ(call(291), "(55151, 55150)");
  EXPECT_TRUE(stats.optimized);
  EXPECT_EQ(stats.bailouts, 1);
}

TEST(LongPrograms, CanBeAbandonedWithinAPass) {
  const std::unique_ptr<Graph> graph = baseline_of(recurrence(100));
  bool has_ended_a_pass = false;
  EXPECT_THROW(optimize(*graph, {.after_pass = [&](std::string_view,
                                                   const Graph&) { has_ended_a_pass = true; },
                                 .poll = [] { fail("stop"); }}),
               Error);
  EXPECT_FALSE(has_ended_a_pass);
}

/// Of a program that makes `step` forty times.
int64_t largest_kernel_for(std::string_view step, const Sizes& sizes) {
  const std::string source = "def forward(x, w):\n" + repeated(40, step) + "  return x\n";
  int64_t largest = 0;
  Options options = {.jit = JitMode::blocking};
  options.observer = [&](const Event& event) {
    if (const auto* loaded = std::get_if<Event::LoadedKernel>(&event.what))
      largest = std::max(largest, code_size(loaded->kernel->body));
  };
  Module module(Source{"test.py", source}, options);
  for (int call = 0; call < 3; ++call) module.call("forward", {zeros(sizes), zeros({4, 1})});
  EXPECT_GT(largest, 0);
  return largest;
}

TEST(LongPrograms, MakeKernelsOfBoundedSize) {
  EXPECT_LE(largest_kernel_for("  x = x.sin().cos()\n", {100}), largest_unrolled);
  EXPECT_LE(largest_kernel_for("  x = torch.sin(x * w)\n", {100, 4, 4}), largest_unrolled);
  EXPECT_LE(largest_kernel_for("  x = x.softmax(-1)\n", {4, 4, 100}), largest_unrolled);
}

}  // namespace
}  // namespace relight
