#include "compiler/passes/rewrites/product_choice.h"

#include <gtest/gtest.h>

namespace relight {
namespace {

using enum ProductMethod;

ProductShape linear(int64_t rows, int64_t columns, int64_t terms) {
  return {.kind = ProductShape::Kind::linear,
          .dtype = DType::float32,
          .results = rows * columns,
          .columns = columns,
          .terms = terms,
          .weights = columns * terms,
          .are_weights_constant = true,
          .may_grow = false,
          .may_broadcast = true};
}

TEST(ProductChoice, FusesSmallProductsAndTilesLargeOnes) {
  for (const Target& target : {Target::avx2(1), Target::avx512(8), Target::neon(4)}) {
    EXPECT_EQ(choose_method(linear(1, 64, 64), target), reduction);
    EXPECT_EQ(choose_method(linear(9999, 3, 3), target), reduction);
    EXPECT_EQ(choose_method(linear(100, 64, 64), target), tiles);
    EXPECT_EQ(choose_method(linear(1, 768, 768), target), tiles);
  }
}

TEST(ProductChoice, LeavesOnlyLargeProductsToCublas) {
  EXPECT_EQ(choose_method(linear(1, 768, 768), Target::gpu()), reduction);
  EXPECT_EQ(choose_method(linear(100, 768, 768), Target::gpu()), tiles);
  EXPECT_EQ(choose_method(linear(1000, 768, 768), Target::gpu()), library);
}

TEST(ProductChoice, LeavesToTheLibraryWhatNeitherSuits) {
  for (const DType dtype : {DType::int64, DType::bfloat16}) {
    ProductShape small = linear(1, 64, 64);
    small.dtype = dtype;
    EXPECT_EQ(choose_method(small, Target::host()), library);
  }
}

}  // namespace
}  // namespace relight
