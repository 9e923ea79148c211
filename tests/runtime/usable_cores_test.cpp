#include "runtime/support/usable_cores.h"

#include <cstdlib>
#include <set>

#include <gtest/gtest.h>
#include <sched.h>

#include "runtime/support/thread_pool.h"
#include "runtime/system/system.h"
#include "tests/support/files.h"
#include "tests/support/fork.h"

namespace relight {
namespace {

std::optional<int> cores_with(const std::string& groups, const Members& files) {
  const ScratchFolder root;
  const auto write = [&](const std::string& name, const std::string& contents) {
    std::filesystem::create_directories(std::filesystem::path(root.path(name)).parent_path());
    root.write(name, contents);
  };
  write("proc/self/cgroup", groups);
  for (const auto& [name, contents] : files) write("sys/fs/cgroup/" + name, contents);
  return os::quota_cores(root.path());
}

TEST(CgroupCores, AreTheStrictestQuotaRoundedUp) {
  EXPECT_EQ(cores_with("0::/\n", {{"cpu.max", "150000 100000\n"}}), 2);
  EXPECT_EQ(cores_with("0::/\n", {{"cpu.max", "max 100000\n"}}), std::nullopt);
  EXPECT_EQ(cores_with("0::/jobs/a:b/step\n", {{"jobs/cpu.max", "800000 100000\n"},
                                               {"jobs/a:b/cpu.max", "300000 100000\n"},
                                               {"jobs/a:b/step/cpu.max", "max 100000\n"}}),
            3);
  EXPECT_EQ(cores_with("", {}), std::nullopt);
}

TEST(CgroupCores, AreFoundInAContainerOfVersion1) {
  const std::string groups = "4:cpuset:/other\n3:cpu,cpuacct:/docker/1f2e\n0::/\n";
  Members files = {{"cpu/cpu.cfs_quota_us", "50000\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}};
  EXPECT_EQ(cores_with(groups, files), 1);
  files["cpu/cpu.cfs_quota_us"] = "-1\n";
  EXPECT_EQ(cores_with(groups, files), std::nullopt);
}

TEST(UsableCores, FollowOpenMpsVariableAndTheAffinityMask) {
  EXPECT_TRUE(succeeds_in_child([] {
    unsetenv("OMP_NUM_THREADS");
    const int all = usable_cores();
    for (const auto& [text, cores] :
         std::map<std::string, int>{{"1", 1}, {" 1,4", 1}, {"9999", all}, {"0", all}, {"", all}}) {
      setenv("OMP_NUM_THREADS", text.c_str(), 1);
      EXPECT_EQ(usable_cores(), cores) << text;
    }
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(ThreadPool::shared(0)->threads(), 1);
  }));
}

TEST(SharedPools, AreAsManyAsTheCoresHaveRoomFor) {
  const int cores = usable_cores();
  for (const int threads : {0, 1, 2, cores + 1}) {
    std::vector<std::shared_ptr<ThreadPool>> pools(2 * static_cast<size_t>(cores));
    std::ranges::generate(pools, [&] { return ThreadPool::shared(threads); });
    const int size = threads > 0 ? threads : cores;
    EXPECT_EQ(pools.back()->threads(), size);
    EXPECT_EQ(std::ssize(std::set(pools.begin(), pools.end())), std::max(cores / size, 1));
  }
}

}  // namespace
}  // namespace relight
