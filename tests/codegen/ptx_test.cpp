#include "compiler/cuda/ptx.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <unistd.h>

#include "runtime/support/error.h"
#include "tests/codegen/draft.h"
#include "tests/codegen/kernels.h"
#include "tests/codegen/runner.h"

namespace relight {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

std::vector<Kernel> every_kernel(bool with_libdevice) {
  std::vector<Kernel> kernels;
  for (const Primitive primitive : all_primitives()) {
    for (const Formula& formula : formulas_of(primitive)) {
      if (needs_libdevice(formula.steps.back()) && !with_libdevice) continue;
      kernels.push_back(PlainLaunch(PlainNest::dense(formula, 1000)).kernel);
    }
  }
  return kernels;
}

/// `condition ? a : b` in float64, on a grid given in slots, with two of the inputs as numbers.
Kernel strided_kernel() {
  return PlainLaunch({.body = formulas_of(Primitive::select).back(),
                      .extents = {2, 3, 4},
                      .strides = {{}, {1, 2, 6}, {}, {12, 4, 1}},
                      .extents_in_slots = true,
                      .strides_in_slots = true})
      .kernel;
}

std::string ptx_of(Primitive primitive, int compute_capability = 80) {
  const Kernel kernel = PlainLaunch(PlainNest::dense(formulas_of(primitive).front(), 1000)).kernel;
  return emit_ptx({.kernels = {kernel}}, compute_capability);
}

class Ptxas : public testing::TestWithParam<int> {};

TEST_P(Ptxas, AcceptsEveryPrimitiveAndDtype) {
  const std::string ptxas = cuda_home() + "/bin/ptxas";
  if (!std::filesystem::exists(ptxas)) GTEST_SKIP() << "needs the CUDA toolkit's " << ptxas;

  std::vector<Kernel> kernels = every_kernel(/*with_libdevice=*/true);
  kernels.push_back(strided_kernel());
  for (const Style style : Style::all(Device::cuda)) kernels.push_back(sample_loop_kernel(style));
  const std::string path = fmt::format("{}relight_{}.ptx", testing::TempDir(), getpid());
  std::ofstream(path) << emit_ptx({.kernels = kernels}, GetParam());
  const std::string command =
      fmt::format("'{0}' -O0 -arch=sm_{1} '{2}' -o '{2}.cubin'", ptxas, GetParam(), path);
  EXPECT_EQ(std::system(command.c_str()), 0);
  std::filesystem::remove(path);
  std::filesystem::remove(path + ".cubin");
}

INSTANTIATE_TEST_SUITE_P(Sm, Ptxas, testing::Values(75, 80, 90), testing::PrintToStringParamName());

/// Points CUDA_HOME at a folder that does not exist.
class PtxWithoutToolkit : public testing::Test {
 protected:
  void SetUp() override { setenv("CUDA_HOME", (testing::TempDir() + "no-toolkit").c_str(), 1); }
  void TearDown() override { setenv("CUDA_HOME", home_.c_str(), 1); }

 private:
  std::string home_ = cuda_home();
};

// ptxas may fuse a product and a sum unless each names its rounding.
TEST_F(PtxWithoutToolkit, RoundsEveryOperationExactly) {
  const std::string ptx = emit_ptx({.kernels = every_kernel(/*with_libdevice=*/false)}, 90);
  for (const char* exact : {"mul.rn.f32", "add.rn.f64", "div.rn.f32", "sqrt.rn.f32"}) {
    EXPECT_THAT(ptx, HasSubstr(exact));
  }
  for (const char* loose : {"\tmul.f", "\tadd.f", "\tsub.f", ".approx", ".ftz"}) {
    EXPECT_EQ(ptx.find(loose), std::string::npos) << loose;
  }
}

TEST_F(PtxWithoutToolkit, NamesTheFunctionThatNeedsIt) {
  EXPECT_THAT([] { ptx_of(Primitive::tan); },
              ThrowsMessage<Error>(ContainsRegex("tanf.*libdevice.*CUDA_HOME")));
}

TEST(Ptx, HasAnEntryForEachKernelAndAParameterForEachSlot) {
  const Kernel kernel = strided_kernel();
  const std::string ptx = emit_ptx({.kernels = {kernel, kernel}}, 80);
  EXPECT_THAT(ptx, HasSubstr(".entry kernel_0("));
  EXPECT_THAT(ptx, HasSubstr(".entry kernel_1("));
  EXPECT_THAT(ptx, HasSubstr(".f64 kernel_1_param_2"));
  EXPECT_THAT(ptx, HasSubstr(fmt::format(".u64 kernel_1_param_{}\n)", kernel.slot_count - 1)));
}

TEST(Ptx, StridesOverTheGridAndReadsThroughTheReadOnlyCache) {
  const std::string ptx = ptx_of(Primitive::exp);
  EXPECT_THAT(ptx, HasSubstr("%nctaid.x"));
  EXPECT_THAT(ptx, HasSubstr("ld.global.nc.f32"));
  EXPECT_THAT(ptx, Not(HasSubstr("call")));
}

TEST(Ptx, KeepsWhatIsWrittenInPlaceOutOfTheReadOnlyCache) {
  const Array x(DType::float32, 0);
  Draft draft({}, {1000});
  draft.write(x, {{1}}, draft.read(x, {{1}}) + 1);
  const std::string ptx = emit_ptx({.kernels = {draft.kernel()}}, 80);
  EXPECT_THAT(ptx, HasSubstr("ld.global.f32"));
  EXPECT_THAT(ptx, Not(HasSubstr("ld.global.nc")));
}

TEST(Ptx, FusesADotProductAndNeedsNoStack) {
  const std::string ptx = emit_ptx({.kernels = {sample_loop_kernel()}}, 80);
  EXPECT_THAT(ptx, HasSubstr("fma.rn.f32"));
  EXPECT_THAT(ptx, Not(HasSubstr(".local")));
}

TEST(Ptx, TargetsTheNewestArchitectureThatTheDeviceRuns) {
  EXPECT_THAT(ptx_of(Primitive::add, 87), HasSubstr(".target sm_86\n"));
  EXPECT_THAT(ptx_of(Primitive::add, 120), HasSubstr(".target sm_90\n"));
  EXPECT_THAT([] { ptx_of(Primitive::add, 70); }, ThrowsMessage<Error>(HasSubstr("75 or higher")));
}

TEST(Ptx, NeedsANewerVersionOnlyForManySlots) {
  Kernel kernel = strided_kernel();
  kernel.slot_count = 512;
  EXPECT_THAT(emit_ptx({.kernels = {kernel}}, 80), HasSubstr(".version 7.8"));
  kernel.slot_count = 513;
  EXPECT_THAT(emit_ptx({.kernels = {kernel}}, 80), HasSubstr(".version 8.1"));
  kernel.slot_count = 4096;
  EXPECT_THAT([&] { emit_ptx({.kernels = {kernel}}, 80); },
              ThrowsMessage<Error>(HasSubstr("at most 4095")));
}

}  // namespace
}  // namespace relight
