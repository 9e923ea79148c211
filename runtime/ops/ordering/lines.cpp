#include "runtime/ops/ordering/lines.h"

#include <algorithm>
#include <vector>

#include <hwy/contrib/sort/vqsort.h>

#include "runtime/ops/ordering/sort_key.h"
#include "runtime/ops/working_dtype.h"
#include "runtime/shape/dims.h"
#include "runtime/support/thread_pool.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr int64_t elements_per_task = 4096;
/// A heap of the best so far is quickest where a line is this many times longer than it.
constexpr int64_t heap_ratio = 64;
/// Sorting in vectors has a fixed cost, which fewer keys do not repay.
constexpr size_t fewest_keys_for_vectors = 32;

/// The elements of one line, and the room for its positions. Both have one stride.
template <class T>
struct Line {
  const T* elements;
  int64_t length;
  int64_t* positions;
  int64_t count;
  int64_t stride;
  bool descending;

  T operator[](int64_t at) const { return elements[at * stride]; }
  Entry entry(int64_t at) const {
    const int64_t key = sort_key((*this)[at]);
    return {at, descending ? ~key : key};
  }
  void give_first(Entries entries) const {
    for (int64_t at = 0; at < count; ++at) positions[at * stride] = entries[at].position;
  }
};

/// The memory that the lines of one task take turns with.
struct Scratch {
  template <class T>
  Entries entries_of(const Line<T>& line) {
    entries.resize(line.length);
    for (int64_t at = 0; at < line.length; ++at) entries[at] = line.entry(at);
    return entries;
  }

  std::vector<Entry> entries;
  std::vector<uint64_t> words;
};

template <class Visit>
void for_each_line(const Tensor& result, const Tensor& self, int64_t dim, bool descending,
                   const Visit& visit) {
  if (result.numel() == 0) return;
  const Tensor elements = contiguous(converted(self, working_dtype(self.dtype())));
  const Layout chosen = at_least_vector(result.layout());
  dim = wrap_dim(dim, chosen.rank());
  const int64_t length = at_least_vector(self.layout()).sizes[dim];
  const int64_t count = chosen.sizes[dim];
  const int64_t stride = element_count(Sizes(chosen.sizes.begin() + dim + 1, chosen.sizes.end()));
  const auto visit_lines = [&](int64_t begin, int64_t end) {
    Scratch scratch;
    for (int64_t line = begin; line < end; ++line) {
      const auto start = [&](int64_t size) {
        return line / stride * size * stride + line % stride;
      };
      visit_working_dtype(elements.dtype(), [&]<class T>() {
        visit(Line<T>{elements.data<T>() + start(length), length,
                      result.data<int64_t>() + start(count), count, stride, descending},
              scratch);
      });
    }
  };
  parallel_for(result.numel() / count, ceil_div(elements_per_task, length), visit_lines);
}

template <class Key>
void sort_in_vectors(std::span<Key> keys) {
  const hwy::Sorter sorter;
  sorter(keys.data(), keys.size(), hwy::SortAscending());
}

template <class T>
void select_by_heap(const Line<T>& line, std::vector<Entry>& heap) {
  heap.resize(line.count);
  for (int64_t at = 0; at < line.count; ++at) heap[at] = line.entry(at);
  std::ranges::make_heap(heap, std::less());
  T worst = line[heap.front().position];
  for (int64_t at = line.count; at < line.length; ++at) {
    // This turns away nearly all, and a NaN on either side goes on to the exact test.
    if (line.descending ? line[at] <= worst : line[at] >= worst) continue;
    if (!(line.entry(at) < heap.front())) continue;
    std::ranges::pop_heap(heap, std::less());
    heap.back() = line.entry(at);
    std::ranges::push_heap(heap, std::less());
    worst = line[heap.front().position];
  }
  std::ranges::sort_heap(heap, std::less());
  line.give_first(heap);
}

/// A key and a position of 32 bits each make one word, which sorts twice as fast as an entry.
void sort_as_words(const Line<float>& line, std::vector<uint64_t>& words) {
  words.resize(line.length);
  const uint32_t flip = line.descending ? UINT32_MAX : 0;
  for (int64_t at = 0; at < line.length; ++at)
    words[at] = uint64_t{narrow_sort_key(line[at]) ^ flip} << 32 | static_cast<uint64_t>(at);
  if (words.size() < fewest_keys_for_vectors) {
    std::ranges::sort(words);
  } else {
    sort_in_vectors(std::span(words));
  }
  for (int64_t at = 0; at < line.count; ++at)
    line.positions[at * line.stride] = static_cast<uint32_t>(words[at]);
}

}  // namespace

void sort_entries(Entries entries) {
  if (entries.size() < fewest_keys_for_vectors) return std::sort(entries.begin(), entries.end());
  // Highway's wide keys are unsigned.
  const auto flip_signs = [&] {
    for (Entry& entry : entries) entry.key ^= INT64_MIN;
  };
  static_assert(sizeof(Entry) == sizeof(hwy::uint128_t));
  flip_signs();
  sort_in_vectors(std::span(reinterpret_cast<hwy::uint128_t*>(entries.data()), entries.size()));
  flip_signs();
}

void choose_positions(const Tensor& result, const Tensor& self, int64_t dim,
                      const std::function<void(Entries)>& choose) {
  for_each_line(result, self, dim, false, [&](const auto& line, Scratch& scratch) {
    choose(scratch.entries_of(line));
    line.give_first(scratch.entries);
  });
}

void find_first_positions(const Tensor& result, const Tensor& self, int64_t dim, bool descending) {
  for_each_line(result, self, dim, descending, []<class T>(const Line<T>& line, Scratch& scratch) {
    if (line.count <= std::max<int64_t>(line.length / heap_ratio, 1))
      return select_by_heap(line, scratch.entries);
    if constexpr (std::is_same_v<T, float>) {
      if (line.length <= UINT32_MAX) return sort_as_words(line, scratch.words);
    }
    sort_entries(scratch.entries_of(line));
    line.give_first(scratch.entries);
  });
}

}  // namespace relight
