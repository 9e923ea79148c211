#include "runtime/memory/mapped_file.h"

#include <span>

#include <sys/stat.h>

#include "runtime/memory/allocator.h"
#include "runtime/system/system.h"

namespace relight {
namespace {

class MappedStorage : public Storage {
 public:
  /// The storage's bytes are those of `pages` from `lead` on.
  MappedStorage(std::span<std::byte> pages, size_t lead)
      : Storage(Buffer::borrow(pages.subspan(lead))), pages_(pages) {}
  ~MappedStorage() override { os::unmap(pages_); }

 private:
  std::span<std::byte> pages_;
};

}  // namespace

MappedFile::MappedFile(int descriptor) : descriptor_(descriptor) {
  if (!os::is_unchangeable(descriptor)) return;
  if (struct stat status = {}; fstat(descriptor, &status) == 0) file_size_ = status.st_size;
}

Ref<Storage> MappedFile::map(size_t offset, size_t size) const {
  if (!can_map(size) || offset > file_size_ - size || offset % CachingAllocator::alignment != 0)
    return nullptr;
  const size_t lead = offset % os::page_size();
  const std::span pages = os::map_file(descriptor_, offset - lead, lead + size);
  return pages.empty() ? nullptr : make_ref<MappedStorage>(pages, lead);
}

}  // namespace relight
