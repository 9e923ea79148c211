#include "runtime/memory/mapped_file.h"

#include <span>

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "runtime/memory/allocator.h"

namespace relight {
namespace {

class MappedStorage : public Storage {
 public:
  /// The storage's bytes are those of `pages` from `lead` on.
  MappedStorage(std::span<std::byte> pages, size_t lead)
      : Storage(Buffer::borrow(pages.subspan(lead))), pages_(pages) {}
  ~MappedStorage() override { munmap(pages_.data(), pages_.size()); }

 private:
  std::span<std::byte> pages_;
};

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

MappedFile::MappedFile(int descriptor) : descriptor_(descriptor) {
  if (!is_sealed(descriptor) && !has_verity(descriptor) && !is_in_an_image(descriptor)) return;
  if (struct stat status = {}; fstat(descriptor, &status) == 0) file_size_ = status.st_size;
}

Ref<Storage> MappedFile::map(size_t offset, size_t size) const {
  if (!can_map(size) || offset > file_size_ - size || offset % CachingAllocator::alignment != 0)
    return nullptr;
  const size_t lead = offset % static_cast<size_t>(sysconf(_SC_PAGESIZE));
  // Mapped for reading first: populating writable private pages would copy them. Without it, the
  // first call would pay for the page faults.
  void* start = mmap(nullptr, lead + size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, descriptor_,
                     static_cast<off_t>(offset - lead));
  if (start == MAP_FAILED) return nullptr;
  Ref<Storage> storage =
      make_ref<MappedStorage>(std::span(static_cast<std::byte*>(start), lead + size), lead);
  return mprotect(start, lead + size, PROT_READ | PROT_WRITE) == 0 ? storage : nullptr;
}

}  // namespace relight
