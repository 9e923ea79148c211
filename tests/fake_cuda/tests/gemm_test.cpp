#include <cmath>

#include "tests/fake_cuda/cublas/api.h"
#include "tests/fake_cuda/tests/device_fixture.h"

namespace fake_cuda {
namespace {

using testing::ElementsAre;
using testing::IsNan;

/// The arguments of a call. By default, a product of two matrices of 2 by 2 floats.
struct Product {
  Address a;
  Address b;
  Address c;
  Transpose transpose_a = Transpose::no;
  Transpose transpose_b = Transpose::no;
  int m = 2;
  int n = 2;
  int k = 2;
  int lda = 2;
  int batch_count = 1;
  int stride_b = 0;
  int stride_c = 0;
  DataType type = DataType::f32;
  ComputeType compute = ComputeType::f32;
};

class Gemms : public DeviceFixture {
 protected:
  void SetUp() override {
    DeviceFixture::SetUp();
    EXPECT_OK(cublasCreate_v2(&handle));
    EXPECT_OK(cublasSetStream_v2(handle, stream));
    product = {upload<float>({1, 2, 3, 4}), upload<float>({5, 6, 7, 8}), allocate(16)};
  }

  template <class Scalar = float>
  BlasStatus multiply(Scalar alpha = 1, Scalar beta = 0) {
    const Product& p = product;
    return cublasGemmStridedBatchedEx(handle, p.transpose_a, p.transpose_b, p.m, p.n, p.k, &alpha,
                                      p.a, p.type, p.lda, 0, p.b, p.type, 2, p.stride_b, &beta, p.c,
                                      p.type, 2, p.stride_c, p.batch_count, p.compute, -1);
  }

  std::vector<float> result(float alpha = 1, float beta = 0) {
    EXPECT_OK(multiply(alpha, beta));
    return download<float>(product.c, size_t{4} * product.batch_count);
  }

  Handle handle{};
  Product product{};
};

TEST_F(Gemms, AreColumnMajor) {
  const int64_t before = counters().gemms;
  EXPECT_THAT(result(), ElementsAre(23, 34, 31, 46));
  product.transpose_a = Transpose::yes;
  EXPECT_THAT(result(), ElementsAre(17, 39, 23, 53));
  product.transpose_b = Transpose::yes;
  EXPECT_THAT(result(), ElementsAre(19, 43, 22, 50));
  EXPECT_EQ(counters().gemms, before + 3);
}

TEST_F(Gemms, ScaleAndAccumulate) {
  product.c = upload<float>({1, 2, 3, 4});
  EXPECT_THAT(result(2, -1), ElementsAre(45, 66, 59, 88));
  product.k = 0;
  EXPECT_THAT(result(1, 2), ElementsAre(90, 132, 118, 176));
}

TEST_F(Gemms, FollowLeadingDimensionsAndBatchStrides) {
  product = {.a = upload<float>({1, 2, NAN, 3, 4}),
             .b = upload<float>({1, 0, 0, 1, 0, 2, 2, 0}),
             .c = allocate(32),
             .lda = 3,
             .batch_count = 2,
             .stride_b = 4,
             .stride_c = 4};
  EXPECT_THAT(result(), ElementsAre(1, 2, 3, 4, 6, 8, 2, 4));
}

TEST_F(Gemms, TakeEachFloatType) {
  const auto square = [&](DataType type, auto value, auto one) {
    const Address operand = upload(std::vector{value});
    product = {.a = operand,
               .b = operand,
               .c = allocate(sizeof value),
               .m = 1,
               .n = 1,
               .k = 1,
               .type = type,
               .compute = type == DataType::f64 ? ComputeType::f64 : ComputeType::f32};
    EXPECT_OK(multiply(one));
    return download<decltype(value)>(product.c, 1)[0];
  };
  EXPECT_EQ(square(DataType::f16, uint16_t{0x4200}, 1.0F), 0x4880);
  EXPECT_EQ(square(DataType::bf16, uint16_t{0x4040}, 1.0F), 0x4110);
  EXPECT_EQ(square(DataType::f64, 0.1, 1.0), 0.1 * 0.1);
}

TEST_F(Gemms, RefuseBadArguments) {
  const Product good = product;
  const auto refuses = [&](auto field, auto value, BlasStatus status, const char* text) {
    product = good;
    product.*field = value;
    EXPECT_FAILS(multiply(), status, text);
  };
  refuses(&Product::lda, 1, BlasStatus::invalid_value, "leading dimension of the matrix A");
  refuses(&Product::n, -1, BlasStatus::invalid_value, "negative");
  refuses(&Product::batch_count, 2, BlasStatus::invalid_value, "overlap");
  refuses(&Product::compute, ComputeType::f64, BlasStatus::not_supported, "compute type");
}

TEST_F(Gemms, FaultBeyondAnAllocation) {
  product.lda = 3;
  EXPECT_OK(multiply());
  EXPECT_FAILS(cuStreamSynchronize(stream), Status::illegal_address, "the matrix A, 20 bytes");
}

TEST_F(Gemms, SpoilAResultThatOverlapsAnOperand) {
  product.c = product.a;
  EXPECT_THAT(result(), testing::Each(IsNan()));
}

TEST_F(Gemms, UseTheWorkspaceUntilTheStreamIsSetAgain) {
  const Address workspace = allocate(256);
  EXPECT_FAILS(cublasSetWorkspace_v2(handle, workspace + 16, 16), BlasStatus::invalid_value,
               "aligned");
  EXPECT_OK(cublasSetWorkspace_v2(handle, workspace, 256));
  EXPECT_OK(cublasSetStream_v2(handle, stream));
  EXPECT_OK(cuMemFree_v2(workspace));
  EXPECT_THAT(result(), ElementsAre(23, 34, 31, 46));

  EXPECT_OK(cublasSetWorkspace_v2(handle, product.b, 16));
  EXPECT_THAT(result(), testing::Each(IsNan()));
}

TEST_F(Gemms, CanBeCaptured) {
  Handle graph{};
  Handle executable{};
  EXPECT_OK(cuStreamBeginCapture_v2(stream, CaptureMode::this_thread));
  EXPECT_OK(multiply(2.0F));
  EXPECT_OK(cuStreamEndCapture(stream, &graph));
  EXPECT_THAT(download<float>(product.c, 4), testing::Each(IsNan()));
  EXPECT_OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  EXPECT_OK(cuGraphLaunch(executable, stream));
  EXPECT_THAT(download<float>(product.c, 4), ElementsAre(46, 68, 62, 92));
}

TEST_F(Gemms, NeedACurrentContext) {
  close();
  EXPECT_FAILS(multiply(), BlasStatus::not_initialized, "no current context");
}

}  // namespace
}  // namespace fake_cuda
