#pragma once

// Weights that stay in their file's pages, which all processes share.
//
// Whoever writes to a mapped file changes the weights, or ends the process with SIGBUS. Neither a
// lease, which the kernel breaks after a while, nor permissions, a read-only mount or an immutable
// flag, which others can lift or bypass, rule that out. So a file is mapped only if nobody can ever
// write it: it is sealed, it has fs-verity, or its kind of file system has no way to write.

#include <cstddef>

#include "runtime/tensor.h"

namespace relight {

class MappedFile {
 public:
  /// Smaller storages are cheaper to copy.
  static constexpr size_t smallest_mapped = size_t{64} << 10;

  /// Maps nothing.
  MappedFile() = default;
  /// Also maps nothing if the file could change. `descriptor` stays open while this object lives.
  explicit MappedFile(int descriptor);

  bool can_map(size_t size) const { return size >= smallest_mapped && size <= file_size_; }
  /// Null where the bytes must be copied instead. The storage may outlive this object, and writes
  /// to it do not reach the file.
  Ref<Storage> map(size_t offset, size_t size) const;

 private:
  int descriptor_ = -1;
  /// 0 for a file that is not to be mapped.
  size_t file_size_ = 0;
};

}  // namespace relight
