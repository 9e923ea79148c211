// How far apart tensors are, and what is built on their norms and moments.

#include <algorithm>
#include <cmath>

#include "runtime/operator/define.h"
#include "runtime/operator/shared_schemas.h"
#include "runtime/ops/reductions/families.h"
#include "runtime/shape/dims.h"
#include "runtime/support/thread_pool.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

double distance(const double* a, const double* b, int64_t length, double order) {
  const auto folded = [&](auto combine) {
    double total = 0;
    for (int64_t index = 0; index < length; ++index) {
      total = combine(total, std::abs(a[index] - b[index]));
    }
    return total;
  };
  if (order == 0) return folded([](double sum, double gap) { return gap != 0 ? sum + 1 : sum; });
  if (order == 1) return folded([](double sum, double gap) { return sum + gap; });
  if (order == 2) return std::sqrt(folded([](double sum, double gap) { return sum + gap * gap; }));
  if (std::isinf(order)) return folded([](double most, double gap) { return std::max(most, gap); });
  return std::pow(folded([&](double sum, double gap) { return sum + std::pow(gap, order); }),
                  1 / order);
}

constexpr auto distances_layout = []<class Size>(const LayoutOf<Size>& left,
                                                 const LayoutOf<Size>& right, double order) {
  check(left.rank() >= 2 && right.rank() >= 2, "cdist only supports at least 2D tensors");
  check(is_floating(left.dtype), "cdist only supports floating-point dtypes");
  check(order >= 0, "cdist only supports non-negative p values");
  check_same_dtype(left, right);
  check(left.sizes.back() == right.sizes.back(), "X1 and X2 must have the same number of columns");
  SizesOf<Size> sizes = broadcast_sizes(SizesOf<Size>(left.sizes.begin(), left.sizes.end() - 2),
                                        SizesOf<Size>(right.sizes.begin(), right.sizes.end() - 2));
  sizes.push_back(left.sizes[left.rank() - 2]);
  sizes.push_back(right.sizes[right.rank() - 2]);
  return contiguous_layout(left.dtype, std::move(sizes));
};

/// A contiguous copy of the points in float64, with the batches of `result`.
Tensor points_for(const Tensor& result, const Tensor& points) {
  Sizes sizes = result.sizes();
  std::copy(points.sizes().end() - 2, points.sizes().end(), sizes.end() - 2);
  Tensor wide = Tensor::empty(DType::float64, sizes);
  copy_elements(wide, points);
  return wide;
}

/// This is a kernel, since a composite's differences would take far more memory than the result.
constexpr auto distances = [](const Tensor& result, const Tensor& left, const Tensor& right,
                              double order) {
  constexpr int64_t terms_per_thread = 1 << 16;
  const Tensor from = points_for(result, left);
  const Tensor to = points_for(result, right);
  const Tensor wide = Tensor::empty(DType::float64, result.sizes());
  const int64_t length = left.sizes().back();
  const int64_t rows = result.sizes()[result.rank() - 2];
  const int64_t columns = result.sizes().back();
  parallel_for(wide.numel(), terms_per_thread / (length + 1) + 1, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t row = index / columns;
      const int64_t column = row / rows * columns + index % columns;
      wide.data<double>()[index] = distance(from.data<double>() + row * length,
                                            to.data<double>() + column * length, length, order);
    }
  });
  copy_elements(result, wide);
};

