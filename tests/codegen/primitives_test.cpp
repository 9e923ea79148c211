#include <string>

#include <gtest/gtest.h>

#include "runtime/formula/math_library.h"
#include "tests/codegen/comparison.h"
#include "tests/codegen/runner.h"
#include "tests/support/device.h"

namespace relight {
namespace {

std::string name_of(const testing::TestParamInfo<Primitive>& test) {
  return std::string(info(test.param).name);
}

/// A GPU's library rounds differently, and its polynomials always fuse.
std::vector<Formula> exact_formulas(Primitive primitive) {
  std::vector<Formula> formulas = formulas_of(primitive);
  if (tested_device == Device::cpu) return formulas;
  if (info(primitive).kind == PrimitiveKind::elementary && !uses_fused_multiply_add()) return {};
  std::erase_if(formulas,
                [](const Formula& formula) { return needs_libdevice(formula.steps.back()); });
  return formulas;
}

class Primitives : public testing::TestWithParam<Primitive> {
  void SetUp() override {
    if (exact_formulas(GetParam()).empty()) GTEST_SKIP() << "is not exact on a GPU";
  }
};

TEST_P(Primitives, MatchesTheEvaluatorInVectors) {
  for (const Formula& formula : exact_formulas(GetParam())) {
    PlainNest nest = PlainNest::dense(formula, special_extent);
    nest.extents_in_slots = true;
    EXPECT_TRUE(matches_evaluator(nest, Fill::special));
  }
}

TEST_P(Primitives, MatchesTheEvaluatorWhenHoistedAsAScalar) {
  for (const Formula& formula : exact_formulas(GetParam())) {
    PlainNest nest = {.body = formula, .extents = {special_extent, 2}};
    nest.strides.assign(info(GetParam()).arity, {1, 0});
    nest.strides.push_back({2, 1});
    EXPECT_TRUE(matches_evaluator(nest, Fill::special));
  }
}

INSTANTIATE_TEST_SUITE_P(All, Primitives, testing::ValuesIn(all_primitives()), name_of);

}  // namespace
}  // namespace relight
