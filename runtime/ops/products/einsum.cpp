// Sums of products over any dimensions. Each operand is viewed with all the dimensions that occur,
// so that two of them can be contracted by one `bmm`. Queries do the bookkeeping, which leaves only
// views and products once the optimizer has answered them.

#include <algorithm>
#include <numeric>

#include "runtime/operator/define.h"
#include "runtime/operator/shared_schemas.h"
#include "runtime/ops/products/einsum_equation.h"
#include "runtime/ops/products/families.h"
#include "runtime/shape/dims.h"

namespace relight {
namespace {

constexpr int64_t highest_rank = 1024;

constexpr auto dim_range = []<class Size>(int64_t first, int64_t end) {
  check(0 <= first && first <= end && end <= highest_rank, "too few or too many dimensions");
  SizesOf<Size> dims;
  for (int64_t dim = first; dim < end; ++dim) dims.emplace_back(dim);
  return dims;
};

/// Puts each dimension where `dims` says, among others of size 1. Two in one place give their
/// diagonal.
constexpr auto place_dims = []<class Size>(const LayoutOf<Size>& self, const Sizes& dims,
                                           int64_t rank) {
  check(std::ssize(dims) == self.rank() && 0 <= rank && rank <= highest_rank,
        "too few or too many dimensions");
  LayoutOf<Size> result = {self.dtype, SizesOf<Size>(rank, Size(1)), SizesOf<Size>(rank, Size(0)),
                           self.offset};
  SmallVector<bool> is_taken(rank, false);
  for (int64_t dim = 0; dim < self.rank(); ++dim) {
    const int64_t place = existing_dim(dims[dim], rank);
    check(!std::exchange(is_taken[place], true) || result.sizes[place] == self.sizes[dim],
          "a subscript is repeated for dimensions of sizes {} and {}", hint(result.sizes[place]),
          hint(self.sizes[dim]));
    result.sizes[place] = self.sizes[dim];
    result.strides[place] = wrapping_add(result.strides[place], self.strides[dim]);
  }
  return result;
};

/// The part that a dimension plays in a batch of matrix products.
enum class Role : uint8_t { batch, row, summed, column };

template <class Size>
struct Contraction {
  Contraction(const LayoutOf<Size>& left, const LayoutOf<Size>& right, const Sizes& dims)
      : sizes(broadcast_sizes(left.sizes, right.sizes)) {
    check(left.rank() == right.rank(), "only tensors of one rank can be contracted");
    const auto is_summed = named_dims(dims, left.rank());
    for (int64_t dim = 0; dim < left.rank(); ++dim) {
      roles.push_back(is_summed[dim]          ? Role::summed
                      : right.sizes[dim] == 1 ? Role::row
                      : left.sizes[dim] == 1  ? Role::column
                                              : Role::batch);
    }
  }

  /// The dimensions, grouped by role.
  Sizes order() const {
    Sizes dims(roles.size());
    std::iota(dims.begin(), dims.end(), 0);
    std::stable_sort(dims.begin(), dims.end(),
                     [&](int64_t a, int64_t b) { return roles[a] < roles[b]; });
    return dims;
  }

