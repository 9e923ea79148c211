#include "interpreter/bytecode/retreat.h"

#include <unordered_set>

namespace relight {
namespace {

/// What is in a container is left out, so a list that grows without end still meets the limit.
size_t bytes_of_temporaries(const FrameState& frame) {
  size_t bytes = 0;
  for (const Buffer& buffer : frame.arena) bytes += buffer.size();
  std::unordered_set<const Storage*> counted;
  for (const Value& value : frame.registers) {
    if (!value.is_tensor()) continue;
    const Storage& storage = *value.as_tensor().storage();
    if (!storage.is_borrowed() && !storage.constancy().has_begun() &&
        counted.insert(&storage).second) {
      bytes += storage.size();
    }
  }
  return bytes;
}

}  // namespace

void Retreat::close(const FrameState& frame) {
  arguments_.clear();
  overdraft_.emplace([&frame] { return bytes_of_temporaries(frame); });
}

}  // namespace relight
