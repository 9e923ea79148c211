#include <gtest/gtest.h>
#include <sched.h>

#include "interpreter/tiering/compile_queue.h"

namespace relight {
namespace {

TEST(CompilerThread, DoesNotTakeTheCoreOfAPinnedMainThread) {
  cpu_set_t all = {};
  ASSERT_EQ(sched_getaffinity(0, sizeof(all), &all), 0);
  if (CPU_COUNT(&all) < 2) GTEST_SKIP() << "there is only one core";
  cpu_set_t one = {};
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);

  cpu_set_t compilers = {};
  CompileQueue queue(true);
  queue.submit([&] { sched_getaffinity(0, sizeof(compilers), &compilers); });
  queue.wait();
  sched_setaffinity(0, sizeof(all), &all);
  EXPECT_EQ(CPU_COUNT(&compilers), CPU_COUNT(&all));
}

}  // namespace
}  // namespace relight
