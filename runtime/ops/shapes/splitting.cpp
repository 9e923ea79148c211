// Lists of views. Each is built by a loop that the optimizer can unroll, after a query that checks
// the arguments and counts the parts.

#include <algorithm>

#include "runtime/operator/define.h"
#include "runtime/ops/shapes/families.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr auto split_count = []<class Size>(const LayoutOf<Size>& self, const Size& length,
                                            int64_t dim) {
  const Size& size = self.sizes[existing_dim(dim, self.rank())];
  check(length >= 0, "split expects split_size be non-negative, but got {}", hint(length));
  if (size == 0) return Size(1);
  check(length > 0, "split_size can only be 0 if the dimension's size is 0, but that is {}",
        hint(size));
  return ceil_div(size, length);
};

constexpr auto chunk_length = []<class Size>(const LayoutOf<Size>& self, const Size& chunks,
                                             int64_t dim) {
  check(chunks > 0, "chunk expects `chunks` to be greater than 0, got: {}", hint(chunks));
  return ceil_div(self.sizes[existing_dim(dim, self.rank())], chunks);
};

constexpr auto chunk_count = []<class Size>(const LayoutOf<Size>& self, const Size& chunks,
                                            int64_t dim) {
  const Size length = chunk_length(self, chunks, dim);
  const Size& size = self.sizes[wrap_dim(dim, self.rank())];
  // All the chunks are there if the last has an element, or if there are no elements to share.
  const bool has_all = wrapping_mul(length, chunks - 1) < size || size == 0;
  return has_all ? chunks : ceil_div(size, length);
};

constexpr auto listed_count = []<class Size>(const LayoutOf<Size>& self,
                                             const SizesOf<Size>& lengths, int64_t dim) {
  const Size& size = self.sizes[existing_dim(dim, self.rank())];
  Size total = 0;
  for (const Size& length : lengths) {
    check(length >= 0, "split_with_sizes expects no negative size, but got {}", hint(length));
    total = checked_add(total, length);
  }
  if (total != size) {
    fail("split_with_sizes expects sizes that sum to {}, but got {}", hint(size),
         sizes_text(lengths));
  }
  return int64_t{std::ssize(lengths)};
};

constexpr auto section_count = []<class Size>(const LayoutOf<Size>& self, Size sections,
                                              int64_t dim) {
  existing_dim(dim, self.rank());
  check(sections > 0, "number of sections must be larger than 0, got {}", hint(sections));
  return sections;
};

/// The first sections are one longer, where the size does not divide evenly.
constexpr auto section_start = []<class Size>(const LayoutOf<Size>& self, const Size& sections,
                                              int64_t dim, const Size& index) {
  const Size& size = self.sizes[existing_dim(dim, self.rank())];
  const Size longer = floor_mod(size, sections);
  return wrapping_add(wrapping_mul(index, floor_div(size, sections)), std::min(index, longer));
};

void define_counts(Registry& registry) {
  registry.add(query("relight::split_count(Tensor self, int length, int dim) -> int", split_count));
  registry.add(
      query("relight::chunk_length(Tensor self, int chunks, int dim) -> int", chunk_length));
  registry.add(query("relight::chunk_count(Tensor self, int chunks, int dim) -> int", chunk_count));
  registry.add(
      query("relight::listed_count(Tensor self, int[] lengths, int dim) -> int", listed_count));
  registry.add(
      query("relight::section_count(Tensor self, int sections, int dim) -> int", section_count));
  registry.add(query("relight::section_start(Tensor self, int sections, int dim, int index) -> int",
                     section_start));
}

}  // namespace

void define_splitting(Registry& registry) {
  define_counts(registry);
  registry.add(opaque("relight::first_slices(Tensor self, int dim, int count) -> Tensor[]",
                      [](const Tensor& self, int64_t dim, int64_t count) {
                        const int64_t available =
                            0 <= dim && dim < self.rank() ? self.sizes()[dim] : 0;
                        std::vector<Value> slices;
                        for (int64_t index = 0; index < std::min(count, available); ++index) {
                          const Layout slice =
                              without_dim(narrowed<int64_t>(self.layout(), dim, index, 1), dim);
                          slices.emplace_back(clone(self.view(slice)));
                        }
                        return Value::list(std::move(slices));
                      },
                      {.never_fails = true, .serves_exits = true}));
  registry.add(composite("aten::unbind.int(Tensor(a) self, int dim=0) -> Tensor(a)[]", R"(
      parts: List[Tensor] = []
      for i in range(self.size(dim)):
          parts.append(self.select(dim, i))
      return parts
  )"));
  registry.add(composite(
      "aten::split.Tensor(Tensor(a) self, SymInt split_size, int dim=0) -> Tensor(a)[]", R"(
      parts: List[Tensor] = []
      for i in range(ops.relight.split_count(self, split_size, dim)):
          parts.append(self.slice(dim, i * split_size, (i + 1) * split_size))
      return parts
  )"));
  registry.add(composite("aten::chunk(Tensor(a) self, int chunks, int dim=0) -> Tensor(a)[]", R"(
      parts: List[Tensor] = []
      length = ops.relight.chunk_length(self, chunks, dim)
      for i in range(ops.relight.chunk_count(self, chunks, dim)):
          parts.append(self.slice(dim, i * length, (i + 1) * length))
      return parts
  )"));
  registry.add(composite(
      "aten::split_with_sizes(Tensor(a) self, SymInt[] split_sizes, int dim=0) -> Tensor(a)[]", R"(
      parts: List[Tensor] = []
      start = 0
      for i in range(ops.relight.listed_count(self, split_sizes, dim)):
          parts.append(self.narrow(dim, start, split_sizes[i]))
          start += split_sizes[i]
      return parts
  )"));
  registry.add(
      composite("aten::split.sizes(Tensor(a) self, SymInt[] split_size, int dim=0) -> Tensor(a)[]",
                "return self.split_with_sizes(split_size, dim)"));
  registry.add(composite(
      "aten::tensor_split.sections(Tensor(a) self, SymInt sections, int dim=0) -> Tensor(a)[]", R"(
      parts: List[Tensor] = []
      for i in range(ops.relight.section_count(self, sections, dim)):
          start = ops.relight.section_start(self, sections, dim, i)
          end = ops.relight.section_start(self, sections, dim, i + 1)
          parts.append(self.slice(dim, start, end))
      return parts
  )"));
  registry.add(composite(
      "aten::tensor_split.indices(Tensor(a) self, SymInt[] indices, int dim=0) -> Tensor(a)[]", R"(
      parts: List[Tensor] = []
      start = 0
      for i in range(len(indices)):
          parts.append(self.slice(dim, start, indices[i]))
          start = indices[i]
      parts.append(self.slice(dim, start))
      return parts
  )"));
}

}  // namespace relight
