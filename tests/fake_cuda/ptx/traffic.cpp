#include "tests/fake_cuda/ptx/traffic.h"

#include <algorithm>
#include <set>

#include "tests/fake_cuda/ptx/warp.h"

namespace fake_cuda {
namespace {

constexpr size_t sector_size = 32;
constexpr size_t bank_count = 32;
constexpr size_t word_size = 4;

/// The words of one bank take turns. Lanes that name the same word share a turn.
int64_t extra_turns(const std::set<size_t>& words) {
  std::array<int64_t, bank_count> turns{};
  for (const size_t word : words) ++turns[word % bank_count];
  return std::max<int64_t>(std::ranges::max(turns) - 1, 0);
}

}  // namespace

void count_traffic(Warp& warp, const Reference& reference, const Pointers& pointers, Mask lanes) {
  const auto& [space, base, offset] = reference.operand;
  const size_t words_each = std::max<size_t>(reference.size / word_size, 1);
  std::set<Address> addresses;
  std::set<Address> sectors;
  // Shared memory serves as many lanes at a time as fill its banks once.
  std::vector<std::set<size_t>> words_by_phase(words_each);
  for_each_lane(lanes, [&](unsigned lane) {
    const Address address = warp[base][lane] + offset;
    const Space actual = space == Space::generic ? space_of(address) : space;
    if (actual == Space::global) {
      addresses.insert(address);
      sectors.insert(address / sector_size);
    } else if (actual == Space::shared) {
      const size_t first = (pointers[lane] - warp.block().shared.data()) / word_size;
      for (size_t word = first; word < first + words_each; ++word)
        words_by_phase[lane * words_each / warp_size].insert(word);
    }
  });
  FakeCudaTraffic& traffic = *warp.block().traffic;
  traffic.bytes += addresses.size() * reference.size;
  traffic.sectors += sectors.size();
  for (const std::set<size_t>& words : words_by_phase) traffic.bank_conflicts += extra_turns(words);
}

}  // namespace fake_cuda
