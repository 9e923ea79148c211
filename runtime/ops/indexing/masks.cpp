#include "runtime/ops/indexing/masks.h"

#include <bit>
#include <cstring>
#include <span>

#include "runtime/tensor_copy.h"

namespace relight {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Calls `visit(first, word)` for each eight flags, of which the word's bytes are 0 or 1.
template <class Visit>
void for_each_word(std::span<const std::byte> flags, const Visit& visit) {
  constexpr uint64_t low_bits = 0x0101'0101'0101'0101;
  size_t first = 0;
  for (uint64_t word = 0; first + sizeof(word) <= flags.size(); first += sizeof(word)) {
    std::memcpy(&word, &flags[first], sizeof(word));
    visit(first, word & low_bits);
  }
  if (first == flags.size()) return;
  uint64_t last = 0;
  std::memcpy(&last, &flags[first], flags.size() - first);
  visit(first, last & low_bits);
}

int64_t count_set(std::span<const std::byte> flags) {
  int64_t count = 0;
  // The product has the sum of the word's bytes in its highest one.
  for_each_word(flags, [&](size_t, uint64_t word) {
    count += static_cast<int64_t>(word * 0x0101'0101'0101'0101 >> 56);
  });
  return count;
}

}  // namespace

Tensor nonzero(const Tensor& self) {
  const Tensor mask = contiguous(converted(self, DType::boolean));
  const std::span<const std::byte> flags(mask.data<std::byte>(), mask.numel());
  const int64_t rank = self.rank();
  const int64_t count = count_set(flags);
  Tensor result = Tensor::empty(DType::int64, {count, rank});
  if (result.numel() == 0) return result;

  int64_t* row = result.data<int64_t>();
  const int64_t* end = row + count * rank;
  // The indices are carried on from the element before, which seldom takes a division.
  Sizes indices(rank, 0);
  int64_t previous = 0;
  for_each_word(flags, [&](size_t first, uint64_t word) {
    // Another thread may have set more flags since they were counted.
    for (; word != 0 && row != end; word &= word - 1) {
      const int64_t position = static_cast<int64_t>(first) + std::countr_zero(word) / 8;
      indices.back() += position - std::exchange(previous, position);
      for (int64_t dim = rank - 1; dim > 0 && indices[dim] >= self.sizes()[dim]; --dim) {
        indices[dim - 1] += indices[dim] / self.sizes()[dim];
        indices[dim] %= self.sizes()[dim];
      }
      for (const int64_t index : indices) *row++ = index;
    }
  });
  return result;
}

}  // namespace relight
