#include "interpreter/gpu/faults.h"

#include "compiler/kernel/index_check.h"
#include "runtime/memory/memory_limit.h"
#include "runtime/ops/indexing/indices.h"

namespace relight {

int64_t FaultSites::number_for(const LocationPtr& location, const std::string& complaint) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = numbers_.try_emplace({location, complaint}, std::ssize(sites_));
  if (is_new) sites_.push_back(&entry->first);
  return entry->second;
}

void FaultSites::raise(const cuda::Queue::Words& record) const {
  const std::lock_guard lock(mutex_);
  const auto& [location, complaint] = *sites_.at(record[fault_site]);
  throw DeferredError(
      (complaint.empty() ? out_of_bounds(record[faulty_index], record[fault_size]) : complaint) +
      traceback_suffix(location));
}

Ref<Storage> make_fault_record(cuda::Queue& queue) {
  // It is no tensor of the module's.
  const MemoryLimit::Scope unlimited(nullptr);
  Ref<Storage> record = make_ref<Storage>(sizeof(cuda::Queue::Words), &queue.stream());
  blank_fault_record(queue, *record);
  return record;
}

void blank_fault_record(cuda::Queue& queue, const Storage& record) {
  queue.fill({record.data(), record.size()}, blank_fault_byte);
}

bool has_fault(const cuda::Queue::Words& record) { return record[fault_site] != blank_fault_word; }

}  // namespace relight
