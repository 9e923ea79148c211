// What the backward pass and several families of derivatives are written with.

#include "runtime/operator/define.h"
#include "runtime/ops/gradients/families.h"
#include "runtime/shape/dims.h"

namespace relight {
namespace {

/// The dimensions of a gradient along which its operand was broadcast.
constexpr auto stretched_dims = []<class Size>(const LayoutOf<Size>& gradient,
                                               const LayoutOf<Size>& operand) {
  SizesOf<Size> dims;
  for (int64_t dim = 0; dim < gradient.rank(); ++dim) {
    const int64_t own = dim - gradient.rank() + operand.rank();
    if (own >= 0 && operand.sizes[own] == gradient.sizes[dim]) continue;
    check(own < 0 || operand.sizes[own] == 1, "a gradient does not have the sizes of its tensor");
    dims.emplace_back(dim);
  }
  return dims;
};

/// No `dims`, or an empty list, stands for all of them.
SmallVector<bool> reduced_dims(const std::optional<Sizes>& dims, int64_t rank) {
  return dims && !dims->empty() ? named_dims(*dims, rank) : SmallVector<bool>(rank, true);
}

constexpr auto kept_sizes = []<class Size>(const LayoutOf<Size>& self,
                                           const std::optional<Sizes>& dims) {
  const SmallVector<bool> is_reduced = reduced_dims(dims, self.rank());
  SizesOf<Size> sizes = self.sizes;
  for (int64_t dim = 0; dim < self.rank(); ++dim) {
    if (is_reduced[dim]) sizes[dim] = 1;
  }
  return sizes;
};

constexpr auto reduced_count = []<class Size>(const LayoutOf<Size>& self,
                                              const std::optional<Sizes>& dims) {
  const SmallVector<bool> is_reduced = reduced_dims(dims, self.rank());
  Size count = 1;
  for (int64_t dim = 0; dim < self.rank(); ++dim) {
    if (is_reduced[dim]) count = checked_mul(count, self.sizes[dim]);
  }
  return count;
};

/// An empty vector may be joined to tensors of any rank, and takes no room.
constexpr auto joined_start = []<class Size>(const std::vector<LayoutOf<Size>>& parts, int64_t item,
                                             int64_t dim) {
  check(item >= 0 && item < std::ssize(parts), "there is no such part");
  Size start = 0;
  for (int64_t index = 0; index < item; ++index) {
    const LayoutOf<Size>& part = parts[index];
    if (part.rank() == parts[item].rank())
      start = checked_add(start, part.sizes[existing_dim(dim, part.rank())]);
  }
  return start;
};

/// Gives no pads where the last sizes are these already.
constexpr auto pads_up_to = []<class Size>(const LayoutOf<Size>& self, const SizesOf<Size>& sizes) {
  check(std::ssize(sizes) <= self.rank(), "there are more sizes than dimensions");
  SizesOf<Size> pads;
  if (std::equal(sizes.rbegin(), sizes.rend(), self.sizes.rbegin())) return pads;
  for (size_t back = 1; back <= sizes.size(); ++back) {
    pads.emplace_back(0);
    pads.push_back(wrapping_sub(sizes[sizes.size() - back], self.sizes[self.rank() - back]));
  }
  return pads;
};

void define_queries(Registry& registry) {
  registry.add(query("relight::pads_up_to(Tensor self, int[] sizes) -> int[]", pads_up_to));
  registry.add(
      query("relight::stretched_dims(Tensor gradient, Tensor operand) -> int[]", stretched_dims));
  registry.add(query("relight::kept_sizes(Tensor self, int[]? dims) -> int[]", kept_sizes));
  registry.add(query("relight::reduced_count(Tensor self, int[]? dims) -> int", reduced_count));
  registry.add(
      query("relight::joined_start(Tensor[] parts, int item, int dim) -> int", joined_start));
  registry.add(query(
      "relight::check_weight(Tensor output, Tensor? weight) -> bool",
      []<class Size>(const LayoutOf<Size>& output, const std::optional<LayoutOf<Size>>& weight) {
        check(weight || (element_count(output.sizes) == 1 && is_floating(output.dtype)),
              "grad can be implicitly created only for real scalar outputs");
        if (weight && weight->sizes != output.sizes) {
          fail(
              "Mismatch in shape: a grad_output has a shape of {} and its output "
              "has a shape of {}",
              sizes_text(weight->sizes), sizes_text(output.sizes));
        }
        return weight.has_value();
      }));
}

void define_fittings(Registry& registry) {
  registry.add(
      composite("relight::first_gradient(Tensor output, Tensor(a)? weight) -> Tensor(a)", R"(
      if ops.relight.check_weight(output, weight) and weight is not None:
          return weight.to(output.dtype)
      else:
          return ops.relight.scalar_tensor(1, output.dtype).expand(output.size())
  )"));
  registry.add(
      composite("relight::fit_gradient(Tensor(a) gradient, Tensor operand) -> Tensor(a)", R"(
      total = gradient if operand.is_complex() else torch.real(gradient)
      dims = ops.relight.stretched_dims(total, operand)
      if len(dims) > 0:
          total = total.sum(dims, True)
      if total.dim() != operand.dim():
          total = total.reshape(operand.size())
      return total.to(operand.dtype)
  )"));
  // A reduction's result, or its gradient, in a form that broadcasts against the operand.
  registry.add(
      composite("relight::unreduced(Tensor(a) self, Tensor operand, int[]? dims) -> Tensor(a)",
                "return self.reshape(ops.relight.kept_sizes(operand, dims))"));
  registry.add(composite("relight::as_operand(Tensor(a) value, Tensor like) -> Tensor(a)",
                         "return value.to(like.dtype)"));
  registry.add(composite("relight::as_operand.Scalar(Scalar value, Tensor like) -> Tensor",
                         "return ops.relight.scalar_tensor(value, like.dtype)"));
  registry.add(composite("relight::laid_out_like(Tensor self, Tensor model) -> Tensor",
                         "return ops.relight.convert_like(model, self, self.dtype)"));
  // Pads or cuts each dimension at its end.
  registry.add(composite("relight::resized(Tensor(a) self, int[] sizes) -> Tensor(a)", R"(
      pads = ops.relight.pads_up_to(self, sizes)
      return self if len(pads) == 0 else ops.relight.constant_pad(self, pads)
  )"));
}

void define_host_forms(Registry& registry) {
  registry.add(composite("relight::weight_for_all(Tensor output, float weight) -> Tensor",
                         "return ops.relight.as_operand(weight, output).expand(output.size())"));
  // A host cannot know which results depend on its variables, so the others count as constants.
  registry.add(composite("relight::with_history(Tensor(a) self) -> Tensor(a)",
                         "return self if self.requires_grad else self.detach().requires_grad_()"));
  // A host gets row-major memory of its own, although a gradient may be a view of a weight.
  registry.add(
      composite("relight::gradient_for_host(Tensor? gradient, Tensor variable) -> Tensor", R"(
      return variable.new_zeros(variable.size()) if gradient is None else ops.relight.compact(gradient)
  )"));
}

/// Whatever only moves elements can move their numbers instead, and so tell where each came from.
void define_places(Registry& registry) {
  registry.add(composite("relight::places(Tensor self) -> Tensor",
                         "return torch.arange(self.numel()).view(self.size())"));
  registry.add(
      composite("relight::sum_at_places(Tensor grad, Tensor places, int[] sizes) -> Tensor", R"(
      sums = grad.new_zeros(sizes)
      sums.view(-1).index_add_(0, places.flatten(), grad.flatten())
      return sums
  )"));
}

}  // namespace

void define_derivative_helpers(Registry& registry) {
  define_queries(registry);
  define_fittings(registry);
  define_host_forms(registry);
  define_places(registry);
}

}  // namespace relight
