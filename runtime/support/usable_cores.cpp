#include "runtime/support/usable_cores.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>

#include <sched.h>

namespace relight {
namespace {

constexpr int unlimited = INT_MAX;

int affinity_cores() {
  // The kernel refuses a mask that is too short for the machine. This one has 8,192 bits.
  std::array<cpu_set_t, 8> mask{};
  if (sched_getaffinity(0, sizeof(mask), mask.data()) != 0) return 1;
  return CPU_COUNT_S(sizeof(mask), mask.data());
}

/// The variable may be a list, whose first number is for the outermost loops.
int openmp_threads() {
  const char* text = std::getenv("OMP_NUM_THREADS");
  int threads = 0;
  return text != nullptr && std::istringstream(text) >> threads && threads > 0 ? threads
                                                                               : unlimited;
}

/// A group without a quota has `max` in version 2, and -1 in version 1.
int quota_of(const std::filesystem::path& group, bool is_version_2) {
  int64_t quota = 0;
  int64_t period = 0;
  if (is_version_2) {
    std::ifstream(group / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return unlimited;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, unlimited));
}

}  // namespace

int usable_cores() {
  return std::min({affinity_cores(), cgroup_cores().value_or(unlimited), openmp_threads()});
}

std::optional<int> cgroup_cores(const std::filesystem::path& root) {
  int cores = unlimited;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // A container may have its own group at the top, and none of the folders on the path.
    std::filesystem::path group = root / "sys/fs/cgroup" / (is_version_2 ? "" : "cpu");
    cores = std::min(cores, quota_of(group, is_version_2));
    for (const std::filesystem::path& part : std::filesystem::path(path).relative_path())
      cores = std::min(cores, quota_of(group /= part, is_version_2));
  }
  return cores != unlimited ? std::optional(cores) : std::nullopt;
}

}  // namespace relight
