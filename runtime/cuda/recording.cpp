#include "runtime/cuda/recording.h"

#include <algorithm>

namespace relight::cuda {
namespace {

/// Launching a graph costs about as much as launching two kernels.
constexpr size_t fewest_in_a_graph = 3;
/// A longer recording would take long to build, and its loop may never end.
constexpr size_t most_commands = 4096;

/// A temporary's place in the arena, and the commands between which it is needed.
struct Tenancy {
  size_t first_use;
  size_t last_use;
  size_t size;
  size_t offset = 0;
};

/// Puts the largest first, each as low as it fits. Returns the size of the arena.
size_t place(std::vector<Tenancy*> tenancies) {
  std::ranges::stable_sort(tenancies, std::greater(), &Tenancy::size);
  std::multimap<size_t, const Tenancy*> placed;
  size_t end = 0;
  for (Tenancy* each : tenancies) {
    for (const auto& [offset, other] : placed) {
      if (other->last_use < each->first_use || each->last_use < other->first_use) continue;
      if (offset >= each->offset + each->size) break;
      each->offset = std::max(each->offset, offset + other->size);
    }
    placed.emplace(each->offset, each);
    end = std::max(end, each->offset + each->size);
  }
  return end;
}

}  // namespace

void Recorder::add(const Command& command) {
  if (commands_.size() == most_commands) spoil();
  if (is_spoiled_) return;
  const size_t number = commands_.size();
  for_each_address(commands_.emplace_back(command), [&](Address address) {
    const auto above = latest_.upper_bound(address);
    std::optional<size_t>& target = targets_.emplace_back();
    if (above == latest_.begin()) return;
    Block& block = blocks_[std::prev(above)->second];
    if (!block.extent.contains(address)) return;
    target = std::prev(above)->second;
    block.first_use = block.first_use.value_or(number);
    block.last_use = number;
  });
}

void Recorder::add_block(Address start, size_t size) {
  if (is_spoiled_) return;
  const Extent extent = {start, size};
  auto other = latest_.lower_bound(start);
  if (other != latest_.begin() && blocks_[std::prev(other)->second].extent.overlaps(extent))
    --other;
  while (other != latest_.end() && blocks_[other->second].extent.overlaps(extent))
    other = latest_.erase(other);
  latest_[start] = blocks_.size();
  blocks_.push_back({extent});
}

Recording::Recording(Recorder recorder, std::span<const Extent> inputs,
                     std::span<const Address> results)
    : commands_(std::move(recorder.commands_)),
      bases_(inputs.size() + results.size() + 1),
      is_stale_(commands_.size()) {
  std::map<size_t, size_t> base_of_block;
  for (size_t base = inputs.size(); const Address result : results)
    base_of_block[recorder.latest_.at(result)] = base++;

  std::map<size_t, Tenancy> tenancy_of_block;
  std::vector<Tenancy*> tenancies;
  for (size_t number = 0; const auto& [extent, first_use, last_use] : recorder.blocks_) {
    if (first_use && !base_of_block.contains(number)) {
      tenancies.push_back(&(
          tenancy_of_block[number] = {*first_use, last_use, MemoryPool::block_size(extent.size)}));
    }
    ++number;
  }
  arena_size_ = place(std::move(tenancies));

  auto target = recorder.targets_.begin();
  for (size_t command = 0; command < commands_.size(); ++command) {
    for_each_address(commands_[command], [&](Address& address) {
      const auto patch = [&](Base& base, Address start, size_t shift = 0) {
        base.patches.push_back({command, &address, address - start + static_cast<int64_t>(shift)});
      };
      if (const std::optional<size_t> block = *target++) {
        const Address start = recorder.blocks_[*block].extent.start;
        const auto result = base_of_block.find(*block);
        if (result != base_of_block.end()) return patch(bases_[result->second], start);
        return patch(bases_.back(), start, tenancy_of_block[*block].offset);
      }
      const auto input =
          std::ranges::find_if(inputs, [&](const Extent& each) { return each.contains(address); });
      if (input != inputs.end()) patch(bases_[input - inputs.begin()], input->start);
    });
  }
}

void Recording::replay(Queue& queue, std::span<const Address> bases) {
  const Ref<Storage> arena = arena_size_ > 0 ? queue.stream().arena(arena_size_) : nullptr;
  const std::lock_guard lock(mutex_);
  for (size_t base = 0; base < bases.size(); ++base) move(bases_[base], bases[base]);
  if (arena != nullptr) move(bases_.back(), address_of(arena->data()));
  if (runs_.empty()) cut_into_runs(queue.stream().gpu());

  for (const auto& [begin, end, graph] : runs_) {
    for (size_t command = begin; command < end; ++command) {
      if (graph == nullptr) {
        queue.submit(commands_[command]);
      } else if (is_stale_[command]) {
        graph->update(command - begin, std::get<KernelLaunch>(commands_[command]));
        is_stale_[command] = false;
      }
    }
    if (graph != nullptr) queue.launch_graph(graph->handle(), static_cast<int64_t>(end - begin));
  }
  queue.flush();
}

void Recording::move(Base& base, Address start) {
  if (std::exchange(base.start, start) == start) return;
  for (const auto& [command, address, offset] : base.patches) {
    *address = start + offset;
    is_stale_[command] = true;
  }
}

/// Only a capture could put cuBLAS into a graph. The products that go to it are so large that the
/// host's time for them hardly counts.
void Recording::cut_into_runs(const Gpu& gpu) {
  const auto is_launch = [&](size_t command) {
    return std::holds_alternative<KernelLaunch>(commands_[command]);
  };
  for (size_t begin = 0, end = 0; begin < commands_.size(); begin = end) {
    while (end < commands_.size() && is_launch(end) == is_launch(begin)) ++end;
    Run& run = runs_.emplace_back(Run{begin, end});
    if (is_launch(begin) && end - begin >= fewest_in_a_graph)
      run.graph = LaunchGraph::of(gpu, std::span(commands_).subspan(begin, end - begin));
  }
  is_stale_.assign(commands_.size(), false);
}

}  // namespace relight::cuda
