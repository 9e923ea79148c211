// LLVM rewrites combinations of steps, which no test of one primitive would show.

#include <algorithm>
#include <random>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "tests/codegen/comparison.h"

namespace relight {
namespace {

class RandomNest {
 public:
  explicit RandomNest(int seed) : random_(seed) {
    for (const Primitive primitive : all_primitives()) {
      // copy_sign would reveal the sign of a NaN, and a library call hides its operands from LLVM.
      if (primitive == Primitive::copy_sign) continue;
      if (info(primitive).kind == PrimitiveKind::library) continue;
      for (Formula& formula : formulas_of(primitive)) patterns_.push_back(std::move(formula));
    }
  }

  PlainNest make() {
    const DType dtype =
        coin() ? DType::float32 : pick(std::vector(all_dtypes.begin(), all_dtypes.end()));
    const int64_t columns = pick<int64_t>({3, 32, 45});
    PlainNest nest = {.extents = {2000 / columns, columns}, .extents_in_slots = coin()};
    for (uint32_t number = 0; number < 3; ++number) {
      steps_.push_back({Primitive::input, dtype, {}, number});
      nest.strides.push_back(
          pick<PlainNest::Strides>({{columns, 1}, {columns, 1}, {1, 0}, {1, 7}}));
    }
    while (steps_.size() < 30) try_step(pick(patterns_));
    nest.body.steps = steps_;
    for (uint32_t step = 3; step < steps_.size(); ++step) {
      if (used_.contains(step)) continue;
      nest.body.outputs.push_back(step);
      nest.strides.push_back({columns, 1});
    }
    return nest;
  }

 private:
  bool coin() { return random_() % 2 == 0; }

  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[random_() % choices.size()];
  }

  std::vector<uint32_t> steps_of(DType dtype) const {
    std::vector<uint32_t> found;
    for (uint32_t step = 0; step < steps_.size(); ++step) {
      if (steps_[step].dtype == dtype) found.push_back(step);
    }
    return found;
  }

  /// Adds the pattern's last step, if there are operands for it.
  void try_step(const Formula& pattern) {
    Step step = pattern.steps.back();
    const auto inputs = std::span(pattern.steps).first(info(step.primitive).arity);
    if (std::ranges::any_of(inputs, [&](const Step& x) { return steps_of(x.dtype).empty(); }))
      return;
    for (const Step& input : inputs) {
      const bool is_constant = inputs.size() > 1 && random_() % 4 == 0;
      const uint32_t operand = is_constant ? constant(input.dtype) : pick(steps_of(input.dtype));
      step.operands.at(input.immediate) = operand;
      used_.insert(operand);
    }
    steps_.push_back(step);
  }

  uint32_t constant(DType dtype) {
    const uint64_t mask = ~uint64_t{0} >> (64 - 8 * item_size(dtype));
    steps_.push_back({Primitive::constant, dtype, {}, pick(special_values(dtype)) & mask});
    return steps_.size() - 1;
  }

  std::mt19937 random_;
  std::vector<Formula> patterns_;
  std::vector<Step> steps_;
  std::set<uint32_t> used_;
};

TEST(CpuRandomFormula, MatchesTheEvaluator) {
  for (int seed = 0; seed < 30; ++seed) {
    EXPECT_TRUE(matches_evaluator(RandomNest(seed).make(), Fill::special)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace relight