  SizesOf<Size> sizes;
  SmallVector<Role> roles;
};

constexpr auto contraction_order = []<class Size>(const LayoutOf<Size>& left,
                                                  const LayoutOf<Size>& right, const Sizes& dims) {
  const Sizes order = Contraction(left, right, dims).order();
  return SizesOf<Size>(order.begin(), order.end());
};

/// The extent of each of the four roles, and then the result's sizes in the contraction's order.
constexpr auto contraction_sizes = []<class Size>(const LayoutOf<Size>& left,
                                                  const LayoutOf<Size>& right, const Sizes& dims) {
  const Contraction contraction(left, right, dims);
  SizesOf<Size> sizes(4, Size(1));
  for (const int64_t dim : contraction.order()) {
    const Role role = contraction.roles[dim];
    Size& extent = sizes[static_cast<size_t>(role)];
    extent = checked_mul(extent, contraction.sizes[dim]);
    sizes.push_back(role == Role::summed ? Size(1) : contraction.sizes[dim]);
  }
  return sizes;
};

/// The members of `dims` along which only `self` varies, so that it can be summed on its own.
constexpr auto lone_dims = []<class Size>(const LayoutOf<Size>& self, const LayoutOf<Size>& other,
                                          const Sizes& dims) {
  SizesOf<Size> lone;
  for (const int64_t dim : dims) {
    if (other.sizes[existing_dim(dim, other.rank())] != 1) continue;
    if (self.sizes[existing_dim(dim, self.rank())] != 1) lone.emplace_back(dim);
  }
  return lone;
};

void define_pairs(Registry& registry) {
  registry.add(query("relight::dim_range(int first_dim, int end_dim) -> int[]", dim_range));
  registry.add(
      view("relight::place_dims(Tensor(a) self, int[] dims, int rank) -> Tensor(a)", place_dims));
  registry.add(query("relight::has_repeats(int[] dims, int rank) -> bool",
                     []<class Size>(Sizes dims, int64_t rank) {
                       for (int64_t& dim : dims) dim = existing_dim(dim, rank);
                       std::sort(dims.begin(), dims.end());
                       return std::adjacent_find(dims.begin(), dims.end()) != dims.end();
                     }));
  const auto add_query = [&](std::string_view name, auto answer) {
    registry.add(query(
        fmt::format("relight::{}(Tensor self, Tensor other, int[] dims) -> int[]", name), answer));
  };
  add_query("contraction_order", contraction_order);
  add_query("contraction_sizes", contraction_sizes);
  add_query("lone_dims", lone_dims);

  registry.add(
      composite("relight::sum_alone(Tensor(a) self, Tensor other, int[] dims) -> Tensor(a)", R"(
      lone = ops.relight.lone_dims(self, other, dims)
      return self.sum(lone, True, dtype=self.dtype) if len(lone) > 0 else self
  )"));
  // `(self * other).sum(dims, keepdim=True)`, for tensors of one rank.
  registry.add(composite("relight::contract(Tensor self, Tensor other, int[] dims) -> Tensor", R"(
      if len(dims) == 0:
          return self * other
      left = ops.relight.sum_alone(self, other, dims)
      right = ops.relight.sum_alone(other, self, dims)
      order = ops.relight.contraction_order(left, right, dims)
      sizes = ops.relight.contraction_sizes(left, right, dims)
      batches, rows, depth, columns = sizes[0], sizes[1], sizes[2], sizes[3]
      product = torch.bmm(left.permute(order).reshape([batches, rows, depth]),
                          right.permute(order).reshape([batches, depth, columns]))
      return ops.relight.place_dims(product.view(sizes[4:]), order, len(order))
  )"));
}

constexpr auto equation_part(Sizes EinsumEquation::* part) {
  return [part]<class Size>(const std::string& text, const std::vector<LayoutOf<Size>>& operands) {
    Sizes ranks;
    for (const auto& operand : operands) ranks.push_back(operand.rank());
    const Sizes numbers = EinsumEquation::parse(text, ranks).*part;
    return SizesOf<Size>(numbers.begin(), numbers.end());
  };
}

constexpr auto finished_labels = []<class Size>(const Sizes& lifetimes, int64_t multiplied) {
  SizesOf<Size> labels;
  for (int64_t label = 0; label < std::ssize(lifetimes); ++label) {
    if (lifetimes[label] <= multiplied) labels.emplace_back(label);
  }
  return labels;
};

void define_einsum(Registry& registry) {
  registry.add(query("relight::einsum_labels(str equation, Tensor[] tensors) -> int[]",
                     equation_part(&EinsumEquation::labels)));
  registry.add(query("relight::einsum_lifetimes(str equation, Tensor[] tensors) -> int[]",
                     equation_part(&EinsumEquation::lifetimes)));
  registry.add(query("relight::finished_labels(int[] lifetimes, int multiplied) -> int[]",
                     finished_labels, never_fails));
  // Operands are multiplied from left to right, whatever the path.
  registry.add(composite(
      "aten::einsum(str equation, Tensor(a)[] tensors, *, int[]? path=None) -> Tensor(a)", R"(
      labels = ops.relight.einsum_labels(equation, tensors)
      lifetimes = ops.relight.einsum_lifetimes(equation, tensors)
      start = tensors[0].dim()
      result = ops.relight.place_dims(tensors[0], labels[:start], len(lifetimes))
      for i in range(len(tensors) - 1):
          end = start + tensors[i + 1].dim()
          factor = ops.relight.place_dims(tensors[i + 1], labels[start:end], len(lifetimes))
          finished = ops.relight.finished_labels(lifetimes, i + 2)
          result = ops.relight.contract(result, factor, finished)
          start = end
      summed = ops.relight.finished_labels(lifetimes, len(tensors))
      return result.sum(summed) if len(tensors) == 1 and len(summed) > 0 else result.squeeze(summed)
  )"));
}

void define_inner_products(Registry& registry) {
  registry.add(composite(
      "aten::tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other) -> Tensor", R"(
      if len(dims_self) != len(dims_other) or self.dtype != other.dtype:
          raise RuntimeError("tensordot expects lists of one length, and tensors of one dtype")
      kept = self.dim() - len(dims_self)
      rank = kept + other.dim()
      summed = ops.relight.dim_range(kept, self.dim())
      left = ops.relight.place_dims(self.movedim(dims_self, summed),
                                    ops.relight.dim_range(0, self.dim()), rank)
      leading = other.movedim(dims_other, ops.relight.dim_range(0, len(summed)))
      right = ops.relight.place_dims(leading, ops.relight.dim_range(kept, rank), rank)
      return ops.relight.contract(left, right, summed).squeeze(summed)
  )"));
  add_composites(registry, SharedSchemas::binary({"inner"}), R"(
      if self.dim() == 0 or other.dim() == 0:
          return self * other
      if self.size(-1) != other.size(-1):
          raise RuntimeError("inner() the last dimension must match on both input tensors")
      return torch.tensordot(self, other, [-1], [-1])
  )");
  registry.add(composite(
      "aten::bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None) -> Tensor",
      R"(
      if (input1.size()[:-1] != input2.size()[:-1] or weight.dim() != 3
              or weight.size()[1:] != [input1.size(-1), input2.size(-1)]):
          raise RuntimeError("bilinear(): the sizes of the inputs and the weight do not match")
      halves = torch.linear(input2, weight.flatten(0, 1)).unflatten(-1, weight.size()[:2])
      result = torch.matmul(halves, input1.unsqueeze(-1)).squeeze(-1)
      return result if bias is None else result + bias
  )"));
  // What `bilinear` decomposes to. Each list names the dimensions that its operand lacks.
  registry.add(composite(
      "aten::_trilinear(Tensor i1, Tensor i2, Tensor i3, int[] expand1, int[] expand2, int[] "
      "expand3, int[] sumdim, int unroll_dim=1) -> Tensor",
      R"(
      rank = i1.dim() + len(expand1)
      factors: List[Tensor] = []
      for operand, lacked in ((i1, expand1), (i2, expand2), (i3, expand3)):
          kept = [dim for dim in range(rank) if dim not in lacked and dim - rank not in lacked]
          factors.append(ops.relight.place_dims(operand, kept, rank))
      pair = ops.relight.contract(factors[0], factors[1], [dim for dim in sumdim if dim in expand3])
      return ops.relight.contract(pair, factors[2], sumdim).squeeze(sumdim)
  )"));
  registry.add(composite("aten::chain_matmul(Tensor[] matrices) -> Tensor", R"(
      product = matrices[0].clone()
      for i in range(len(matrices) - 1):
          product = product.mm(matrices[i + 1])
      return product
  )"));
}

void define_outer_products(Registry& registry) {
  add_composites(registry, {{"outer", "ger"}, {"(Tensor self, Tensor vec2)"}}, R"(
      if self.dim() != 1 or vec2.dim() != 1:
          raise RuntimeError("outer: Expected 1-D arguments")
      return self.unsqueeze(1) * vec2
  )");
  add_composites(registry, SharedSchemas::binary({"kron"}), R"(
      rank = max(self.dim(), other.dim())
      left = ops.relight.place_dims(self, [2 * (dim - self.dim()) for dim in range(self.dim())],
                                    2 * rank)
      right = ops.relight.place_dims(
          other, [2 * (dim - other.dim()) + 1 for dim in range(other.dim())], 2 * rank)
      blocks = left * right
      return blocks.reshape(ops.relight.paired_sizes(blocks))
  )");
}

void define_added_products(Registry& registry) {
  const auto add = [&](std::string_view head, std::string_view body) {
    registry.add(composite(
        fmt::format("aten::{}, *, Scalar beta=1, Scalar alpha=1) -> Tensor", head), body));
  };
  add("addmv(Tensor self, Tensor mat, Tensor vec", R"(
      return self.unsqueeze(-1).addmm(mat, vec.unsqueeze(-1), beta=beta, alpha=alpha).squeeze(1)
  )");
  add("addbmm(Tensor self, Tensor batch1, Tensor batch2", R"(
      if batch1.dim() != 3 or batch2.dim() != 3 or batch1.size(0) != batch2.size(0):
          raise RuntimeError("addbmm expects two batches of equally many matrices")
      rows = batch1.transpose(0, 1).flatten(1)
      return self.addmm(rows, batch2.flatten(0, 1), beta=beta, alpha=alpha)
  )");
  // A `beta` of 0 hides even a NaN.
  add("addr(Tensor self, Tensor vec1, Tensor vec2", R"(
      product = torch.outer(vec1, vec2)
      addend = self.expand(product.size())
      scaled = torch.zeros_like(addend).add(addend, alpha=beta)
      return (torch.zeros_like(addend) if float(beta) == 0. else scaled).add(product, alpha=alpha)
  )");
}

}  // namespace

void define_einsum_products(Registry& registry) {
  define_pairs(registry);
  define_einsum(registry);
  define_inner_products(registry);
  define_outer_products(registry);
  define_added_products(registry);
}

}  // namespace relight
