// Bad indices on a GPU. A kernel notes the first in a record, which the host reads when it next
// waits.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "compiler/ir/source.h"
#include "runtime/cuda/queue.h"
#include "runtime/support/error.h"

namespace relight {

/// The failure of an earlier node than the one that is running. It has its traceback already.
struct DeferredError : Error {
  using Error::Error;
};

/// The places that check indices, by the numbers under which kernels know them. Many threads may
/// use it.
class FaultSites {
 public:
  /// An empty `complaint` stands for the usual one.
  int64_t number_for(const LocationPtr& location, const std::string& complaint);
  /// Throws the `DeferredError` that a record tells of.
  [[noreturn]] void raise(const cuda::Queue::Words& record) const;

 private:
  using Site = std::pair<LocationPtr, std::string>;

  mutable std::mutex mutex_;
  std::map<Site, int64_t> numbers_;
  std::vector<const Site*> sites_;
};

/// A record without a fault, in the memory of the queue's stream.
Ref<Storage> make_fault_record(cuda::Queue& queue);
void blank_fault_record(cuda::Queue& queue, const Storage& record);
bool has_fault(const cuda::Queue::Words& record);

}  // namespace relight