void define_point_distances(Registry& registry) {
  registry.add(opaque_into("relight::distances(Tensor x1, Tensor x2, float p) -> Tensor",
                           distances_layout, distances));
  // Mode 1 asks for a matrix product, which is faster but cancels digits, and mode 2 forbids it.
  add_composites(
      registry,
      {{"cdist", "_cdist_forward"}, {"(Tensor x1, Tensor x2, float p=2., int? compute_mode=None)"}},
      R"(
      mode = 0 if compute_mode is None else compute_mode
      is_large = x1.size(-2) > 25 or x2.size(-2) > 25
      if p == 2. and x1.is_floating_point() and (mode == 1 or (mode == 0 and is_large)):
          squares = x1.square().sum([-1], True) + x2.square().sum([-1]).unsqueeze(-2)
          return ops.relight.deviation(squares.sub(x1 @ x2.mT, alpha=2).clamp_min(0))
      else:
          return ops.relight.distances(x1, x2, p)
  )");
  add_composites(registry, {{"pdist", "_pdist_forward"}, {"(Tensor self, float p=2.)"}}, R"(
      if self.dim() != 2:
          raise RuntimeError("pdist only supports 2D tensors")
      every = ops.relight.distances(self, self, p)
      return every.masked_select(torch.ones_like(every, dtype=torch.bool).triu(1))
  )");
  registry.add(
      composite("aten::pairwise_distance(Tensor x1, Tensor x2, float p=2., float eps=1e-06, bool "
                "keepdim=False) -> Tensor",
                "return torch.linalg_vector_norm(x1 - x2 + eps, p, [-1], keepdim)"));
  registry.add(composite("aten::dist(Tensor self, Tensor other, Scalar p=2) -> Tensor",
                         "return torch.linalg_vector_norm(self - other, p)"));
  registry.add(composite(
      "aten::cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08) -> Tensor", R"(
      dtype = torch.result_type(x1, x2)
      sizes = torch.broadcast_shapes(x1.size(), x2.size())
      a = x1.to(dtype).expand(sizes)
      b = x2.to(dtype).expand(sizes)
      a_length = torch.linalg_vector_norm(a, 2, [dim], True).clamp_min(eps)
      b_length = torch.linalg_vector_norm(b, 2, [dim], True).clamp_min(eps)
      return ((a / a_length) * (b / b_length)).sum([dim])
  )"));
}

template <class T>
void mark_members(const Tensor& result, const Tensor& elements, const Tensor& candidates) {
  std::vector<T> sorted(candidates.data<T>(), candidates.data<T>() + candidates.numel());
  std::erase_if(sorted, [](T candidate) { return std::isnan(candidate); });
  std::ranges::sort(sorted);
  std::transform(elements.data<T>(), elements.data<T>() + elements.numel(), result.data<bool>(),
                 [&](T x) { return !std::isnan(x) && std::ranges::binary_search(sorted, x); });
}

constexpr auto members_layout = []<class Size>(const LayoutOf<Size>& elements,
                                               const LayoutOf<Size>& candidates) {
  check_same_dtype(elements, candidates);
  return contiguous_layout(DType::boolean, elements.sizes);
};

constexpr auto members = [](const Tensor& result, const Tensor& elements,
                            const Tensor& candidates) {
  const DType wide = is_floating(elements.dtype()) ? DType::float64 : DType::int64;
  const auto mark = is_floating(wide) ? mark_members<double> : mark_members<int64_t>;
  mark(result, contiguous(converted(elements, wide)), contiguous(converted(candidates, wide)));
};

void define_equalities(Registry& registry) {
  registry.add(composite("aten::equal(Tensor self, Tensor other) -> bool",
                         "return self.size() == other.size() and bool((self == other).all())"));
  registry.add(
      composite("aten::allclose(Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, "
                "bool equal_nan=False) -> bool",
                "return bool(self.isclose(other, rtol, atol, equal_nan).all())"));

  registry.add(opaque_into("relight::members(Tensor elements, Tensor candidates) -> Tensor",
                           members_layout, members));
  const auto add_isin = [&](std::string_view head, std::string_view body) {
    registry.add(composite(
        fmt::format("aten::isin.{}, *, bool assume_unique=False, bool invert=False) -> Tensor",
                    head),
        body));
  };
  add_isin("Tensor_Tensor(Tensor elements, Tensor test_elements", R"(
      dtype = torch.result_type(elements, test_elements)
      found = ops.relight.members(elements.to(dtype), test_elements.to(dtype))
      return ~found if invert else found
  )");
  add_isin("Tensor_Scalar(Tensor elements, Scalar test_element",
           "return elements != test_element if invert else elements == test_element");
  add_isin(
      "Scalar_Tensor(Scalar element, Tensor test_elements",
      "return (test_elements != element).all() if invert else (test_elements == element).any()");
}

void define_renorm(Registry& registry) {
  registry.add(
      composite("aten::renorm(Tensor self, Scalar p, int dim, Scalar maxnorm) -> Tensor", R"(
      if float(p) <= 0. or float(maxnorm) < 0. or self.dim() < 2:
          raise RuntimeError("renorm expects p > 0, maxnorm >= 0 and at least 2 dimensions")
      norms = torch.linalg_vector_norm(self.movedim(dim, 0).flatten(1), p, [1])
      scales = torch.where(norms > maxnorm, (norms + 1e-7).reciprocal() * maxnorm, 1.)
      return self.contiguous() * ops.relight.place_dims(scales, [dim], self.dim())
  )"));
}

void define_covariances(Registry& registry) {
  registry.add(
      composite("aten::cov(Tensor self, *, int correction=1, Tensor? fweights=None, Tensor? "
                "aweights=None) -> Tensor",
                R"(
      if self.dim() > 2:
          raise RuntimeError("cov(): expected input to have two or fewer dimensions")
      if self.is_complex():
          ops.relight.unsupported("relight has no cov for complex tensors")
      rows = torch.atleast_2d(self if self.is_floating_point() else self.to(torch.float32))
      counts = rows.new_ones([rows.size(1)]) if fweights is None else fweights.to(rows.dtype)
      trust = rows.new_ones([rows.size(1)]) if aweights is None else aweights.to(rows.dtype)
      if counts.size() != [rows.size(1)] or trust.size() != [rows.size(1)]:
          raise RuntimeError("cov(): expected one weight for each observation")
      if bool((counts < 0).any()) or bool((trust < 0).any()):
          raise RuntimeError("cov(): weights cannot be negative")
      weights = counts * trust
      total = weights.sum()
      deviations = rows - (rows * weights).sum([1], True) / total
      freedom = (total - correction * (weights * trust).sum() / total).clamp_min(0)
      return (deviations.mm((deviations * weights).t()) / freedom).squeeze()
  )"));
  add_composites(registry, SharedSchemas::unary({"corrcoef"}), R"(
      covariance = torch.cov(self)
      if covariance.dim() == 0:
          return covariance / covariance
      spreads = covariance.diagonal().sqrt()
      return (covariance / spreads.unsqueeze(1) / spreads).clamp(-1, 1)
  )");
}

}  // namespace

void define_distances(Registry& registry) {
  define_point_distances(registry);
  define_equalities(registry);
  define_renorm(registry);
  define_covariances(registry);
}

}  // namespace relight
