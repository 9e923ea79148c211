#pragma once

#include <filesystem>
#include <optional>

namespace relight {

/// How many threads can be busy at once: the least of the calling thread's affinity mask,
/// `cgroup_cores` and `OMP_NUM_THREADS`.
int usable_cores();

/// The strictest quota of this process's control group and those above it, in either version of
/// the interface, rounded up to whole cores. `root` holds `proc` and `sys`.
std::optional<int> cgroup_cores(const std::filesystem::path& root = "/");

}  // namespace relight
