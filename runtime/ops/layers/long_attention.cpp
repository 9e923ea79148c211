// Attention for a strip of queries at a time, so that the interpreter never holds all the scores.
// The optimizer spells it out again, as its chains run in strips anyway.

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/device.h"
#include "runtime/operator/define.h"
#include "runtime/ops/layers/families.h"
#include "runtime/ops/products/product.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr int64_t most_scores_at_once = int64_t{1} << 22;
constexpr int64_t scores_in_a_strip = int64_t{1} << 19;
/// Fewer queries would not repay reading the keys. This many have about as many scores as the keys
/// have elements.
constexpr int64_t fewest_queries = 64;

constexpr double hidden = -std::numeric_limits<double>::infinity();

constexpr auto is_long = []<class Size>(const LayoutOf<Size>& query, const LayoutOf<Size>& key,
                                        const LayoutOf<Size>& value) {
  if (DeviceScope::is_gpu() || std::min({query.rank(), key.rank(), value.rank()}) < 2) {
    return false;
  }
  const Size& queries = query.sizes[query.rank() - 2];
  if (provably_at_most(queries, Size(fewest_queries))) return false;
  Size scores = key.sizes[key.rank() - 2];
  for (int64_t dim = 0; dim + 1 < query.rank(); ++dim)
    scores = wrapping_mul(scores, query.sizes[dim]);
  return scores > most_scores_at_once && queries > fewest_queries;
};

template <class Size>
SizesOf<Size> score_sizes(const LayoutOf<Size>& query, const LayoutOf<Size>& key,
                          const std::optional<LayoutOf<Size>>& mask) {
  check(query.dtype == DType::float32 || query.dtype == DType::float64,
        "expected float32 or float64 queries");
  check_same_dtype(query, key);
  check(query.rank() >= 2 && key.rank() >= 2 && query.sizes.back() == key.sizes.back(),
        "the queries and the keys of an attention must be equally wide");
  SizesOf<Size> sizes = broadcast_sizes(batch_sizes(query), batch_sizes(key));
  sizes.push_back(query.sizes[query.rank() - 2]);
  sizes.push_back(key.sizes[key.rank() - 2]);
  check(sizes.back() > 0, "expected at least one key");
  if (mask) {
    check(promote_types(mask->dtype, query.dtype) == query.dtype, "the mask's dtype is too wide");
    broadcast_layout(*mask, sizes);  // Fails unless it can be.
  }
  return sizes;
}

constexpr auto attended_layout =
    []<class Size>(const LayoutOf<Size>& query, const LayoutOf<Size>& key,
                   const LayoutOf<Size>& value, const std::optional<LayoutOf<Size>>& mask) {
      const SizesOf<Size> scores = score_sizes(query, key, mask);
      check_same_dtype(query, value);
      check(value.rank() >= 2 && value.sizes[value.rank() - 2] == scores.back(),
            "an attention must have as many values as keys");
      SizesOf<Size> sizes =
          broadcast_sizes(SizesOf<Size>(scores.begin(), scores.end() - 2), batch_sizes(value));
      sizes.push_back(scores[scores.size() - 2]);
      sizes.push_back(value.sizes.back());
      return contiguous_layout(query.dtype, std::move(sizes));
    };

constexpr auto totals_layout = []<class Size>(const LayoutOf<Size>& query,
                                              const LayoutOf<Size>& key,
                                              const std::optional<LayoutOf<Size>>& mask) {
  SizesOf<Size> sizes = score_sizes(query, key, mask);
  sizes.pop_back();
  return contiguous_layout(query.dtype, std::move(sizes));
};

Tensor call(std::string_view name, std::vector<Value> arguments) {
  return Registry::builtin().get(name).call(arguments).as_tensor();
}

Tensor choose(const Tensor& condition, const Tensor& tensor, double otherwise) {
  return call("aten::where.self", {condition, tensor, number_tensor(otherwise)});
}

Tensor rows_of(const Tensor& tensor, int64_t first, int64_t count) {
  return tensor.view(narrowed(tensor.layout(), tensor.rank() - 2, first, count));
}

Tensor causal_mask(int64_t first_query, int64_t queries, int64_t keys) {
  Tensor mask = Tensor::empty(DType::boolean, {queries, keys});
  for (int64_t query = 0; query < queries; ++query) {
    bool* row = mask.data<bool>() + query * keys;
    bool* unseen = std::fill_n(row, std::min(first_query + query + 1, keys), true);
    std::fill(unseen, row + keys, false);
  }
  return mask;
}

