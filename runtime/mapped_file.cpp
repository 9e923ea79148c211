#include "runtime/mapped_file.h"

#include <atomic>
#include <csignal>
#include <cstring>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <system_error>
#include <thread>
#include <tuple>
#include <utility>

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/allocator.h"
#include "runtime/error.h"

namespace relight {

/// Ends once the file is opened for writing, the process forks, or no storage needs it.
class FileLease {
 public:
  explicit FileLease(int descriptor);
  FileLease(const FileLease&) = delete;
  FileLease& operator=(const FileLease&) = delete;
  ~FileLease();

  int descriptor() const { return descriptor_; }
  bool is_held() const { return fcntl(descriptor_, F_GETLEASE) == F_RDLCK; }
  bool was_broken() const { return was_broken_; }

  /// Detaches the file's storages first. The caller holds the registry's lock.
  void give_up() const;

 private:
  /// Goes to the watcher alone, so the host's handlers stay as they are.
  static constexpr int wake_signal = SIGURG;

  void acquire() const;
  void watch();

  const int descriptor_;
  const pid_t process_ = getpid();
  std::atomic<bool> is_ending_ = false;
  std::atomic<bool> was_broken_ = false;
  std::unique_ptr<std::thread> watcher_;
};

namespace {

struct Pages {
  void* start;
  size_t size;
  const FileLease* lease;

  /// Other threads may go on reading. Returns false if there is no memory for the copy.
  bool detach() const {
    void* copy = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED) return false;
    std::memcpy(copy, start, size);
    if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED) return true;
    munmap(copy, size);
    return false;
  }
};

struct Registry {
  /// A child would share the leases but not their watchers, so a fork ends them.
  Registry() {
    const auto before = [] {
      get().mutex.lock();
      for (const FileLease* lease : get().leases) lease->give_up();
    };
    const auto after = [] { get().mutex.unlock(); };
    pthread_atfork(before, after, after);
  }

  /// Never destroyed, as a static of the host's may hold a model.
  static Registry& get() {
    static auto& registry = *new Registry();
    return registry;
  }

  std::mutex mutex;
  std::set<const FileLease*> leases;
  /// By the address of the storage's first byte.
  std::map<const std::byte*, Pages> attached;
};

/// Owns its pages, attached or not.
class MappedStorage : public Storage {
 public:
  MappedStorage(std::span<std::byte> bytes, Pages pages, std::shared_ptr<FileLease> lease)
      : Storage(Buffer::borrow(bytes)),
        key_(bytes.data()),
        pages_(pages),
        lease_(std::move(lease)) {}
  ~MappedStorage() override {
    Registry& registry = Registry::get();
    const std::lock_guard lock(registry.mutex);
    registry.attached.erase(key_);
    munmap(pages_.start, pages_.size);
  }

 private:
  const std::byte* key_;
  Pages pages_;
  std::shared_ptr<FileLease> lease_;
};

}  // namespace

FileLease::FileLease(int descriptor) : descriptor_(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)) {
  std::promise<void> attempt;
  std::future<void> attempted = attempt.get_future();
  try {
    watcher_ = std::make_unique<std::thread>([this, attempt = std::move(attempt)]() mutable {
      acquire();
      attempt.set_value();
      watch();
    });
  } catch (const std::system_error&) {
    // No thread, and so no lease.
    return;
  }
  attempted.wait();
}

FileLease::~FileLease() {
  {
    Registry& registry = Registry::get();
    const std::lock_guard lock(registry.mutex);
    registry.leases.erase(this);
    give_up();
  }
  if (getpid() != process_) {
    std::ignore = watcher_.release();
  } else if (watcher_ != nullptr) {
    is_ending_ = true;
    pthread_kill(watcher_->native_handle(), wake_signal);
    watcher_->join();
  }
  close(descriptor_);
}

void FileLease::acquire() const {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);

  Registry& registry = Registry::get();
  const std::lock_guard lock(registry.mutex);
  const f_owner_ex owner = {F_OWNER_TID, gettid()};
  if (fcntl(descriptor_, F_SETSIG, wake_signal) == 0 &&
      fcntl(descriptor_, F_SETOWN_EX, &owner) == 0 &&
      fcntl(descriptor_, F_SETLEASE, F_RDLCK) == 0) {
    registry.leases.insert(this);
  }
}

void FileLease::watch() {
  sigset_t wake;
  sigemptyset(&wake);
  sigaddset(&wake, wake_signal);
  for (int number = 0; sigwait(&wake, &number) == 0 && !is_ending_;) {
    const std::lock_guard lock(Registry::get().mutex);
    if (is_held()) continue;
    was_broken_ = true;
    give_up();
  }
}

void FileLease::give_up() const {
  bool is_needed = false;
  std::erase_if(Registry::get().attached, [&](const auto& entry) {
    if (entry.second.lease != this) return false;
    const bool is_detached = entry.second.detach();
    is_needed = is_needed || !is_detached;
    return is_detached;
  });
  if (!is_needed) fcntl(descriptor_, F_SETLEASE, F_UNLCK);
}

MappedFile::MappedFile(int descriptor) {
  struct stat status = {};
  if (fstat(descriptor, &status) != 0 || std::cmp_less(status.st_size, smallest_mapped)) return;
  auto lease = std::make_shared<FileLease>(descriptor);
  if (lease->is_held()) lease_ = std::move(lease);
}

Ref<Storage> MappedFile::map(size_t offset, size_t size) const {
  if (!can_map(size) || offset % CachingAllocator::alignment != 0) return nullptr;
  const size_t lead = offset % static_cast<size_t>(sysconf(_SC_PAGESIZE));
  Registry& registry = Registry::get();
  std::unique_lock lock(registry.mutex);
  struct stat status = {};
  if (!lease_->is_held() || fstat(lease_->descriptor(), &status) != 0) return nullptr;
  if (const auto end = static_cast<size_t>(status.st_size); size > end || offset > end - size) {
    return nullptr;
  }

  // Mapped for reading first: populating writable private pages would copy them. Without it, the
  // first call would pay for the page faults.
  void* start = mmap(nullptr, lead + size, PROT_READ, MAP_PRIVATE | MAP_POPULATE,
                     lease_->descriptor(), static_cast<off_t>(offset - lead));
  if (start == MAP_FAILED) return nullptr;
  const Pages pages = {start, lead + size, lease_.get()};
  std::byte* data = static_cast<std::byte*>(start) + lead;
  registry.attached.emplace(data, pages);
  lock.unlock();

  Ref<Storage> storage = make_ref<MappedStorage>(std::span(data, size), pages, lease_);
  return mprotect(start, pages.size, PROT_READ | PROT_WRITE) == 0 ? storage : nullptr;
}

bool MappedFile::has_changed() const { return lease_ != nullptr && lease_->was_broken(); }

void end_constancy(const Storage& storage) {
  if (storage.constancy().holds() && storage.is_borrowed()) {
    Registry& registry = Registry::get();
    const std::lock_guard lock(registry.mutex);
    if (const auto found = registry.attached.find(storage.data());
        found != registry.attached.end()) {
      if (!found->second.detach())
        throw OutOfMemory("out of memory for a copy of a weight that is written to");
      registry.attached.erase(found);
    }
  }
  storage.constancy().end();
}

bool is_mapped(const Storage& storage) {
  Registry& registry = Registry::get();
  const std::lock_guard lock(registry.mutex);
  return registry.attached.contains(storage.data());
}

}  // namespace relight
