#include "interpreter/bytecode/constant_pool.h"

#include <gtest/gtest.h>

#include "tests/interpreter/tiers.h"

namespace relight {
namespace {

TEST(ConstantPool, SharesOnlyWhatIsEqualInEveryByte) {
  ConstantPool pool;
  const Tensor first = pool.share(filled({100, 100}, 1));
  const Tensor twin = pool.share(filled({10'000}, 1));
  EXPECT_EQ(twin.storage(), first.storage());
  EXPECT_EQ(twin.sizes(), Sizes{10'000});

  const Tensor nearly = filled({100, 100}, 1);
  nearly.data<float>()[333] = 2;
  EXPECT_EQ(pool.share(nearly).storage(), nearly.storage());
}

TEST(ConstantPool, LetsGoOfWhatNoVersionHolds) {
  ConstantPool pool;
  const Tensor held = pool.share(filled({8}, 1));
  pool.share(filled({8}, 2));
  pool.release_unused();
  EXPECT_EQ(pool.share(filled({8}, 1)).storage(), held.storage());
  const Tensor again = filled({8}, 2);
  EXPECT_EQ(pool.share(again).storage(), again.storage());
}

}  // namespace
}  // namespace relight