/// The terms of a softmax for some queries: `exp(scores - peaks)`, and their sums.
struct Strip {
  Tensor peaks;
  Tensor powers;
  Tensor sums;

  Tensor sees_a_key() const { return call("aten::ne.Scalar", {peaks, hidden}); }
};

/// Fills the rows of `result`, one for each query, with what `finish` makes of their strip.
template <class Finish>
void fill_by_strips(const Tensor& result, const Tensor& query, const Tensor& key,
                    const std::optional<Tensor>& mask, bool is_causal, std::optional<double> scale,
                    const Finish& finish) {
  if (result.numel() == 0) return;
  const Sizes sizes = score_sizes<int64_t>(query.layout(), key.layout(), std::nullopt);
  const int64_t queries = sizes[sizes.size() - 2];
  const int64_t step = std::max(
      fewest_queries,
      scores_in_a_strip / (result.numel() / result.sizes().back() / queries) / sizes.back());
  const double factor = scale.value_or(1 / std::sqrt(static_cast<double>(query.sizes().back())));
  Layout transposed = key.layout();
  std::swap(transposed.sizes.back(), transposed.sizes[key.rank() - 2]);
  std::swap(transposed.strides.back(), transposed.strides[key.rank() - 2]);
  const Value last_dim = Value::list({-1});

  for (int64_t first = 0; first < queries; first += step) {
    const int64_t count = std::min(step, queries - first);
    Tensor scores = call("aten::matmul", {rows_of(query, first, count), key.view(transposed)});
    scores = call("aten::mul.Scalar", {scores, factor});
    if (is_causal) scores = choose(causal_mask(first, count, sizes.back()), scores, hidden);
    if (mask) {
      const Tensor part =
          rows_of(mask->view(broadcast_layout(mask->layout(), sizes)), first, count);
      scores = part.dtype() == DType::boolean ? choose(part, scores, hidden)
                                              : call("aten::add.Tensor", {scores, part, 1});
    }
    const Tensor peaks = call("aten::amax", {scores, last_dim, true});
    scores = call("relight::exp_difference", {scores, peaks});
    const Tensor sums = call("aten::sum.dim_IntList", {scores, last_dim, true, Value()});
    copy_elements(rows_of(result, first, count), finish(Strip{peaks, scores, sums}));
  }
}

constexpr auto attend = [](const Tensor& result, const Tensor& query, const Tensor& key,
                           const Tensor& value, const std::optional<Tensor>& mask, bool is_causal,
                           std::optional<double> scale) {
  fill_by_strips(result, query, key, mask, is_causal, scale, [&](const Strip& strip) {
    Tensor weights = call("aten::div.Tensor", {strip.powers, strip.sums});
    if (mask) weights = choose(strip.sees_a_key(), weights, 0);
    return call("aten::matmul", {weights, value});
  });
};

constexpr auto total = [](const Tensor& result, const Tensor& query, const Tensor& key,
                          const std::optional<Tensor>& mask, bool is_causal,
                          std::optional<double> scale) {
  const Tensor column = result.view(with_unit_dim(result.layout(), result.rank()));
  fill_by_strips(column, query, key, mask, is_causal, scale, [](const Strip& strip) {
    const Tensor logarithms = call("aten::log", {strip.sums});
    return choose(strip.sees_a_key(), call("aten::add.Tensor", {logarithms, strip.peaks, 1}), 0);
  });
};

}  // namespace

void define_long_attention(Registry& registry) {
  registry.add(
      query("relight::is_long_attention(Tensor query, Tensor key, Tensor value) -> bool", is_long));
  registry.add(
      opaque_into("relight::attend_in_strips(Tensor query, Tensor key, Tensor value, Tensor? mask, "
                  "bool is_causal, float? scale) -> Tensor",
                  attended_layout, attend));
  // The `logsumexp` of each query's scores, or 0 where it may attend to nothing.
  registry.add(
      opaque_into("relight::attention_totals_in_strips(Tensor query, Tensor key, Tensor? mask, "
                  "bool is_causal, float? scale) -> Tensor",
                  totals_layout, total));
}

}  // namespace relight
