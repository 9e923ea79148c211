#pragma once

// Weights that stay in their file's pages, which all processes share.
//
// A mapping alone is not safe: saving a model to the same path would end the process with SIGBUS,
// or change its weights. So a file is mapped only under a lease (see fcntl(2)). The kernel then
// holds up whoever opens it for writing, until a thread of ours has *detached* each storage: put a
// copy of its pages at the same address.

#include <cstddef>
#include <memory>

#include "runtime/tensor.h"

namespace relight {

class FileLease;

class MappedFile {
 public:
  /// Smaller storages are cheaper to copy.
  static constexpr size_t smallest_mapped = size_t{64} << 10;

  /// Maps nothing.
  MappedFile() = default;
  /// Also maps nothing if no lease is to be had: the file is another user's, it is open for
  /// writing, or its file system has none. `descriptor` is for reading only, and may be closed.
  explicit MappedFile(int descriptor);

  bool can_map(size_t size) const { return lease_ != nullptr && size >= smallest_mapped; }
  /// Null where the bytes must be copied instead. The storage may outlive this object, and writes
  /// to it do not reach the file.
  Ref<Storage> map(size_t offset, size_t size) const;

  /// Whether someone has set out to write to the file.
  bool has_changed() const;

 private:
  std::shared_ptr<FileLease> lease_;
};

/// Ends a storage's constancy, and detaches it, since doing that later could lose a write.
void end_constancy(const Storage& storage);

/// Whether the storage's bytes are still a file's.
bool is_mapped(const Storage& storage);

}  // namespace relight
