#include <algorithm>
#include <array>
#include <cerrno>
#include <cfenv>
#include <climits>
#include <cstdlib>
#include <fstream>
#include <string>
#include <system_error>

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "runtime/support/error.h"
#include "runtime/system/system.h"

namespace relight::os {
namespace {

constexpr int unlimited = INT_MAX;

/// Linux keeps cores only for each thread. The main thread's stand for the process's, as long as
/// the host has had no chance to pin it.
const cpu_set_t cores_at_start = []() noexcept {
  cpu_set_t cores = {};
  sched_getaffinity(getpid(), sizeof(cores), &cores);
  return cores;
}();

/// A control group without a quota has `max` in version 2, and -1 in version 1.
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

bool is_sealed(int descriptor) {
  constexpr int needed = F_SEAL_WRITE | F_SEAL_SHRINK;
  const int seals = fcntl(descriptor, F_GET_SEALS);
  return seals >= 0 && (seals & needed) == needed;
}

bool has_verity(int descriptor) {
  struct statx status = {};
  return statx(descriptor, "", AT_EMPTY_PATH, 0, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_VERITY) != 0;
}

bool is_in_an_image(int descriptor) {
  struct statfs system = {};
  return fstatfs(descriptor, &system) == 0 &&
         (system.f_type == SQUASHFS_MAGIC || system.f_type == EROFS_SUPER_MAGIC_V1);
}

}  // namespace

int allowed_cores() {
  // The kernel refuses a mask that is too short for the machine. This one has 8,192 bits.
  std::array<cpu_set_t, 8> mask{};
  if (sched_getaffinity(0, sizeof(mask), mask.data()) != 0) return 1;
  return CPU_COUNT_S(sizeof(mask), mask.data());
}

std::optional<int> quota_cores(const std::filesystem::path& root) {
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

void give_room(std::thread& thread, int cores) {
  cpu_set_t own;
  if (sched_getaffinity(0, sizeof(own), &own) != 0 || CPU_COUNT(&own) >= cores) return;
  if (cpu_set_t process; sched_getaffinity(getpid(), sizeof(process), &process) == 0) {
    CPU_OR(&own, &own, &process);
    pthread_setaffinity_np(thread.native_handle(), sizeof(own), &own);
  }
}

void make_ordinary(std::thread& thread) {
  int policy = SCHED_OTHER;
  sched_param priority = {};
  pthread_getschedparam(thread.native_handle(), &policy, &priority);
  if (policy == SCHED_FIFO || policy == SCHED_RR) {
    priority.sched_priority = 0;
    pthread_setschedparam(thread.native_handle(), SCHED_OTHER, &priority);
  }
  pthread_setaffinity_np(thread.native_handle(), sizeof(cores_at_start), &cores_at_start);
}

std::vector<std::string_view> processor_features() {
  std::vector<std::string_view> features;
  const auto add_if = [&](bool is_present, std::string_view name) {
    if (is_present) features.push_back(name);
  };
#ifdef __x86_64__
  features.emplace_back("x86-64");
  add_if(__builtin_cpu_supports("x86-64-v3"), "x86-64-v3");
  add_if(__builtin_cpu_supports("x86-64-v4"), "x86-64-v4");
  add_if(__builtin_cpu_supports("avxvnni"), "avxvnni");
  add_if(__builtin_cpu_supports("avx512vnni"), "avx512vnni");
#else
  features.emplace_back("aarch64");
  add_if((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0, "dotprod");
#endif
  return features;
}

bool traps_float_exceptions() { return fegetexcept() != 0; }

bool is_unchangeable(int descriptor) {
  return is_sealed(descriptor) || has_verity(descriptor) || is_in_an_image(descriptor);
}

std::pair<int64_t, int64_t> time_of_last_write(int descriptor) {
  struct stat status = {};
  fstat(descriptor, &status);
  return {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

int open_anonymous_file(const char* purpose) {
  const int descriptor = memfd_create(purpose, MFD_CLOEXEC);
  if (descriptor < 0)
    fail("cannot make a file in memory: {}", std::generic_category().message(errno));
  return descriptor;
}

const char* trusted_environment(const char* variable) { return secure_getenv(variable); }

size_t page_size() { return sysconf(_SC_PAGESIZE); }

std::span<std::byte> map_file(int descriptor, size_t offset, size_t size) {
  // Mapped for reading first: populating writable private pages would copy them.
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, descriptor,
                     static_cast<off_t>(offset));
  if (start == MAP_FAILED) return {};
  const std::span pages(static_cast<std::byte*>(start), size);
  if (mprotect(start, size, PROT_READ | PROT_WRITE) == 0) return pages;
  unmap(pages);
  return {};
}

// A hardened service may not make memory executable that was writable, but it may map a file.
std::span<std::byte> map_code(std::string_view code) {
  const int file = open_anonymous_file("relight-pack");
  void* start =
      write(file, code.data(), code.size()) == std::ssize(code)
          ? mmap(nullptr, code.size(), PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_POPULATE, file, 0)
          : MAP_FAILED;
  const int error = errno;
  close(file);
  if (start == MAP_FAILED)
    fail("cannot map machine code: {}", std::generic_category().message(error));
  announce_new_code();
  return {static_cast<std::byte*>(start), code.size()};
}

void unmap(std::span<std::byte> pages) { munmap(pages.data(), pages.size()); }

void prefer_huge_pages(std::span<std::byte> block) {
  const size_t lead = -reinterpret_cast<uintptr_t>(block.data()) % page_size();
  if (lead < block.size()) madvise(block.data() + lead, block.size() - lead, MADV_HUGEPAGE);
}

// An x86 core notices by itself. An ARM core may hold instructions that it has fetched ahead.
void announce_new_code() {
#ifdef __aarch64__
  syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0);
  syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0);
#endif
}

void* find_function(const char* name) { return dlsym(RTLD_DEFAULT, name); }

}  // namespace relight::os
