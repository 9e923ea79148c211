#include "compiler/cpu/cpu_compiler.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <stdexcept>
#include <string>

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "runtime/formula/expr.h"
#include "tests/codegen/comparison.h"
#include "tests/codegen/draft.h"

namespace relight {
namespace {

using testing::HasSubstr;
using testing::Not;

class CpuKernel : public testing::Test {
 protected:
  Expr input(uint32_t number, DType dtype = DType::float32) {
    return builder_.input(number, dtype);
  }
  Formula finish(std::initializer_list<Expr> outputs) { return builder_.finish(outputs); }
  Formula scaled_sum() { return finish({input(0) * 3 + input(1)}); }

 private:
  FormulaBuilder builder_;
};

Formula copy_of(DType dtype) { return {{{Primitive::input, dtype}}, {0}}; }

TEST_F(CpuKernel, RunsEveryLengthGivenInASlot) {
  for (const DType dtype : all_dtypes) {
    for (int64_t length = 1; length <= 131; ++length) {
      PlainNest nest = PlainNest::dense(copy_of(dtype), length);
      nest.extents_in_slots = true;
      ASSERT_TRUE(matches_evaluator(nest));
    }
  }
}

TEST_F(CpuKernel, RunsConstantLengthsAroundTheVectorWidths) {
  const Expr x = input(0);
  for (const Formula& body : {copy_of(DType::boolean), copy_of(DType::float16),
                              copy_of(DType::int64), finish({sin(x), x < 0})}) {
    for (const int64_t length : {1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127}) {
      EXPECT_TRUE(matches_evaluator(PlainNest::dense(body, length)));
    }
  }
}

TEST_F(CpuKernel, GathersAndScattersEveryDtype) {
  for (const DType dtype : all_dtypes) {
    for (const bool in_slots : {false, true}) {
      EXPECT_TRUE(matches_evaluator({.body = copy_of(dtype),
                                     .extents = {3, 67},
                                     .strides = {{1, 3}, {140, 2}},
                                     .extents_in_slots = in_slots,
                                     .strides_in_slots = in_slots}));
    }
  }
}

TEST_F(CpuKernel, TakesAStrideOfZeroOrOneFromASlot) {
  EXPECT_TRUE(matches_evaluator({.body = scaled_sum(),
                                 .extents = {4, 21},
                                 .strides = {{1, 0}, {0, 1}, {21, 1}},
                                 .strides_in_slots = true}));
}

TEST_F(CpuKernel, BroadcastsAlongAnySetOfAxes) {
  const Formula body = finish({exp(input(0)) * input(1)});
  for (int kept = 0; kept < 8; ++kept) {
    const PlainNest::Strides strides = {kept & 4 ? 57 : 0, kept & 2 ? 19 : 0, kept & 1};
    EXPECT_TRUE(matches_evaluator({body, {2, 3, 19}, {strides, {57, 19, 1}, {57, 19, 1}}}));
  }
}

TEST_F(CpuKernel, LeavesTheGapsBetweenRowsAlone) {
  for (const bool in_slots : {false, true}) {
    EXPECT_TRUE(matches_evaluator({scaled_sum(), {5, 3}, {{3, 1}, {0, 1}, {4, 1}}, in_slots}));
  }
}

TEST_F(CpuKernel, ReadsNumbersFromSlots) {
  const Expr scale = cast(input(1, DType::float64), DType::float32);
  const Expr shift = cast(input(2, DType::int64), DType::float32);
  const Expr flag = input(3, DType::boolean);
  const Formula body =
      finish({where(flag, input(0) * scale, input(0) + shift), flag, scale, shift});
  EXPECT_TRUE(matches_evaluator({body, {37}, {{1}, {}, {}, {}, {1}, {1}, {1}, {1}}}));
}

TEST_F(CpuKernel, WritesSeveralOutputsOfMixedWidths) {
  const Expr x = cast(input(0, DType::bfloat16), DType::float32);
  const Expr y = tanh(x) + cast(input(1, DType::int8), DType::float32);
  const Formula body =
      finish({y, y, cast(y, DType::float16), log(cast(y, DType::float64)), y < x, literal(x, 2)});
  EXPECT_TRUE(matches_evaluator(PlainNest::dense(body, 203)));
}

TEST_F(CpuKernel, KeepsEveryRoundingOfAChain) {
  const auto through = [](Expr x, DType dtype) { return cast(cast(x, dtype), DType::float32); };
  const Expr x = through(input(0), DType::float16);
  const Expr y = through(input(1), DType::float16);
  const Formula body = finish({through(through(x * y, DType::float16) + x, DType::float16),
                               through(x / 3, DType::bfloat16) - y, x * y + y, (x + 0.1) + 0.2,
                               x * 0 + 0, pow(x, 0.5), maximum(0, x), minimum(x, -0.0)});
  EXPECT_TRUE(matches_evaluator(PlainNest::dense(body, special_extent), Fill::special));
}

TEST_F(CpuKernel, RunsOnlyItsRange) {
  for (const bool in_slots : {false, true}) {
    PlainNest row = PlainNest::dense(scaled_sum(), 3 * range_alignment + 5);
    row.extents_in_slots = in_slots;
    EXPECT_TRUE(matches_evaluator(row, Fill::random, range_alignment, 2 * range_alignment));
    EXPECT_TRUE(matches_evaluator(row, Fill::random, 3 * range_alignment));

    const PlainNest grid = {scaled_sum(), {7, 11}, {{11, 1}, {1, 0}, {11, 1}}, in_slots};
    EXPECT_TRUE(matches_evaluator(grid, Fill::random, 2, 5));
  }
}

TEST_F(CpuKernel, CompilesEqualKernelsOnceWhileTheyAreHeld) {
  CpuCompiler compiler;
  const auto compile = [&](int64_t extent) {
    return compiler.compile(PlainLaunch(PlainNest::dense(scaled_sum(), extent)).kernel);
  };
  EXPECT_EQ(compiler.compiled_count(), 0);
  const auto first = compile(8);
  EXPECT_NE(compile(9), first);
  EXPECT_EQ(compile(8), first);
  EXPECT_EQ(compiler.compiled_count(), 2);

  compiler.unload_unused();
  EXPECT_EQ(compiler.compiled_count(), 1);
  EXPECT_EQ(compile(8), first);
  EXPECT_NE(*compile(9), nullptr);
}

TEST_F(CpuKernel, MasksOnlyWhereTheExtentIsUnknown) {
  PlainNest nest = PlainNest::dense(scaled_sum(), 100);
  EXPECT_THAT(CpuCompiler().llvm_ir(PlainLaunch(nest).kernel), Not(HasSubstr("llvm.masked")));
  nest.extents_in_slots = true;
  EXPECT_THAT(CpuCompiler().llvm_ir(PlainLaunch(nest).kernel), HasSubstr("llvm.masked.store"));
}

TEST_F(CpuKernel, ComputesOnceForARowWhatTheRowShares) {
  const PlainNest nest = {finish({sqrt(input(0)) * input(1)}), {4, 64}, {{1, 0}, {64, 1}, {64, 1}}};
  const std::string ir = CpuCompiler().llvm_ir(PlainLaunch(nest).kernel);
  EXPECT_THAT(ir, HasSubstr("llvm.sqrt.f32"));
  EXPECT_THAT(ir, Not(HasSubstr("llvm.sqrt.v")));
}

TEST_F(CpuKernel, PrintsAssembly) {
#ifdef __x86_64__
  const Kernel wide = PlainLaunch(PlainNest::dense(scaled_sum(), 64)).kernel;
  EXPECT_THAT(CpuCompiler(Target::avx512(1)).assembly(wide), HasSubstr("zmm"));
  EXPECT_THAT(CpuCompiler(Target::avx2(1)).assembly(wide),
              testing::AllOf(HasSubstr("ymm"), Not(HasSubstr("zmm"))));
#endif
  EXPECT_THAT(CpuCompiler().assembly(PlainLaunch(PlainNest::dense(scaled_sum(), 8)).kernel),
              HasSubstr("kernel:"));
}

TEST_F(CpuKernel, ThrowsOnAnIllTypedKernelAndCarriesOn) {
  const Kernel good = PlainLaunch(PlainNest::dense(finish({input(0) + input(1)}), 8)).kernel;
  Kernel bad = good;
  bad.inputs[1].dtype = DType::float64;
  CpuCompiler compiler;
  EXPECT_THROW(compiler.compile(bad), std::logic_error);
  EXPECT_NE(compiler.compile(good), nullptr);
}

TEST_F(CpuKernel, PrintsItsStructure) {
  const PlainNest nest = {.body = finish({input(0, DType::float64), input(1, DType::float64)}),
                          .extents = {2, 3},
                          .strides = {{0, 1}, {}, {3, 1}, {1, 2}},
                          .extents_in_slots = true};
  EXPECT_EQ(print_kernel(PlainLaunch(nest).kernel),
            "kernel over [$4, $5] with 6 slots\n"
            "input 0 : float64 at $0 by [0, 1]\n"
            "input 1 : float64 $1\n"
            "output 0 : float64 at $2 by [3, 1]\n"
            "output 1 : float64 at $3 by [1, 2]\n" +
                nest.body.str());
}

TEST_F(CpuKernel, PrintsItsLoopsAndReductions) {
  const Kernel kernel = sample_loop_kernel({.vectorizes_loops = true, .lanes = 24});
  EXPECT_EQ(print_kernel(kernel),
            "kernel over [4] with 4 slots, vectorizing loops, in 24 lanes\n"
            "loop 0 over [600]\n"
            "input 0 : int64 at $0 by [1]\n"
            "input 1 : float32 at $1 by [0] in loop 0 by [1] plus result 1\n"
            "input 2 : float32 at $2 by [600] in loop 0 by [1] in place\n"
            "input 3 : float32 reduces result 2 times result 3 in loop 0 from 0x0 by "
            "{%0 : float32 = input(0); %1 : float32 = input(1); %2 : float32 = add(%0, %1); "
            "return (%2)}\n"
            "output 0 : float32 at $3 by [600] in loop 0 by [1] in place\n" +
                kernel.body.str());
}

TEST_F(CpuKernel, NamesItselfToPerfOnRequest) {
  const std::string path = fmt::format("/tmp/perf-{}.map", getpid());
  std::filesystem::remove(path);
  CpuCompiler compiler;
  unsetenv("RELIGHT_PERF_MAP");
  compiler.compile(sample_loop_kernel());
  EXPECT_FALSE(std::filesystem::exists(path));

  setenv("RELIGHT_PERF_MAP", "1", 1);
  const KernelFunction code = *compiler.compile(sample_loop_kernel({true, true}));
  unsetenv("RELIGHT_PERF_MAP");
  uintptr_t start = 0;
  uint64_t size = 0;
  std::string name;
  std::ifstream(path) >> std::hex >> start >> size >> name;
  std::filesystem::remove(path);
  EXPECT_EQ(start, reinterpret_cast<uintptr_t>(code));
  EXPECT_GT(size, 100);
  EXPECT_EQ(name, "relight_rows_N_loop_N_lookup_dot_exp");
}

}  // namespace
}  // namespace relight
