#pragma once

// Functions with constant weights, in both tiers. Elements are small multiples of 1/4, on which
// sums and products are exact in any order.

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "compiler/analysis/fusion_group.h"
#include "compiler/frontend/program.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/speculation.h"
#include "compiler/kernel/plan.h"
#include "compiler/pipeline.h"
#include "interpreter/tiering/engine.h"
#include "interpreter/tiering/function.h"
#include "runtime/tensor_copy.h"

namespace relight::weighted {

using Shapes = std::vector<Sizes>;

inline std::vector<Value> exact_tensors(const Shapes& shapes, uint32_t seed, DType dtype,
                                        uint32_t steps = 4) {
  std::mt19937 dice(seed);
  std::vector<Value> tensors;
  for (const Sizes& sizes : shapes) {
    const Tensor tensor = Tensor::empty(DType::float32, sizes);
    float* elements = tensor.data<float>();
    const float gain = dtype == DType::int8 ? 127 : 1;
    for (int64_t index = tensor.numel(); index-- > 0;)
      elements[index] =
          gain * (static_cast<float>(dice() % (2 * steps + 1)) / static_cast<float>(steps) - 1);
    tensors.emplace_back(converted(tensor, dtype));
  }
  return tensors;
}

/// A function whose last parameters are constants, as a module's weights are.
class Model {
 public:
  Model(const std::string& source, const std::vector<Value>& weights, Options options)
      : weights_(weights),
        engine_(std::move(options)),
        function_("forward", compile(source), engine_) {}

  Tensor call(std::vector<Value> arguments) {
    arguments.resize(arguments.size() + weights_.size());
    const ThreadPool::Scope threads(engine_.pool.get());
    stats = {};
    return function_.call(arguments, stats, nullptr, nullptr).as_tensor();
  }

  /// For what has been profiled.
  std::vector<GroupPlan> plans() {
    graph_ = function_.profiled_graph(std::nullopt);
    graph_->speculation().keeps_one_copy = engine_.weight_count > 0;
    optimize(*graph_, {.target = engine_.backend.target});
    std::vector<GroupPlan> all;
    for (const Node* node : graph_->body()->nodes_recursively()) {
      if (is_outermost_group(node)) all.push_back(plan_group(node, engine_.backend.target));
    }
    return all;
  }

  bool uses(std::string_view name) {
    plans();
    return std::ranges::count(graph_->body()->nodes_recursively(), name, &Node::name) > 0;
  }

  /// As if the model had many more weights than these.
  void keep_one_copy() { engine_.weight_count = int64_t{1} << 40; }

  int64_t compilations() { return engine_.compiler.stats().compilations; }

  CallStats stats;

 private:
  Method compile(const std::string& source) {
    Method method = parse_program({"test", source})->compile("forward");
    const Block* body = method.graph->body();
    Builder builder(body->head()->next());
    for (size_t index = 0; Var * parameter : body->parameters().last(weights_.size())) {
      const Value& weight = weights_[index++];
      weight.as_tensor().storage()->constancy().begin();
      parameter->replace_uses_with(builder.constant(weight));
    }
    return method;
  }

  std::vector<Value> weights_;
  Engine engine_;
  Function function_;
  std::unique_ptr<Graph> graph_;
};

inline void expect_close(const Tensor& got, const Tensor& expected, double tolerance) {
  ASSERT_EQ(got.dtype(), expected.dtype());
  ASSERT_EQ(got.sizes(), expected.sizes());
  EXPECT_EQ(dense_order(got.layout()), dense_order(expected.layout()));
  const Tensor a = contiguous(converted(got, DType::float64));
  const Tensor b = contiguous(converted(expected, DType::float64));
  const double* first = a.data<double>();
  const double* second = b.data<double>();
  for (int64_t index = a.numel(); index-- > 0;) {
    const bool is_close = std::abs(first[index] - second[index]) <= tolerance ||
                          (std::isnan(first[index]) && std::isnan(second[index]));
    if (!is_close) FAIL() << first[index] << " for " << second[index] << " at " << index;
  }
}

struct Case {
  std::string source;
  Shapes weights;
  /// The arguments of each call. The last is made twice more.
  std::vector<Shapes> calls;
  double tolerance = 0;
  DType dtype = DType::float32;
  std::vector<std::string> disabled;
  int64_t most_interpreted = 0;
  /// The weights are multiples of one over this.
  uint32_t weight_steps = 4;
  Target target = Target::host(3);
  std::optional<DType> weight_dtype;
  bool keeps_one_copy = false;
};

/// Returns the optimized model, after its last call.
inline std::unique_ptr<Model> compare_tiers(const Case& test) {
  SCOPED_TRACE(fmt::format("{} with {} on {}", test.source, test.weights, test.calls));
  const auto weights = [&] {
    return exact_tensors(test.weights, 99, test.weight_dtype.value_or(test.dtype),
                         test.weight_steps);
  };
  Model plain(test.source, weights(), {.jit = JitMode::off});
  auto model = std::make_unique<Model>(
      test.source, weights(),
      Options{.jit = JitMode::blocking,
              .threads = 3,
              .target = test.target.triple.empty() ? test.target : test.target.emulated_by_host(),
              .disabled_passes = test.disabled,
              .verify = true});
  if (test.keeps_one_copy) model->keep_one_copy();
  for (size_t call = 0; call < test.calls.size() + 2; ++call) {
    const Shapes& shapes = test.calls[std::min(call, test.calls.size() - 1)];
    expect_close(model->call(exact_tensors(shapes, call, test.dtype)),
                 plain.call(exact_tensors(shapes, call, test.dtype)), test.tolerance);
  }
  EXPECT_TRUE(model->stats.optimized);
  EXPECT_EQ(model->stats.bailouts, 0);
  if (test.disabled.empty()) EXPECT_LE(model->stats.interpreted_ops, test.most_interpreted);
  return model;
}

inline int64_t count_tiled(const std::vector<GroupPlan>& plans) {
  int64_t count = 0;
  for (const GroupPlan& plan : plans) {
    for (const Launch& launch : plan.launches) count += launch.kernel.tiles.has_value();
  }
  return count;
}

}  // namespace relight::weighted
