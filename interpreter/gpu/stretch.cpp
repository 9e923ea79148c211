#include "interpreter/gpu/stretch.h"

#include <algorithm>

#include <boost/container_hash/hash.hpp>

#include "interpreter/gpu/gpu_call.h"
#include "interpreter/gpu/stretch_outcome.h"

namespace relight {
namespace {

constexpr size_t most_entries = 128;
constexpr size_t most_sightings = 1021;
/// An entry gives way only after so many arrivals without it. Otherwise a cycle of more situations
/// than fit would record each of them again and again.
constexpr uint64_t arrivals_to_go_stale = 4096;

cuda::Extent extent_of(const Storage& storage) {
  return {cuda::address_of(storage.data()), storage.size()};
}

}  // namespace

/// The bases of its recording are those of the situation, the fault record if it has one, and the
/// fresh storages that are not empty.
struct Stretch::Plan {
  Plan(StretchOutcome made, cuda::Recorder recorder, std::span<const cuda::Extent> inputs,
       std::span<const cuda::Address> results)
      : outcome(std::move(made)), recording(std::move(recorder), inputs, results) {}

  StretchOutcome outcome;
  cuda::Recording recording;
  /// How far into its storage the first element of each of the situation's bases was.
  std::vector<int64_t> shifts;
  int64_t kernels = 0;
  int64_t interpreted_ops = 0;
};

struct Stretch::Take {
  GpuCall& gpu;
  Situation situation;
  int64_t kernels;
  int64_t interpreted_ops;
  cuda::Recorder recorder;
};

void Stretch::Discard::operator()(Take* take) const {
  take->gpu.queue().record_into(nullptr);
  delete take;
}

size_t Stretch::KeyHash::operator()(const Situation::Key& key) const {
  return boost::hash_range(key.begin(), key.end());
}

bool Stretch::replay(FrameState& frame, GpuCall& gpu, CallStats& stats, TakePtr& take) {
  // The host's own graph keeps the launches then.
  if (gpu.queue().is_captured() || !std::ranges::all_of(survey_.flags, &Constancy::holds))
    return false;
  Situation situation(survey_, frame);
  if (!situation.has_key() || (survey_.writes && situation.have_bases_in_common())) return false;
  bool should_record = false;
  const std::shared_ptr<Plan> plan = find(situation.key(), should_record);
  if (plan == nullptr && !should_record) return false;

  if (survey_.has_seen_writes) gpu.before_write();
  if (survey_.checks_indices) gpu.watch_faults();
  if (plan != nullptr) {
    play(*plan, situation, frame, gpu);
    stats.kernels += plan->kernels;
    stats.interpreted_ops += plan->interpreted_ops;
    return true;
  }
  gpu.queue().flush();
  take = TakePtr(new Take{gpu, std::move(situation), stats.kernels, stats.interpreted_ops});
  gpu.queue().record_into(&take->recorder);
  return false;
}

std::shared_ptr<Stretch::Plan> Stretch::find(const Situation::Key& key, bool& should_record) {
  const std::lock_guard lock(mutex_);
  ++arrivals_;
  if (const auto found = entries_.find(key); found != entries_.end()) {
    found->second.last_use = arrivals_;
    return found->second.plan;
  }
  const size_t hash = KeyHash()(key);
  sightings_.resize(most_sightings);
  should_record = std::exchange(sightings_[hash % most_sightings], hash) == hash && make_room();
  return nullptr;
}

bool Stretch::make_room() {
  if (entries_.size() < most_entries) return true;
  const auto oldest =
      std::ranges::min_element(entries_, {}, [](const auto& each) { return each.second.last_use; });
  if (arrivals_ - oldest->second.last_use < arrivals_to_go_stale) return false;
  entries_.erase(oldest);
  return true;
}

void Stretch::play(Plan& plan, const Situation& situation, FrameState& frame, GpuCall& gpu) const {
  cuda::Queue& queue = gpu.queue();
  SmallVector<cuda::Address, 16> bases;
  for (size_t base = 0; base < plan.shifts.size(); ++base)
    bases.push_back(cuda::address_of(situation.base(base).bytes()) - plan.shifts[base]);
  if (survey_.checks_indices) bases.push_back(cuda::address_of(gpu.fault_record()->data()));
  SmallVector<Ref<Storage>, 8> fresh;
  for (const cuda::Extent& extent : plan.outcome.fresh_storages()) {
    fresh.push_back(make_ref<Storage>(extent.size, &queue.stream()));
    if (extent.size > 0) bases.push_back(cuda::address_of(fresh.back()->data()));
  }
  plan.recording.replay(queue, {bases.data(), bases.size()});
  plan.outcome.reproduce(survey_, situation, {fresh.data(), fresh.size()}, frame);
}

void Stretch::keep(TakePtr take, const FrameState& frame, const CallStats& stats) {
  take->gpu.queue().flush();
  const Situation& situation = take->situation;
  std::vector<cuda::Extent> inputs;
  std::vector<int64_t> shifts;
  for (size_t base = 0; base < situation.bases().size(); ++base) {
    const Tensor& tensor = situation.base(base);
    const auto is_also_constant = [&](Operand operand) {
      return frame.read(operand).is_tensor() &&
             frame.read(operand).as_tensor().storage()->overlaps(*tensor.storage());
    };
    // An address could then belong to either.
    if (std::ranges::any_of(survey_.constants, is_also_constant)) return;
    inputs.push_back(extent_of(*tensor.storage()));
    shifts.push_back(tensor.bytes() - tensor.storage()->data());
  }
  if (situation.have_bases_in_common() || !situation.has_its_constancies()) return;
  if (survey_.checks_indices) inputs.push_back(extent_of(*take->gpu.fault_record()));

  std::shared_ptr<Plan> plan;
  std::optional<StretchOutcome> outcome =
      StretchOutcome::of(survey_, situation, frame, take->recorder);
  if (outcome && !take->recorder.is_spoiled()) {
    std::vector<cuda::Address> results;
    for (const cuda::Extent& extent : outcome->fresh_storages()) {
      if (extent.size > 0) results.push_back(extent.start);
    }
    plan = std::make_shared<Plan>(std::move(*outcome), std::move(take->recorder), inputs, results);
    plan->shifts = std::move(shifts);
    plan->kernels = stats.kernels - take->kernels;
    plan->interpreted_ops = stats.interpreted_ops - take->interpreted_ops;
  }
  const std::lock_guard lock(mutex_);
  entries_.try_emplace(situation.key(), Entry{std::move(plan), arrivals_});
}

}  // namespace relight
