#include <string>

#include <gtest/gtest.h>

#include "tests/codegen/comparison.h"

namespace relight {
namespace {

std::string name_of(const testing::TestParamInfo<Primitive>& test) {
  return std::string(info(test.param).name);
}

class CpuPrimitive : public testing::TestWithParam<Primitive> {};

TEST_P(CpuPrimitive, MatchesTheEvaluatorInVectors) {
  for (const Formula& formula : formulas_of(GetParam())) {
    Nest nest = Nest::dense(formula, special_extent);
    nest.extents_in_slots = true;
    EXPECT_TRUE(matches_evaluator(nest, Fill::special));
  }
}

TEST_P(CpuPrimitive, MatchesTheEvaluatorWhenHoistedAsAScalar) {
  for (const Formula& formula : formulas_of(GetParam())) {
    Nest nest = {.body = formula, .extents = {special_extent, 2}};
    nest.strides.assign(info(GetParam()).arity, {1, 0});
    nest.strides.push_back({2, 1});
    EXPECT_TRUE(matches_evaluator(nest, Fill::special));
  }
}

INSTANTIATE_TEST_SUITE_P(All, CpuPrimitive, testing::ValuesIn(all_primitives()), name_of);

}  // namespace
}  // namespace relight
