// Vectors for numbered things: one-hot rows, and bags of the rows of a table.

#include <algorithm>

#include "runtime/element.h"
#include "runtime/operator/define.h"
#include "runtime/ops/indexing/families.h"
#include "runtime/ops/indexing/indices.h"
#include "runtime/ops/working_dtype.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr auto bag_numbers_layout = []<class Size>(const LayoutOf<Size>& starts,
                                                   const Size& length) {
  check_index_dtype(starts.dtype);
  return contiguous_layout<Size>(DType::int64, {length});
};

/// Gives each item of a sequence the last bag that starts at or before it.
constexpr auto bag_numbers = [](const Tensor& result, const Tensor& index_starts, int64_t length) {
  const Tensor wide = contiguous(converted(index_starts, DType::int64));
  const std::span<const int64_t> starts(wide.data<int64_t>(), wide.numel());
  check(starts.empty() ||
            (starts.front() == 0 && std::ranges::is_sorted(starts) && starts.back() <= length),
        "embedding_bag(): the offsets must rise from 0 to at most {}", length);
  int64_t* numbers = result.data<int64_t>();
  if (starts.empty()) std::fill_n(numbers, length, 0);
  for (int64_t bag = 0; bag < std::ssize(starts); ++bag) {
    const int64_t end = bag + 1 < std::ssize(starts) ? starts[bag + 1] : length;
    std::fill(numbers + starts[bag], numbers + end, bag);
  }
};

constexpr auto bag_sums_layout = []<class Size>(const LayoutOf<Size>& weight,
                                                const LayoutOf<Size>& indices,
                                                const LayoutOf<Size>& bags, const Size& count,
                                                const std::optional<LayoutOf<Size>>& scales) {
  check(weight.rank() > 0 && is_floating(weight.dtype),
        "embedding_bag(): the weight must be a table of floats");
  check_index_dtype(indices.dtype);
  check_index_dtype(bags.dtype);
  check(bags.sizes == indices.sizes, "embedding_bag(): each index needs a bag");
  if (scales) {
    check_same_dtype(weight, *scales);
    check(scales->sizes == indices.sizes,
          "embedding_bag(): per_sample_weights must have an element for each index");
  }
  SizesOf<Size> sizes = weight.sizes;
  sizes[0] = count;
  return contiguous_layout(weight.dtype, sizes);
};

/// `index_add` of scaled rows of `weight`, without a copy of them all.
constexpr auto bag_sums = [](const Tensor& result, const Tensor& weight, const Tensor& indices,
                             const Tensor& index_bags, int64_t count,
                             const std::optional<Tensor>& scales) {
  const Tensor rows = contiguous(checked_positions(indices, weight.sizes()[0]));
  const Tensor bags = contiguous(checked_positions(index_bags, count));
  if (result.numel() == 0) return;
  const int64_t width = result.numel() / count;
  const Tensor table = contiguous(weight);
  const DType dtype = working_dtype(weight.dtype());
  const Tensor sums = dtype == result.dtype() ? result : Tensor::empty(dtype, result.sizes());
  fill_with_number(sums, 0.0);
  const auto factors = scales ? std::optional(contiguous(converted(*scales, dtype))) : std::nullopt;
  const auto add_rows = [&]<class Stored, class Sum>() {
    const Stored* first_row = table.data<Stored>();
    Sum* first_sum = sums.data<Sum>();
    const int64_t* row_of = rows.data<int64_t>();
    const int64_t* bag_of = bags.data<int64_t>();
    const Sum* factor_of = factors ? factors->data<Sum>() : nullptr;
    for (int64_t item = 0, length = rows.numel(); item < length; ++item) {
      const Stored* row = first_row + row_of[item] * width;
      Sum* sum = first_sum + bag_of[item] * width;
      const Sum factor = factor_of != nullptr ? factor_of[item] : 1;
      for (int64_t column = 0; column < width; ++column) sum[column] += factor * row[column];
    }
  };
  switch (weight.dtype()) {
    case DType::float16:
      add_rows.operator()<Float16, float>();
      break;
    case DType::bfloat16:
      add_rows.operator()<BFloat16, float>();
      break;
    case DType::float32:
      return add_rows.operator()<float, float>();
    default:
      return add_rows.operator()<double, double>();
  }
  copy_elements(result, sums);
};

void define_bags(Registry& registry) {
  registry.add(opaque_into("relight::bag_numbers(Tensor index_starts, SymInt length) -> Tensor",
                           bag_numbers_layout, bag_numbers, checks_elements));
  registry.add(opaque_into(
      "relight::bag_sums(Tensor weight, Tensor indices, Tensor index_bags, SymInt count, Tensor? "
      "scales) -> Tensor",
      bag_sums_layout, bag_sums, checks_elements));
  // The largest elements of each bag, and the first rows of `weight` that have them.
  registry.add(composite(
      "relight::bag_maxima(Tensor weight, Tensor indices, Tensor bags, int count) -> (Tensor, "
      "Tensor)",
      R"(
      rows = weight.index_select(0, indices)
      maxima = weight.new_zeros([count, weight.size(1)])
      maxima = maxima.index_reduce(0, bags, rows, "amax", include_self=False)
      length = indices.numel()
      items = torch.where(rows < maxima.index_select(0, bags), length, torch.arange(length)[:, None])
      firsts = torch.full(maxima.size(), length).index_reduce(0, bags, items, "amin")
      return maxima, torch.cat([indices, indices.new_zeros([1])]).take(firsts)
  )"));

  // The modes are sum, mean and max. Padding goes to a further bag, which is then cut off. So does
  // what follows a closing offset, but in PyTorch only for plain sums in at most 32 bits.
  constexpr std::string_view results = "(Tensor, Tensor, Tensor, Tensor)";
  registry.add(composite(
      fmt::format("aten::embedding_bag.padding_idx(Tensor weight, Tensor indices, Tensor offsets, "
                  "bool scale_grad_by_freq, int mode, bool sparse, Tensor? per_sample_weights, "
                  "bool include_last_offset, int? padding_idx) -> {}",
                  results),
      R"(
      if weight.dim() != 2 or offsets.dim() != 1:
          raise RuntimeError("embedding_bag(): the weight must be 2-D, and the offsets 1-D")
      if mode < 0 or mode > 2 or (mode != 0 and per_sample_weights is not None):
          raise RuntimeError("embedding_bag(): unknown mode, or per_sample_weights without 'sum'")
      count = offsets.size(0) - int(include_last_offset)
      if count < 0:
          raise RuntimeError("embedding_bag(): include_last_offset needs at least one offset")
      rows = indices.flatten()
      is_plain = mode == 0 and padding_idx is None and weight.dtype != torch.float64
      numbers = ops.relight.bag_numbers(offsets if is_plain else offsets[:count], rows.size(0))
      bags = numbers
      if padding_idx is not None:
          if padding_idx < -weight.size(0) or padding_idx >= weight.size(0):
              raise RuntimeError("padding_idx must be within the number of embeddings")
          bags = numbers.masked_fill(rows == padding_idx % weight.size(0), count)
      sizes = bags.new_zeros([count + 1])
      if mode != 0:
          sizes.scatter_(0, bags, 1, reduce="add")
      if mode == 2:
          output, origins = ops.relight.bag_maxima(weight, rows, bags, count + 1)
      else:
          output = ops.relight.bag_sums(weight, rows, bags, count + 1, per_sample_weights)
          origins = sizes.clone()
      if mode == 1:
          output = output / sizes.clamp_min(1)[:, None]
      return output[:count], numbers, sizes[:count], origins[:count]
  )"));

  constexpr std::string_view parameters =
      "Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, int mode=0, "
      "bool sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False";
  const auto call_with = [](std::string_view padding) {
    return fmt::format(
        "return torch.embedding_bag(weight, indices, offsets, False, mode, False, "
        "per_sample_weights, include_last_offset, {})",
        padding);
  };
  registry.add(composite(fmt::format("aten::embedding_bag({}) -> {}", parameters, results),
                         call_with("None")));
  for (const std::string_view name : {"_embedding_bag", "_embedding_bag_forward_only"}) {
    registry.add(
        composite(fmt::format("aten::{}({}, int padding_idx=-1) -> {}", name, parameters, results),
                  call_with("None if padding_idx < 0 else padding_idx")));
  }
}

}  // namespace

void define_embeddings(Registry& registry) {
  registry.add(composite("aten::one_hot(Tensor self, int num_classes=-1) -> Tensor", R"(
      if self.dtype != torch.int64:
          raise RuntimeError("one_hot is only applicable to index tensor of type LongTensor")
      if num_classes <= 0 and self.numel() == 0:
          raise RuntimeError("one_hot cannot infer the number of classes from an empty tensor")
      classes = int(self.max()) + 1 if num_classes == -1 else num_classes
      return self.new_zeros(self.size() + [classes]).scatter_(-1, self.unsqueeze(-1), 1)
  )"));
  registry.add(composite(
      "aten::embedding_renorm_(Tensor(a!) self, Tensor indices, float max_norm, float norm_type) "
      "-> Tensor(a!)",
      R"(
      if self.dim() != 2:
          raise RuntimeError("embedding_renorm_(): the weight must be 2-D")
      rows = torch.index(self, [indices])
      norms = torch.linalg_vector_norm(rows, norm_type, [-1], True).double()
      scales = torch.where(norms > max_norm, max_norm / (norms + 1e-7), 1.0)
      return self.index_put_([indices], (rows * scales).to(self.dtype))
  )"));
  registry.add(composite(
      "aten::embedding_renorm(Tensor self, Tensor indices, float max_norm, float norm_type) -> "
      "Tensor",
      "return torch.embedding_renorm_(self.clone(), indices, max_norm, norm_type)"));
  define_bags(registry);
}

}  // namespace relight
